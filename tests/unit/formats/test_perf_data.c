#include "formats/format.h"
#include "formats/perf_writer.h"
#include "support/test.h"

#include <inttypes.h>
#include <zstd.h>

#define KERNEL UINT64_C(0xffffffff81000000)

static const Change program = {
    CHANGE_MAP,      .pid = 1, .start = 0x1000, .length = 0x1000, .file_offset = 0x5000,
    .name = "/bin/a"};

static PerfWriter start(const WrittenEvent *events, size_t count, bool big_endian)
{
    PerfWriter writer = perf_writer_new((PerfForm){.big_endian = big_endian}, events, count);
    put_change(&writer, &program);
    return writer;
}

static void begin_sample(PerfWriter *writer, uint64_t ip, uint32_t pid)
{
    uint8_t mode = ip >= KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    put_sample_start(writer, 0, &(PerfSample){mode, pid, pid, .ip = ip, .time = 10});
}

static void put_plain_sample(PerfWriter *writer, uint64_t ip, uint32_t pid)
{
    begin_sample(writer, ip, pid);
    put_end(writer);
}

static Profile *try_reading(PerfWriter *writer, GError **error)
{
    g_autoptr(GBytes) bytes = perf_writer_finish(writer);
    return format_read(&(Source){"test", .bytes = bytes}, error);
}

static Profile *read_back(PerfWriter *writer)
{
    g_autoptr(GError) error = NULL;
    Profile *profile = try_reading(writer, &error);
    g_assert_no_error(error);
    return profile;
}

static void append_location(GString *text, const Profile *profile, LocationId id)
{
    const Location *location = profile_location(profile, id);
    g_string_append_printf(text, "%s%s+%" PRIx64, text->len ? " " : "",
                           profile_module(profile, location->module)->path, location->offset);
}

static void assert_has_stack(const Profile *profile, const char *expected)
{
    for (size_t i = 0; i < profile->samples->len; i++) {
        size_t depth;
        const LocationId *stack = profile_stack(profile, profile_sample(profile, i)->stack, &depth);
        g_autoptr(GString) text = g_string_new(NULL);
        for (size_t level = 0; level < depth; level++)
            append_location(text, profile, stack[level]);
        if (g_str_equal(text->str, expected))
            return;
    }
    g_test_fail_printf("no stack is %s", expected);
}

static void assert_edges(const Profile *profile, const EdgeSet *set, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < set->edges->len; i++) {
        const Edge *edge = &g_array_index(set->edges, Edge, i);
        g_string_append_printf(
            text, "%" PRIx64 ">%" PRIx64 "%s ", profile_location(profile, edge->from)->offset,
            profile_location(profile, edge->to)->offset, edge->mispredicts ? "!" : "");
    }
    g_assert_cmpstr(text->str, ==, expected);
}

static const Module *module_at(const Profile *profile, const char *path)
{
    ModuleId id = 0;
    while (id + 1 < profile->modules->len && !g_str_equal(profile_module(profile, id)->path, path))
        id++;
    g_assert_cmpstr(profile_module(profile, id)->path, ==, path);
    return profile_module(profile, id);
}

TEST(a_call_chain_crosses_from_the_kernel_to_its_process)
{
    PerfWriter writer = start(&(WrittenEvent){.sample_type = PERF_SAMPLE_CALLCHAIN}, 1, false);
    put_change(&writer,
               &(Change){CHANGE_MAP, .pid = KERNEL_PID, .is_kernel = true, .inode = 1, .length = 1,
                         .file_offset = KERNEL, .name = "[kernel.kallsyms]_stext"});
    put_change(&writer, &(Change){CHANGE_MAP, .pid = KERNEL_PID, .is_kernel = true,
                                  .start = KERNEL + 0x900, .length = 0x100, .name = "/m.ko"});
    begin_sample(&writer, KERNEL + 0x910, 1);
    PUT_WORDS(&writer, 7, PERF_CONTEXT_KERNEL, KERNEL + 0x914, KERNEL + 0x21, PERF_CONTEXT_USER,
              0x1010, 0x2000, 0);
    put_end(&writer);
    g_autoptr(Profile) profile = read_back(&writer);
    assert_has_stack(profile, "/m.ko+ffffffff81000910 [kernel.kallsyms]+ffffffff81000020 "
                              "/bin/a+5010 /bin/a+5fff");
    g_assert_cmpstr(module_at(profile, "[kernel.kallsyms]")->anchor, ==, "_stext");
    g_assert_cmphex(module_at(profile, "[kernel.kallsyms]")->anchor_address, ==, KERNEL);
}

static Profile *read_branches(uint64_t filter, bool big_endian)
{
    WrittenEvent event = {.sample_type = PERF_SAMPLE_BRANCH_STACK,
                          .branch_sample_type = filter | PERF_SAMPLE_BRANCH_HW_INDEX};
    PerfWriter writer = start(&event, 1, big_endian);
    begin_sample(&writer, 0x1400, 1);
    uint64_t mispredicted = big_endian ? UINT64_C(1) << 63 : 1;
    PUT_WORDS(&writer, 4, 31, 0x1310, 0x1400, mispredicted, 0x1110, 0x1300, 0, 0x1010, 0x1200, 0, 0,
              0, 0);
    put_end(&writer);
    return read_back(&writer);
}

TEST(a_branch_stack_gives_branches_and_the_ranges_that_run_forward_between_them)
{
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        g_autoptr(Profile) profile = read_branches(PERF_SAMPLE_BRANCH_ANY, big_endian);
        assert_edges(profile, &profile->branches, "5310>5400! 5110>5300 5010>5200 ");
        assert_edges(profile, &profile->ranges, "5300>5310 ");
    }
    g_autoptr(Profile) calls = read_branches(PERF_SAMPLE_BRANCH_ANY_CALL, false);
    assert_edges(calls, &calls->ranges, "");
    g_autoptr(Profile) stack = read_branches(PERF_SAMPLE_BRANCH_CALL_STACK, false);
    assert_edges(stack, &stack->branches, "");
    assert_has_stack(stack, "/bin/a+5400 /bin/a+5310 /bin/a+5110 /bin/a+5010");
}

TEST(a_leaders_sample_counts_what_each_member_gained)
{
    WrittenEvent events[] = {
        {"a", .sample_type = PERF_SAMPLE_READ,
         .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED},
        {"never"},
        {"b"},
    };
    PerfWriter writer = start(events, G_N_ELEMENTS(events), false);
    for (uint64_t i = 1; i <= 3; i++) {
        begin_sample(&writer, 0x1000, 1);
        PUT_WORDS(&writer, 3, 999, 10 * i, 100, 0, 200, 4, 300);
        put_end(&writer);
    }
    g_autoptr(Profile) profile = read_back(&writer);
    g_assert_cmpuint(profile->metrics->len, ==, 2);
    g_assert_cmpuint(profile_sample(profile, 0)->value, ==, 30);
    g_assert_cmpuint(profile_sample(profile, 1)->value, ==, 4);
    g_assert_cmpuint(profile_sample(profile, 1)->count, ==, 1);
}

TEST(a_fork_that_perf_made_up_leaves_the_childs_maps_alone)
{
    PerfWriter writer = start(&(WrittenEvent){0}, 1, false);
    put_change(&writer, &(Change){CHANGE_MAP, .pid = 2, .length = 0x2000, .name = "/b"});
    put_change(&writer, &(Change){CHANGE_FORK, .pid = 2, .parent_pid = 1, .was_running = true});
    put_plain_sample(&writer, 0x1004, 2);
    g_autoptr(Profile) profile = read_back(&writer);
    assert_has_stack(profile, "/b+1004");
}

TEST(build_ids_come_from_the_table_or_the_mapping)
{
    PerfWriter writer = start(&(WrittenEvent){0}, 1, true);
    put_change(&writer, &(Change){CHANGE_MAP, .pid = 2, .length = 9, .name = "/b"});
    put_change(&writer, &(Change){CHANGE_MAP, .pid = 3, .length = 9, .name = "/c",
                                  .build_id = (const uint8_t *)"xyz", .build_id_size = 3});
    put_build_id(&writer, "/bin/a", "12345678", false);
    put_build_id(&writer, "/b", "AB", true);
    g_byte_array_append(writer.build_ids, (const uint8_t *)"malformed", 9);
    for (uint32_t pid = 1; pid <= 3; pid++)
        put_plain_sample(&writer, pid == 1 ? 0x1000 : 1, pid);
    g_autoptr(Profile) profile = read_back(&writer);
    g_assert_cmpstr(module_at(profile, "/bin/a")->build_id, ==, "3132333435363738");
    g_assert_cmpstr(module_at(profile, "/b")->build_id, ==, "4142");
    g_assert_cmpstr(module_at(profile, "/c")->build_id, ==, "78797a");
}

TEST(a_deleted_file_does_not_pass_for_the_one_that_took_its_place)
{
    PerfWriter writer = start(&(WrittenEvent){0}, 1, false);
    put_change(&writer, &(Change){CHANGE_MAP, .pid = 2, .length = 9, .name = "/bin/a (deleted)"});
    put_build_id(&writer, "/bin/a", "12345678", false);
    put_plain_sample(&writer, 1, 2);
    g_autoptr(Profile) profile = read_back(&writer);
    g_assert_null(module_at(profile, "/bin/a (deleted)")->build_id);
}

TEST(unknown_records_and_payloads_outside_records_are_passed_over)
{
    PerfWriter writer = start(&(WrittenEvent){0}, 1, false);
    put_begin(&writer, 999, 0);
    put_number(&writer, 0, 3);
    put_end(&writer);
    for (uint32_t type = 66; type <= 71; type += 5) {
        put_begin(&writer, type, 0);
        PUT_WORDS(&writer, 16);
        put_end(&writer);
        PUT_WORDS(&writer, 0, 0);
    }
    put_begin(&writer, PERF_RECORD_LOST, 0);
    PUT_WORDS(&writer, 100, 5, 0, 20, 100);
    put_end(&writer);
    put_begin(&writer, PERF_RECORD_LOST_SAMPLES, 0);
    PUT_WORDS(&writer, 5, 0, 0, 100);
    put_end(&writer);
    put_plain_sample(&writer, 0x1000, 1);
    g_autoptr(Profile) profile = read_back(&writer);
    assert_has_stack(profile, "/bin/a+5000");
    g_assert_cmpuint(profile->lost_samples, ==, 5);
}

TEST(unnamed_events_get_perfs_names)
{
    enum { USER_ONLY = 0x60, PRECISE_3 = 3 << 15, NO_GUEST = 1 << 20 };
    const WrittenEvent events[] = {
        {"cycles:uppp", .flags = USER_ONLY | PRECISE_3},
        {"task-clock", PERF_TYPE_SOFTWARE, 1, .flags = NO_GUEST},
        {"LLC-store-misses", PERF_TYPE_HW_CACHE, 0x10102, .flags = NO_GUEST},
        {"raw 0x1a8", PERF_TYPE_RAW, 0x1a8, .flags = NO_GUEST},
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(events); i++) {
        WrittenEvent unnamed = events[i / 2];
        unnamed.name = NULL;
        PerfWriter writer = start(&unnamed, 1, i % 2);
        g_autoptr(Profile) profile = read_back(&writer);
        g_assert_cmpstr(profile_metric(profile, 0)->name, ==, events[i / 2].name);
    }
}

TEST(a_corrupt_record_is_an_error_with_its_offset)
{
    for (int flaw = 0; flaw < 4; flaw++) {
        PerfWriter writer = start(&(WrittenEvent){.sample_type = PERF_SAMPLE_CALLCHAIN}, 1, false);
        if (flaw == 0)
            begin_sample(&writer, 0x1000, 1);
        else
            put_begin(&writer, flaw == 1 ? 81 : 83, 0);
        PUT_WORDS(&writer, UINT64_C(1) << 61);
        if (flaw != 3)
            put_end(&writer);
        g_autoptr(GError) error = NULL;
        g_assert_null(try_reading(&writer, &error));
        assert_failure(error, ERROR_CORRUPT, "offset 336");
    }
}

TEST(data_that_decompresses_beyond_all_reason_is_refused)
{
    enum { RECORD_SIZE = 0x8000, FRAME_SIZE = 4 << 20 };
    g_autofree uint8_t *records = g_malloc0(FRAME_SIZE);
    for (size_t at = 0; at < FRAME_SIZE; at += RECORD_SIZE)
        memcpy(records + at, &(struct perf_event_header){63, 0, RECORD_SIZE}, RECORD_HEADER_SIZE);
    uint8_t packed[4096];
    size_t size = ZSTD_compress(packed, sizeof packed, records, FRAME_SIZE, 3);
    g_assert_false(ZSTD_isError(size));
    PerfWriter writer = start(&(WrittenEvent){0}, 1, false);
    for (int i = 0; i < 1000; i++) {
        put_begin(&writer, 81, 0);
        g_byte_array_append(writer.records, packed, size);
        put_end(&writer);
    }
    g_autoptr(GError) error = NULL;
    g_assert_null(try_reading(&writer, &error));
    assert_failure(error, ERROR_LIMIT, "decompresses");
}

/* The counts are those of `perf script -F brstack`, without its empty entries. */
TEST(public_branch_stacks_have_perfs_counts)
{
    static const struct {
        const char *name;
        uint64_t branches;
        uint64_t mispredicts;
    } files[] = {
        {"perf/perf.data.branch-4.14", 387, 21},
        {"perf/perf.data.callgraph_and_branch-3.8", 29400, 1716},
        {"perf/perf.data.branch_stack_hw_index", 116, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = test_shared_path(files[i].name);
        if (!path)
            return;
        g_autoptr(Profile) profile = format_read_path(path, (Source){0}, NULL);
        Edge total = {0};
        for (size_t j = 0; j < profile->branches.edges->len; j++) {
            total.count += g_array_index(profile->branches.edges, Edge, j).count;
            total.mispredicts += g_array_index(profile->branches.edges, Edge, j).mispredicts;
        }
        g_assert_cmpuint(total.count, ==, files[i].branches);
        g_assert_cmpuint(total.mispredicts, ==, files[i].mispredicts);
        g_assert_cmpuint(profile->ranges.edges->len, >, 0);
    }
}
