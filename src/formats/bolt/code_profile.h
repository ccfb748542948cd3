/* What a profile says about one file, at its link-time addresses. */
#pragma once

#include "profile/profile.h"
#include "symbols/elf_file.h"

/* An address is 0 where it lies in another file. */
typedef struct {
    uint64_t from;
    uint64_t to;
    uint64_t count;
    uint64_t mispredicts;
} AddressPair;

typedef struct CodeProfile {
    /* Control went from the instruction `from` to `to`, by a branch or straight on. */
    GArray *branches;
    /* It ran straight from `from` to the instruction `to`. */
    GArray *ranges;
    /* It was sampled at `from`. */
    GArray *samples;
    char *event; /* of the samples; may be NULL */
} CodeProfile;

CodeProfile *code_profile_new(void);
void code_profile_free(CodeProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeProfile, code_profile_free)

void code_profile_add(GArray *pairs, uint64_t from, uint64_t to, uint64_t count);
void code_profile_append(CodeProfile *into, const CodeProfile *from);
uint64_t code_profile_total(const GArray *pairs);

/* What `recording` holds of the module that has the identity of `file`. */
CodeProfile *code_profile_from_profile(const Profile *recording, ElfFile *file);

/* The same for a module that is taken to be `file`, and all with its build id or else its path. */
CodeProfile *code_profile_from_module(const Profile *recording, ModuleId module, ElfFile *file);

/* How much a profile holds about one binary. */
typedef struct {
    uint64_t branches; /* taken, from it or into it */
    uint64_t samples;  /* of `metric`, the one that has the most */
    MetricId metric;
} BoltCoverage;

/* A module counts as the binary only by its build id or content hash, never by its path. */
BoltCoverage bolt_coverage(const Profile *profile, ElfFile *binary);
