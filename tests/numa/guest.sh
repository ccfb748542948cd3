#!/bin/sh
# Runs in the guest, where nodes 0 and 1 have a CPU each and node 2 has none.
set -e
echo 2 >/proc/sys/kernel/perf_event_paranoid
echo 0 >/proc/sys/kernel/numa_balancing
echo never >/sys/kernel/mm/transparent_hugepage/enabled

record() {
    name=$1
    shift
    su nobody -c "perfsmith numa record -F 499 -o $name.json -- $*"
}

record mistake numa_first_touch mistake 16 8000000
record fixed numa_first_touch fixed 16 8000000
record bound numactl --membind=2 numa_first_touch fixed 16 2000000
echo always >/sys/kernel/mm/transparent_hugepage/enabled
record huge numa_first_touch mistake 16 2
echo never >/sys/kernel/mm/transparent_hugepage/enabled
echo 1 >/proc/sys/kernel/numa_balancing
record balanced numa_first_touch mistake 16 24000000
