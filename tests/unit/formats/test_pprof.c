#include "formats/compress.h"
#include "formats/format.h"
#include "formats/pprof/pprof.h"
#include "formats/pprof/wire.h"
#include "support/test.h"

#include <elf.h>
#include <inttypes.h>

static const char *shown(const char *text)
{
    return text ? text : "(none)";
}

static gboolean dump_fact(void *name, void *value, void *out)
{
    g_string_append_printf(out, "fact %s=%s\n", (char *)name, (char *)value);
    return FALSE;
}

static void dump_bytes(GString *out, GBytes *bytes)
{
    g_autofree char *text = g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_string_append_printf(out, " bytes %s\n", text);
}

static gboolean dump_part(void *name, void *content, void *out)
{
    g_string_append_printf(out, "part %s", (char *)name);
    dump_bytes(out, content);
    return FALSE;
}

static void dump_code(GString *out, const FunctionCode *code)
{
    g_string_append_printf(out, "code %u %s %" PRIx64 " %" PRIx64 " %u text=%d source=%d\n",
                           code->module, code->function, code->offset, code->address, code->machine,
                           !!code->text, !!code->source);
    if (code->bytes)
        dump_bytes(out, code->bytes);
    for (size_t i = 0; code->text && i < code->text->len; i++) {
        const CodeLine *line = &g_array_index(code->text, CodeLine, i);
        g_string_append_printf(out, " %" PRIx64 " %s\n", line->offset, line->text);
    }
    for (size_t i = 0; code->source && i < code->source->len; i++) {
        const SourceLine *line = &g_array_index(code->source, SourceLine, i);
        g_string_append_printf(out, " %" PRIx64 " %s:%u\n", line->offset, shown(line->file),
                               line->line);
    }
}

static void dump_edges(GString *out, const char *kind, const EdgeSet *set)
{
    for (size_t i = 0; i < set->edges->len; i++) {
        const Edge *edge = &g_array_index(set->edges, Edge, i);
        g_string_append_printf(out, "%s %u %u %" PRIu64 " %" PRIu64 "\n", kind, edge->from,
                               edge->to, edge->count, edge->mispredicts);
    }
}

static void dump_samples(GString *out, const Profile *profile)
{
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        const Labels *labels = profile_labels(profile, sample->labels);
        g_string_append_printf(
            out, "sample %u %" PRIu64 " %" PRIu64 " %u/%u %s %s:", sample->metric, sample->count,
            sample->value, labels->pid, labels->tid, shown(labels->command), shown(labels->cgroup));
        size_t depth;
        const LocationId *stack = profile_stack(profile, sample->stack, &depth);
        for (size_t j = 0; j < depth; j++)
            g_string_append_printf(out, " %u", stack[j]);
        g_string_append_c(out, '\n');
    }
}

/* All that a profile holds, as text. */
static char *dump(const Profile *profile)
{
    GString *out = g_string_new(NULL);
    g_string_append_printf(out, "run %" PRId64 " %" PRId64 " %" PRIu64 "\n", profile->start_ns,
                           profile->duration_ns, profile->lost_samples);
    for (MetricId id = 0; id < profile->metrics->len; id++) {
        const Metric *metric = profile_metric(profile, id);
        g_string_append_printf(out, "metric %s %s %d\n", metric->name, metric->unit,
                               metric->without_count);
    }
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        const Module *module = profile_module(profile, id);
        g_string_append_printf(out, "module %d %s %s %s %s %" PRIx64 "\n", module->kind,
                               module->path, shown(module->build_id), shown(module->root),
                               shown(module->anchor), module->anchor_address);
    }
    for (LocationId id = 0; id < profile->locations->len; id++) {
        const Location *location = profile_location(profile, id);
        g_string_append_printf(out, "location %u %" PRIx64 "\n", location->module,
                               location->offset);
        size_t count;
        const Frame *frames = profile_frames(profile, id, &count);
        for (size_t i = 0; i < count; i++)
            g_string_append_printf(out, " %s %s:%u\n", frames[i].function, shown(frames[i].file),
                                   frames[i].line);
    }
    dump_samples(out, profile);
    dump_edges(out, "branch", &profile->branches);
    dump_edges(out, "range", &profile->ranges);
    for (size_t i = 0; i < profile->code->len; i++)
        dump_code(out, &g_array_index(profile->code, FunctionCode, i));
    g_tree_foreach(profile->facts, dump_fact, out);
    g_tree_foreach(profile->parts, dump_part, out);
    return g_string_free(out, FALSE);
}

static void assert_same(const Profile *left, const Profile *right)
{
    g_autofree char *left_text = dump(left);
    g_autofree char *right_text = dump(right);
    g_assert_cmpstr(left_text, ==, right_text);
}

static void add_fixture_code(Profile *profile, ModuleId module)
{
    g_autoptr(GBytes) bytes = g_bytes_new("\x90\xc3", 2);
    g_autoptr(GArray) text = g_array_new(FALSE, FALSE, sizeof(CodeLine));
    g_array_append_vals(text, (CodeLine[]){{0, "nop"}, {1, "ret"}}, 2);
    g_autoptr(GArray) source = g_array_new(FALSE, FALSE, sizeof(SourceLine));
    g_array_append_vals(source, (SourceLine[]){{0, "loop.py", 3}, {1, NULL, 0}}, 2);
    profile_add_code(profile,
                     &(FunctionCode){module, "loop", 0, 0x7f00, EM_X86_64, bytes, text, source});
    profile_add_code(profile, &(FunctionCode){module, "bare", 16});
    profile_set_part(profile, "example", bytes);
}

/* What tests/fixtures/pprof/version-1.pb.gz holds. */
static Profile *fixture_profile(void)
{
    Profile *profile = profile_new();
    profile->start_ns = INT64_C(1700000000000000000);
    profile->duration_ns = 2000000000;
    profile->lost_samples = 7;
    profile_set_fact(profile, "command", "./app --fast");
    profile_add_metric(profile, &(Metric){"cpu-clock", "nanoseconds"});
    profile_add_metric(profile, &(Metric){"cycles", "count", true});
    const Module modules[] = {
        {MODULE_ELF, "/opt/app", "0123abcd", "/containers/one"},
        {MODULE_KERNEL, "[kernel.kallsyms]", NULL, NULL, "_text", UINT64_C(0xffffffff81000000)},
        {MODULE_JIT, "[jit] loop"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
        profile_add_module(profile, &modules[i]);
    LocationId leaf = profile_add_location(profile, 0, 0x1100);
    LocationId root = profile_add_location(profile, 0, 0x1200);
    LocationId kernel = profile_add_location(profile, 1, UINT64_C(0xffffffff81000010));
    LocationId unnamed = profile_add_location(profile, 2, 1);
    profile_set_frames(profile, leaf, (Frame[]){{"square", "app.h", 4}, {"work", "app.c", 10}}, 2);
    profile_set_frames(profile, root, &(Frame){"main", "app.c", 20}, 1);
    profile_set_frames(profile, kernel, &(Frame){"caf\xe9"}, 1);
    LabelsId labels = profile_add_labels(profile, &(Labels){10, 11, "app", "/service"});
    StackId hot = profile_add_stack(profile, (LocationId[]){leaf, root}, 2);
    StackId cold = profile_add_stack(profile, (LocationId[]){kernel, unnamed, root}, 3);
    profile_add_sample(profile, &(Sample){hot, labels, 0, 3, 3000000});
    profile_add_sample(profile, &(Sample){hot, labels, 1, 0, 900});
    profile_add_sample(profile, &(Sample){cold, 0, 0, 1, 1000000});
    profile_add_sample(profile, &(Sample){cold, 0, 1, 0, 0});
    edge_set_add(&profile->branches, &(Edge){root, leaf, 50, 2});
    edge_set_add(&profile->ranges, &(Edge){leaf, root, 40});
    add_fixture_code(profile, 2);
    return profile;
}

static uint32_t below(uint32_t limit)
{
    return g_test_rand_int_range(0, limit);
}

static uint64_t random_number(void)
{
    const uint64_t edges[] = {0, 0, 1, 127, 128, UINT32_MAX, INT64_MAX, UINT64_MAX};
    return below(2) ? edges[below(G_N_ELEMENTS(edges))] : below(100000);
}

static const char *random_text(void)
{
    const char *texts[] = {"", "main", "a;b c", "\xff\xfe", "samples", "pid", BRANCHES_TYPE, "λ\n"};
    return texts[below(G_N_ELEMENTS(texts))];
}

static const char *optional_text(void)
{
    return below(3) ? random_text() : NULL;
}

static void add_random_locations(Profile *profile)
{
    for (uint32_t left = 1 + below(6); left > 0; left--)
        profile_add_module(profile,
                           &(Module){below(MODULE_NAMED + 1), random_text(), optional_text(),
                                     optional_text(), optional_text(), random_number()});
    for (uint32_t left = 1 + below(30); left > 0; left--) {
        LocationId id =
            profile_add_location(profile, below(profile->modules->len), random_number());
        Frame frames[3];
        for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
            frames[i] = (Frame){random_text(), optional_text(), random_number()};
        profile_set_frames(profile, id, frames, below(4));
    }
}

static Profile *random_profile(void)
{
    Profile *profile = profile_new();
    profile->start_ns = (int64_t)random_number();
    profile->lost_samples = random_number();
    add_random_locations(profile);
    uint32_t places = profile->locations->len;
    for (uint32_t left = below(4); left > 0; left--) {
        profile_add_metric(profile, &(Metric){random_text(), random_text(), below(2)});
        profile_set_fact(profile, random_text(), random_text());
    }
    for (uint32_t left = profile->metrics->len * below(20); left > 0; left--) {
        LocationId stack[] = {below(places), below(places), below(places)};
        Labels labels = {random_number(), random_number(), optional_text(), optional_text()};
        Sample sample = {profile_add_stack(profile, stack, below(4)),
                         below(2) ? profile_add_labels(profile, &labels) : 0,
                         below(profile->metrics->len), random_number(), random_number()};
        profile_add_sample(profile, &sample);
    }
    for (uint32_t left = below(4); left > 0; left--)
        edge_set_add(&profile->branches,
                     &(Edge){below(places), below(places), random_number(), random_number()});
    for (uint32_t left = below(4); left > 0; left--)
        edge_set_add(&profile->ranges, &(Edge){below(places), below(places), random_number()});
    if (below(2))
        add_fixture_code(profile, below(profile->modules->len));
    return profile;
}

static GBytes *encode_plain(const Profile *profile)
{
    g_autoptr(GBytes) encoded = pprof_encode(profile);
    bool is_cut;
    return inflate_bytes(encoded, SIZE_MAX, &is_cut, NULL);
}

TEST(random_profiles_come_back_exactly)
{
    for (int round = 0; round < 300; round++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Profile) profile = random_profile();
        g_autoptr(GBytes) encoded = round % 2 ? pprof_encode(profile) : encode_plain(profile);
        g_autoptr(Profile) decoded = format_read(&(Source){"test", .bytes = encoded}, &error);
        g_assert_no_error(error);
        profile_set_fact(profile, "format", "pprof");
        assert_same(profile, decoded);
    }
}

TEST(the_version_1_fixture_opens_whole)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = test_source_path("tests/fixtures/pprof/version-1.pb.gz");
    g_autoptr(Profile) expected = fixture_profile();
    g_autoptr(GBytes) content = file_map(path, &error);
    g_autoptr(Profile) decoded = pprof_decode(content, NULL, &error);
    g_assert_no_error(error);
    assert_same(expected, decoded);
}

static void count_warning(void *data, MessageLevel level, const char *text)
{
    *(int *)data += level == MESSAGE_WARNING && strstr(text, "cut short");
}

TEST(a_cut_file_gives_the_samples_before_the_cut)
{
    g_autoptr(Profile) profile = fixture_profile();
    g_autoptr(GBytes) encoded = pprof_encode(profile);
    size_t samples = 0;
    for (size_t size = g_bytes_get_size(encoded) / 2; size < g_bytes_get_size(encoded); size++) {
        int warnings = 0;
        Monitor monitor = {.message = count_warning, .data = &warnings, .cancel_fd = -1};
        g_autoptr(GBytes) cut = g_bytes_new_from_bytes(encoded, 0, size);
        g_autoptr(Profile) decoded = pprof_decode(cut, &monitor, NULL);
        g_assert_nonnull(decoded);
        g_assert_cmpint(warnings, ==, 1);
        g_assert_cmpuint(decoded->samples->len, >=, samples);
        samples = decoded->samples->len;
    }
    g_assert_cmpuint(samples, ==, profile->samples->len);
}

/* Asserts that the fixture, with this message added `times` over, is refused. */
static void assert_refused(unsigned field, const ProtobufCMessage *message, int times,
                           ErrorCode code, const char *words)
{
    g_autoptr(Profile) profile = fixture_profile();
    g_autoptr(GBytes) plain = encode_plain(profile);
    GString *out = g_string_new_len(g_bytes_get_data(plain, NULL), g_bytes_get_size(plain));
    for (int i = 0; i < times; i++)
        wire_put_message(out, field, message);
    g_autoptr(GBytes) content = g_string_free_to_bytes(out);
    g_autoptr(GError) error = NULL;
    g_assert_null(pprof_decode(content, NULL, &error));
    assert_failure(error, code, words);
}

TEST(bad_files_are_refused_with_the_cause)
{
    Pprof__Recording recording = PPROF__RECORDING__INIT;
    recording.version = RECORDING_VERSION + 1;
    assert_refused(FIELD_RECORDING, &recording.base, 1, ERROR_UNSUPPORTED, "upgrade perfsmith");

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    assert_refused(FIELD_SAMPLE, &sample.base, 1, ERROR_CORRUPT, "one value for each");
    sample.value = (uint64_t[6]){1};
    sample.n_value = 6;
    sample.location_id = (uint64_t[]){99};
    sample.n_location_id = 1;
    assert_refused(FIELD_SAMPLE, &sample.base, 1, ERROR_CORRUPT, "location that is not");

    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    assert_refused(FIELD_SAMPLE_TYPE, &type.base, 5000, ERROR_LIMIT, "4096 sample types");
    type.type = 9999;
    assert_refused(FIELD_SAMPLE_TYPE, &type.base, 1, ERROR_CORRUPT, "at uncompressed offset");
}

TEST(decompression_stops_at_its_limit)
{
    enum { SIZE = 3 << 20 };
    g_autofree char *zeros = g_malloc0(SIZE);
    g_autoptr(GBytes) packed = deflate_bytes(zeros, SIZE, FRAMING_GZIP, 1);
    g_autoptr(GError) error = NULL;
    bool is_cut;
    g_autoptr(GBytes) whole = inflate_bytes(packed, SIZE, &is_cut, NULL);
    g_assert_cmpuint(g_bytes_get_size(whole), ==, SIZE);
    g_assert_null(inflate_bytes(packed, 1 << 20, &is_cut, &error));
    assert_failure(error, ERROR_LIMIT, "1 MiB");
}
