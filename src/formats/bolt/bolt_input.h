/* The profile files that llvm-bolt reads. docs/optimize.md gives their layout. */
#pragma once

#include "profile/profile.h"
#include "symbols/elf_file.h"

/* How much a profile holds about one binary. */
typedef struct {
    uint64_t branches; /* taken, from it or into it */
    uint64_t samples;  /* of `metric`, the one that has the most */
    MetricId metric;
} BoltCoverage;

/* A module counts as the binary only by its build id or content hash, never by its path. */
BoltCoverage bolt_coverage(const Profile *profile, ElfFile *binary);

/* Taken branches and ranges, for `llvm-bolt -pa -p FILE`. */
GBytes *bolt_encode_branches(const Profile *profile, ElfFile *binary);

/* Address samples, for `llvm-bolt -data FILE`. */
GBytes *bolt_encode_samples(const Profile *profile, ElfFile *binary);

/* Sums files of branch counts as instrumented programs write them, for `llvm-bolt -data FILE`. */
typedef struct {
    GHashTable *counts; /* a branch's text, to its two counts */
    uint64_t total;
} FdataSum;

void fdata_sum_clear(FdataSum *sum);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FdataSum, fdata_sum_clear)

/* Leaves out lines that are not whole, as a process that was killed while writing leaves them. */
void fdata_sum_add(FdataSum *sum, GBytes *fdata);
GBytes *fdata_sum_encode(const FdataSum *sum);
