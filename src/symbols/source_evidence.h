/* What a build tells of one of its source files, so that an edited file is not taken for it. */
#pragma once

#include "profile/profile.h"

typedef struct Symbolizer Symbolizer;

enum { MD5_SIZE = 16 };

typedef struct {
    char *name;
    uint32_t line;
} Definition;

/* Each field is zero where it is not known. */
typedef struct {
    bool has_md5;
    uint8_t md5[MD5_SIZE];
    uint64_t size;
    int64_t built_by_ns; /* since 1970 */
    GArray *definitions; /* of Definition: functions in the file */
} SourceEvidence;

void source_evidence_clear(SourceEvidence *evidence);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourceEvidence, source_evidence_clear)

/* Some code that came from a source file. */
typedef struct {
    Symbolizer *symbolizer;
    const Profile *profile;
    LocationId location;
} BuiltCode;

SourceEvidence source_evidence_gather(const BuiltCode *code, const char *path);

typedef enum {
    SOURCE_AS_BUILT, /* as far as can be told */
    SOURCE_NEWER,    /* which a copy or a new checkout is too */
    SOURCE_DIFFERS,
} SourceMatch;

SourceMatch source_evidence_judge(const SourceEvidence *evidence, GBytes *content,
                                  int64_t written_ns);
