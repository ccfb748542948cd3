"""Usage: phases.py FUNCTIONS ITERATIONS

Generates functions and runs each in a phase of its own, so that PyPy frees their code and reuses
the addresses. The thread is named after the function of the phase, which tells a sample's truth.
"""
import gc
import os
import sys

SOURCE = """
def phase_{number}(count):
    total = 0
    for i in range(count):
        if i % {modulus} == 0:
            total += i ^ {number}
        else:
            total -= i >> 2
    return total
"""

functions, iterations = map(int, sys.argv[1:])
thread_name = os.open("/proc/self/comm", os.O_WRONLY)
for number in range(functions):
    scope = {}
    exec(compile(SOURCE.format(number=number, modulus=3 + number % 5), "made.py", "exec"), scope)
    os.write(thread_name, b"phase_%d" % number)
    scope[f"phase_{number}"](iterations)
    if number % 20 == 19:
        gc.collect()
