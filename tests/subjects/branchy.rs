// Usage: branchy ROUNDS. The loop of branchy.h, over a hash map in a thread.
use std::collections::HashMap;

#[no_mangle]
#[inline(never)]
fn rare(counts: &mut HashMap<u64, u64>, round: u64) {
    counts.remove(&(round % 61));
}

#[no_mangle]
#[inline(never)]
fn common(counts: &mut HashMap<u64, u64>, round: u64) {
    *counts.entry(round % 61).or_insert(0) += 1;
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let worker = std::thread::spawn(move || {
        let mut counts = HashMap::new();
        for round in 0..rounds {
            if round % 4 == 0 {
                rare(&mut counts, round);
            } else {
                common(&mut counts, round);
            }
        }
        counts.len()
    });
    println!("{}", worker.join().unwrap());
}
