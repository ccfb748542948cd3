#include "support/test.h"
#include "symbols/function_places.h"

#include <dlfcn.h>

enum { RUNS = 400, RUN_BYTES = 100 };

static const char *name_of(const Profile *profile, LocationId location)
{
    size_t count;
    const Frame *frames = profile_frames(profile, location, &count);
    return count ? frames->function : NULL;
}

/* Runs of neighbouring bytes cross the ends of functions, and the padding between them. */
static void check_binary(const char *path)
{
    g_autoptr(ElfFile) file = elf_file_open(path, NULL);
    size_t symbol_count;
    const ElfSymbol *symbols = elf_file_functions(file, &symbol_count);
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(NULL);
    g_autoptr(Profile) exact = profile_new();
    g_autoptr(Profile) coarse = profile_new();
    ModuleId module = profile_add_module(exact, &(Module){MODULE_ELF, path});
    profile_add_module(coarse, &(Module){MODULE_ELF, path});

    FunctionPlaces *places = function_places_new(symbolizer, coarse);
    g_autofree LocationId *exact_ids = g_new(LocationId, (size_t)RUNS * RUN_BYTES);
    g_autofree LocationId *coarse_ids = g_new(LocationId, (size_t)RUNS * RUN_BYTES);
    size_t count = 0;
    for (int run = 0; run < RUNS; run++) {
        uint64_t start;
        const ElfSymbol *symbol = &symbols[g_test_rand_int_range(0, (int)symbol_count)];
        g_assert_true(elf_file_address_to_offset(file, symbol->address, &start));
        for (uint64_t at = start - RUN_BYTES / 2; at < start + RUN_BYTES / 2; at++, count++) {
            exact_ids[count] = profile_add_location(exact, module, at);
            coarse_ids[count] = function_places_add(places, module, at);
        }
    }
    function_places_free(places);

    symbolizer_name_profile(symbolizer, exact, NAME_FUNCTIONS);
    symbolizer_name_profile(symbolizer, coarse, NAME_FUNCTIONS);
    for (size_t i = 0; i < count; i++) {
        g_assert_cmpstr(name_of(coarse, coarse_ids[i]), ==, name_of(exact, exact_ids[i]));
        if (!name_of(exact, exact_ids[i]))
            g_assert_cmpuint(profile_location(coarse, coarse_ids[i])->offset, ==,
                             profile_location(exact, exact_ids[i])->offset);
    }
    g_assert_cmpuint(coarse->locations->len, <, exact->locations->len / 2);
}

TEST(every_byte_of_a_program_keeps_its_name)
{
    g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);
    check_binary(path);
}

TEST(every_byte_of_a_library_keeps_its_name)
{
    static const char *const FUNCTIONS[] = {"g_array_new", "gnu_get_libc_version"};
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++) {
        Dl_info library;
        g_assert_true(dladdr(dlsym(RTLD_DEFAULT, FUNCTIONS[i]), &library));
        check_binary(library.dli_fname);
    }
}
