/* `export --to bolt`: one binary's branches or, without any, its samples. */
#include "formats/bolt/bolt_input.h"

#include "formats/format.h"
#include "profile/filter.h"
#include "profile/ranking.h"
#include "symbols/symbolizer.h"

static ElfFile *find_binary(const Export *export, GError **error)
{
    if (export->binary && g_file_test(export->binary, G_FILE_TEST_IS_REGULAR))
        return elf_file_open(export->binary, error);
    g_autoptr(GArray) ranks = rank_modules(export->profile);
    for (size_t i = 0; i < ranks->len; i++) {
        ModuleId id = g_array_index(ranks, ModuleRank, i).module;
        const Module *module = profile_module(export->profile, id);
        if (module->kind != MODULE_ELF ||
            (export->binary && !filter_matches_binary(export->binary, module)))
            continue;
        ElfFile *file = symbolizer_recorded_binary(export->symbolizer, export->profile, id);
        if (!file)
            set_error(error, ERROR_NOT_FOUND,
                      "the recorded build of %s is not here; name its file with --binary",
                      module->path);
        return file;
    }
    set_error(error, ERROR_NOT_FOUND, "the profile has no addresses in %s",
              export->binary ? export->binary : "any binary");
    return NULL;
}

static GBytes *write_bolt(const Export *export, GError **error)
{
    g_autoptr(ElfFile) binary = find_binary(export, error);
    if (!binary)
        return NULL;
    const char *path = elf_file_path(binary);
    g_autoptr(CodeProfile) code = code_profile_from_profile(export->profile, binary);
    if (code->branches->len > 0) {
        monitor_note(export->monitor, "branches, for: llvm-bolt %s -pa -p FILE", path);
        return bolt_encode_branches(code);
    }
    if (code->samples->len > 0) {
        monitor_note(export->monitor, "address samples, for: llvm-bolt %s -data FILE", path);
        return bolt_encode_samples(code, binary);
    }
    set_error(error, ERROR_NOT_FOUND, "the profile has nothing with the build id of %s (%s)", path,
              elf_file_identity(binary));
    return NULL;
}

static const Writer writer = {.name = "bolt", .chooses_binary = true, .write = write_bolt};
REGISTER_WRITER(writer);
