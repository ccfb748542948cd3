/*
 * The queries of numaprof's profile handler, under its names and in its shapes (docs/numa.md lists
 * them). Indexes are built once, so a query costs what its answer does. Not for two threads at
 * once.
 */
#pragma once

#include "views/numa/index.h"
#include "views/sources.h"

/* Zero is the default of every field. What it points to must outlive the queries. */
typedef struct {
    const char *file_name;        /* for getFileName */
    const SourceOptions *sources; /* its substitutions and directories find binaries too */
    char *const *objdump;         /* the command's words; NULL: x86 in process */
    bool stored_bases;            /* relative addresses as numaprof has them, even where wrong */
    const Monitor *monitor;
} NumaQueryOptions;

typedef struct NumaQueries NumaQueries;

/* `numa` must outlive the queries. For a Profile, get it from numa_of_profile(). */
NumaQueries *numa_queries_new(const NumaProfile *numa, const NumaQueryOptions *options);
void numa_queries_free(NumaQueries *queries);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NumaQueries, numa_queries_free)

/*
 * The answer as JSON text. `arguments` ends with NULL, and may be NULL. An unknown name or a wrong
 * number of arguments is ERROR_USAGE.
 */
char *numa_query(NumaQueries *queries, const char *name, const char *const *arguments,
                 GError **error);

const NumaIndex *numa_queries_index(const NumaQueries *queries);

/* hasFile, hasBinary, getSource and loadBinaryDesass, as plain values. */
bool numa_has_file(const NumaQueries *queries, const char *path);
bool numa_has_binary(const NumaQueries *queries, const char *path);
char *numa_source(const NumaQueries *queries, const char *path, GError **error);
char *numa_disassemble(NumaQueries *queries, const char *binary, const char *function,
                       GError **error);

#define NUMA_QUERY_HELP                                                                       \
    "  getFileName, getInfos, getNumaTopo, getNumaNodes, getThreadInfos, getNumaPageStats,\n" \
    "  getProcessSummary, getProcessAccessMatrix, getProcessDistanceCnt, getFuncList,\n"      \
    "  getAsmFuncList\n"                                                                      \
    "  getFileStats, getSource, hasFile SOURCE\n"                                             \
    "  hasBinary BINARY\n"                                                                    \
    "  getSoRelativeAddr ADDRESS\n"                                                           \
    "  getOneAddrOfSymbol BINARY FUNCTION\n"                                                  \
    "  getAsmFileStats, loadBinaryDesass, loadBinaryDesassMap BINARY [PATH] FUNCTION"
