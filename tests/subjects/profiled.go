// Writes cpu.pprof and heap.pprof with Go's own profiler.
package main

import (
	"log"
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [][]byte

func mix(value, step int) int {
	return value*31 + step
}

//go:noinline
func work() {
	sum := 0
	for step := 0; step < 200000000; step++ {
		sum = mix(sum, step)
	}
	kept = append(kept, make([]byte, 8<<20+sum&1))
}

func create(name string) *os.File {
	file, err := os.Create(name)
	if err != nil {
		log.Fatal(err)
	}
	return file
}

func main() {
	if err := pprof.StartCPUProfile(create("cpu.pprof")); err != nil {
		log.Fatal(err)
	}
	work()
	pprof.StopCPUProfile()
	runtime.GC()
	if err := pprof.WriteHeapProfile(create("heap.pprof")); err != nil {
		log.Fatal(err)
	}
}
