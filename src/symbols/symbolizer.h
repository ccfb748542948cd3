/*
 * Names code. A Symbolizer finds each module's binary and debug file, checks that they are the
 * ones that were recorded, and keeps a bounded number of them open, so one can serve for months.
 * What cannot be found is no error: its locations stay unnamed. Not for two threads at once.
 */
#pragma once

#include "base/monitor.h"
#include "profile/profile.h"
#include "symbols/elf_file.h"
#include "symbols/recorded_run.h"

/* Facts that tell whether a profile without build ids can have been recorded here. */
#define FACT_KERNEL_RELEASE "kernel" /* as from uname -r */
#define FACT_MACHINE "machine"       /* as from uname -m */

typedef struct Symbolizer Symbolizer;

/* Zero is the default of every field. The strings are copied; the monitor is not. */
typedef struct {
    const char *symfs;              /* binaries are looked for beneath this, not at our own root */
    char *const *debug_directories; /* searched before /usr/lib/debug */
    const char *kallsyms;           /* a copy of the recorded kernel's /proc/kallsyms */
    const char *build_id_cache;     /* perf's; default: $PERF_BUILDID_DIR, or ~/.debug */
    bool offline;                   /* never ask debuginfod, even if DEBUGINFOD_URLS is set */
    double idle_seconds;            /* an unused binary is closed after this; default: 600 */
    const Monitor *monitor;
} SymbolizerOptions;

typedef enum {
    NAME_FUNCTIONS, /* one frame a location, from symbol tables alone: fast */
    NAME_LINES,     /* files, lines and inlined frames too, from DWARF */
} NameDetail;

/* `options` may be NULL. Opens nothing yet. */
Symbolizer *symbolizer_new(const SymbolizerOptions *options);
void symbolizer_free(Symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/* The option of that name, for those who look for other files of a recording. */
const char *symbolizer_symfs(const Symbolizer *symbolizer);

/*
 * Names the locations that have no frames. NAME_LINES also adds lines and inlined frames to those
 * that have only a function's name, where the binary is at hand.
 */
void symbolizer_name_profile(Symbolizer *symbolizer, Profile *profile, NameDetail detail);

/* The file that was recorded as one of a profile's modules, as a new reference; or NULL. */
ElfFile *symbolizer_recorded_binary(Symbolizer *symbolizer, const Profile *profile, ModuleId id);

/* The same without a profile. If the module has no build id, any file at its path is taken. */
ElfFile *symbolizer_find_binary(Symbolizer *symbolizer, const Module *module);

/*
 * Hands over a module's file that its path may not lead to for long: it was deleted or replaced,
 * or its container is ending. It counts against the same bounds as the files that were found.
 */
void symbolizer_add_binary(Symbolizer *symbolizer, const Module *module, ElfFile *file);

/* Where a function lies. */
typedef struct {
    uint64_t offset;  /* as in a Location */
    uint64_t address; /* link-time */
    uint64_t size;
    const char *raw_name; /* not demangled; valid until the symbolizer's next use */
} FunctionExtent;

/* The function that holds `offset` in an ELF or vdso module; false if that is not known. */
bool symbolizer_find_function(Symbolizer *symbolizer, const Module *module, uint64_t offset,
                              FunctionExtent *extent);

/*
 * The code of the function that holds `location`: the entry of `profile->code` that covers it,
 * which is first added, with bytes and lines, from the binary if need be. NULL if neither has it.
 * Valid until more code is added to the profile.
 */
const FunctionCode *symbolizer_function_code(Symbolizer *symbolizer, Profile *profile,
                                             LocationId location);

/* Does that for every function with a sample of its own, so that `annotate` outlives the binary. */
void symbolizer_capture_code(Symbolizer *symbolizer, Profile *profile);

/* Ends a warning about a binary that is not used. */
#define SYMFS_REMEDY \
    "name a folder with the recorded files by --symfs, or trust these with --symfs /"

/* The readable form of a C++ or Rust name, without parameters, as perf gives it; or else a copy. */
char *demangle(const char *name);
/* The same as `objdump -C` and addr2line give it. */
char *demangle_with_parameters(const char *name);
