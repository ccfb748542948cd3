#include "support/test.h"
#include "symbols/listing/listing.h"
#include "symbols/range_index.h"

#include <sys/stat.h>

/* Builds a library with one function of this name, whose body is on line 3. */
static char *build_library(const Scratch *scratch, const char *function)
{
    g_autofree char *source = scratch_path(scratch, "code.c");
    char *library = scratch_path(scratch, "code.so");
    g_autofree char *text = g_strdup_printf("\n\nint %s(int x) { return x * 5; }\n", function);
    g_assert_true(file_write(source, text, strlen(text), 0600, NULL));
    char *command[] = {"gcc", "-O1", "-g", "-shared", "-nostdlib", source, "-o", library, NULL};
    int status;
    g_assert_true(g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
                               &status, NULL));
    g_assert_cmpint(status, ==, 0);
    return library;
}

/* A profile whose location 0 is the first byte of the library's function, with one sample. */
static Profile *profile_of(const char *library, bool with_build_id)
{
    g_autoptr(ElfFile) file = elf_file_open(library, NULL);
    size_t count;
    uint64_t offset;
    g_assert_true(
        elf_file_address_to_offset(file, elf_file_functions(file, &count)->address, &offset));
    Profile *profile = profile_new();
    Module module = {MODULE_ELF, library, with_build_id ? elf_file_identity(file) : NULL};
    LocationId location =
        profile_add_location(profile, profile_add_module(profile, &module), offset);
    MetricId metric = profile_add_metric(profile, &(Metric){"cpu-clock"});
    profile_add_sample(profile,
                       &(Sample){profile_add_stack(profile, &location, 1), 0, metric, 1, 1});
    return profile;
}

static Frame named(Symbolizer *symbolizer, Profile *profile, NameDetail detail)
{
    symbolizer_name_profile(symbolizer, profile, detail);
    size_t count;
    const Frame *frames = profile_frames(profile, 0, &count);
    return count ? frames[0] : (Frame){0};
}

TEST(captured_code_gives_lines_and_a_listing_after_the_binary_has_gone)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_autofree char *library = build_library(scratch, "scale");
    g_autoptr(Profile) profile = profile_of(library, true);
    g_autoptr(Symbolizer) recording = symbolizer_new(NULL);
    g_assert_cmpuint(named(recording, profile, NAME_FUNCTIONS).line, ==, 0);
    symbolizer_capture_code(recording, profile);
    unlink(library);

    g_autoptr(Symbolizer) later = symbolizer_new(&(SymbolizerOptions){.offline = true});
    g_assert_cmpuint(named(later, profile, NAME_LINES).line, ==, 3);
    g_autoptr(Listing) listing =
        listing_new(symbolizer_function_code(later, profile, 0), NULL, NULL);
    const GArray *instructions = listing->instructions;
    ListedInstruction last = g_array_index(instructions, ListedInstruction, instructions->len - 1);
    g_assert_cmpstr(last.text, ==, "ret");
    g_assert_cmpuint(last.line, ==, 3);
    g_assert_cmpuint(listing_find(listing, last.offset), ==, instructions->len - 1);
    g_assert_cmpuint(listing_find(listing, last.offset + last.size), ==, ID_NONE);
}

TEST(a_long_lived_symbolizer_follows_rebuilds_and_keeps_what_it_was_given)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(&(SymbolizerOptions){.offline = true});
    g_autofree char *library = build_library(scratch, "first");
    g_autoptr(Profile) unchecked = profile_of(library, false);
    g_assert_cmpstr(named(symbolizer, unchecked, NAME_FUNCTIONS).function, ==, "first");
    g_autoptr(Profile) handed_over = profile_of(library, true);
    g_autoptr(ElfFile) file = elf_file_open(library, NULL);
    symbolizer_add_binary(symbolizer, profile_module(handed_over, 0), file);

    g_free(build_library(scratch, "second"));
    g_autoptr(Profile) rebuilt = profile_of(library, false);
    g_assert_cmpstr(named(symbolizer, rebuilt, NAME_FUNCTIONS).function, ==, "second");
    g_assert_cmpstr(named(symbolizer, handed_over, NAME_FUNCTIONS).function, ==, "first");
    /* The new file's lines are not given to the old one's function. */
    g_assert_cmpuint(named(symbolizer, unchecked, NAME_LINES).line, ==, 0);
}

static size_t count_mappings_of(const char *path)
{
    g_autofree char *maps = NULL;
    g_assert_true(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
    g_auto(GStrv) parts = g_strsplit(maps, path, -1);
    return g_strv_length(parts) - 1;
}

TEST(the_number_of_open_binaries_is_bounded)
{
    enum { NAMES = 1000 };
    g_autoptr(Scratch) scratch = test_scratch();
    g_autofree char *library = build_library(scratch, "any");
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(NULL);
    for (int i = 0; i < NAMES; i++) {
        g_autofree char *alias = g_strdup_printf("%s/%d", scratch->path, i);
        g_assert_cmpint(symlink(library, alias), ==, 0);
        g_autoptr(ElfFile) file = symbolizer_find_binary(symbolizer, &(Module){MODULE_ELF, alias});
        g_assert_nonnull(file);
    }
    g_assert_cmpuint(count_mappings_of(library), >, 0);
    g_assert_cmpuint(count_mappings_of(library), <, NAMES / 2);
}

TEST(another_users_file_may_be_cut_while_it_is_open)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_autofree char *library = build_library(scratch, "any");
    g_assert_cmpint(chmod(library, 0666), ==, 0);
    g_autoptr(ElfFile) file = elf_file_open(library, NULL);
    g_assert_cmpint(truncate(library, 0), ==, 0);
    size_t count;
    elf_file_functions(file, &count);
    g_assert_cmpuint(count, ==, 0);
    g_assert_null(elf_file_read(file, 0, 1));
}

TEST(stored_code_of_another_machine_goes_through_objdump)
{
    g_autofree char *objdump = g_find_program_in_path("llvm-objdump");
    if (!objdump) {
        g_test_skip("llvm-objdump is not installed");
        return;
    }
    static const uint8_t NOP_THEN_RET[] = {0x1f, 0x20, 0x03, 0xd5, 0xc0, 0x03, 0x5f, 0xd6};
    g_autoptr(GBytes) bytes = g_bytes_new_static(NOP_THEN_RET, sizeof NOP_THEN_RET);
    FunctionCode code = {0, "f", .offset = 0x10, .address = 0x400010, EM_AARCH64, bytes};
    g_autoptr(Listing) listing = listing_new(&code, NULL, NULL);
    g_assert_cmpuint(listing->instructions->len, ==, 2);
    ListedInstruction second = g_array_index(listing->instructions, ListedInstruction, 1);
    g_assert_true(second.offset == 0x14 && second.address == 0x400014 && second.size == 4);
    g_assert_cmpstr(second.text, ==, "ret");

    g_autoptr(GError) error = NULL;
    g_assert_null(listing_new(&code, &(ListingOptions){(char *[]){"false", NULL}}, &error));
    assert_failure(error, ERROR_UNSUPPORTED, "false gave no instructions");
}

TEST(build_ids_are_compared_as_perf_pads_them)
{
    g_assert_true(build_ids_equal("0123456789abcdef", "0123456789ABCDEF000000000000000000000000"));
    g_assert_false(build_ids_equal("0123456789abcdef", "0123456789abcdef000000000000000000000001"));
    g_assert_false(build_ids_equal("", "00"));
    g_assert_false(build_ids_equal("sha256:ab", "sha256:ab00"));
}

static void assert_demangles(const char *name, const char *expected)
{
    g_autofree char *readable = demangle(name);
    g_assert_cmpstr(readable, ==, expected);
}

TEST(names_are_demangled_within_a_limit)
{
    assert_demangles("_ZNSo5writeEPKcl@plt", "std::ostream::write@plt");
    assert_demangles("_Zero", "_Zero");
    /* Each template doubles the text of the one before. */
    g_autoptr(GString) huge = g_string_new("_Z1fI1AIiiE");
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
        g_string_append_printf(huge, "S0_IS%c_S%c_E", *last, *last);
    g_string_append(huge, "Evv");
    assert_demangles(huge->str, huge->str);
}

TEST(the_innermost_range_is_found)
{
    g_auto(RangeIndex) index = {0};
    range_index_add(&index, 10, 50, 0);
    range_index_add(&index, 30, 40, 1);
    range_index_add(&index, 10, 20, 2);
    range_index_add(&index, 32, 34, 3);
    range_index_finish(&index);
    const uint32_t expected[][2] = {{9, ID_NONE}, {10, 2}, {20, 0},      {33, 3},
                                    {34, 1},      {40, 0}, {50, ID_NONE}};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        g_assert_cmpuint(range_index_find(&index, expected[i][0]), ==, expected[i][1]);
}
