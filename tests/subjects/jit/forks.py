"""A child runs a loop that its parent compiled; then each compiles another at the same address."""
import os
import time


def inherited(count):
    total = 0
    for i in range(count):
        total += i ^ 5
    return total


def childs_own(count):
    total = 0
    for i in range(count):
        total -= i ^ 7
    return total


def parents_own(count):
    total = 0
    for i in range(count):
        total ^= i + 9
    return total


def run(function):
    end = time.process_time() + 0.08
    while time.process_time() < end:
        function(1000000)


run(inherited)
is_child = os.fork() == 0
with open("/proc/self/comm", "w") as name:
    name.write("child" if is_child else "parent")
run(childs_own if is_child else parents_own)
run(inherited)
if not is_child:
    os.wait()
