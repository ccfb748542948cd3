#include "formats/foreign.h"

#include "formats/compress.h"

enum { SNIFFED_BYTES = 1 << 14 };

#define BY_PPROF "convert it with `go tool pprof -proto PROGRAM FILE > profile.pb.gz`"
#define BY_SPEEDSCOPE "open it in speedscope, and give the file that its Export button saves"
#define RECORD_AGAIN "record the program with `perfsmith record -g`"

typedef struct {
    const char *pattern; /* of the file's first bytes */
    const char *name;
    const char *remedy;
} ForeignFormat;

static const ForeignFormat FORMATS[] = {
    {"\\A(\\0{4}\\x03\\0{7}|\\0{8}\\x03\\0{15})", "a gperftools CPU profile", BY_PPROF},
    {"\\Aheap profile:|\\A--- (heapz|contention|threadz|mutex)",
     "a text profile of gperftools or Go", BY_PPROF},
    {"\\Aheap_v2/", "a jemalloc heap profile",
     "convert it with `jeprof --collapsed PROGRAM FILE > profile.folded`"},
    {"\\Agmon\\x01?\\0\\0", "gprof's data, which has no stacks",
     "read it with gprof, or " RECORD_AGAIN},
    {"\\A# callgrind format|^events: .*\\n(?s:.*)^(fn|fl)=",
     "a callgrind or cachegrind profile, which has no stacks",
     "read it with KCachegrind, or " BY_SPEEDSCOPE},
    {"\\Adesc: (?s:.*)^time_unit: ", "a massif heap profile", "read it with ms_print"},
    {"\\AFLR\\0", "a Java Flight Recorder file",
     "convert it with async-profiler's `jfrconv -o collapsed FILE profile.folded`"},
    {"^Full thread dump ", "the output of jstack",
     "fold it with FlameGraph's stackcollapse-jstack.pl"},
    {"^@\\w*\\[\\r?$", "the output of bpftrace",
     "fold it with FlameGraph's stackcollapse-bpftrace.pl"},
    {"^ +[\\w.-]+`\\S+\\+0x[0-9a-f]+\\r?$", "the output of DTrace",
     "fold it with FlameGraph's stackcollapse.pl"},
    {"\\A\\s*(\\{(?s:.*)\"traceEvents\"|\\[\\s*\\{(?s:.*)\"ph\")\\s*:", "a Chrome trace",
     BY_SPEEDSCOPE},
    {"\\A\\s*\\{(?s:.*)\"head\"\\s*:\\s*\\{(?s:.*)\"functionName\"",
     "a V8 heap profile, or a CPU profile from before Chrome 55", BY_SPEEDSCOPE},
    {"\\Av8-version,", "the log of `node --prof`",
     "run the program with `node --cpu-prof` instead"},
    {"\\A\\s*\\{(?s:.*)\"preprocessedProfileVersion\"",
     "a profile of samply or the Firefox Profiler",
     "give the perf.data that it was imported from, or " RECORD_AGAIN},
    {"\\A\\s*\\{(?s:.*)\"meta\"\\s*:(?s:.*)\"stackwalk\"", "a Gecko profile", BY_SPEEDSCOPE},
    {"\\A\\s*\\{(?s:.*)\"missed_samples\"", "a stackprof profile",
     "convert it with `stackprof --stackcollapse FILE > profile.folded`"},
    {"^# (Samples: .* of events? |Overhead |Children +Self )", "the output of `perf report`",
     "give the perf.data itself, or the output of `perf script`"},
    {"^ *Performance counter stats for ", "the output of `perf stat`, which has no samples",
     RECORD_AGAIN},
    {"\\A# tracer: |\\A\\x17\\x08Dtracing", "a trace of ftrace",
     "record the same events with `perf record -g -e EVENT`"},
    {"\\A(no_lbr|boltedcollection)\\b|\\A[0-4] \\S+ [0-9a-f]+ [0-4] \\S+ [0-9a-f]+ \\d+ \\d+$",
     "a profile for llvm-bolt", "give the recording that it was made from"},
    {"\\A\\x81rforpl\\xff|\\A\\xfflprofi\\x81", "LLVM's counts for profile-guided optimization",
     "read it with `llvm-profdata show`"},
    {"<svg(?s:.*)[Ff]lame ?[Gg]raph", "a flame graph", "give the stacks that it was drawn from"},
    {"\\A\\x7fELF", "a program, a library or a core dump",
     "to profile a program, run `perfsmith record -- PROGRAM`"},
    {"\\APERFILE2", "a perf.data file within gzip", "unpack it with gunzip"},
    {"\\A(PK\\x03\\x04|\\xfd7zXZ|BZh[1-9]1AY|\\x28\\xb5\\x2f\\xfd|(?s:.{257})ustar)",
     "an archive or a compressed file", "unpack it first"},
};

bool foreign_format_refuse(const Source *source, GError **error)
{
    size_t size = source->bytes ? MIN(g_bytes_get_size(source->bytes), SNIFFED_BYTES) : 0;
    if (size == 0)
        return true;
    const char *start = g_bytes_get_data(source->bytes, NULL);
    g_autofree char *inflated = is_gzip(source->bytes) ? g_malloc(SNIFFED_BYTES) : NULL;
    if (inflated) {
        size = inflate_start(source->bytes, inflated, SNIFFED_BYTES);
        start = inflated;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        g_autoptr(GRegex) regex =
            g_regex_new(FORMATS[i].pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
        if (g_regex_match_full(regex, start, (gssize)size, 0, 0, NULL, NULL))
            return fail(error, ERROR_UNSUPPORTED, "%s is %s; %s", source->name, FORMATS[i].name,
                        FORMATS[i].remedy);
    }
    return true;
}
