/* `export --to bolt`: one binary's branches or, without any, its samples. */
#include "formats/bolt/bolt_input.h"

#include "formats/format.h"

static GBytes *write_bolt(const Export *export, GError **error)
{
    const char *path = elf_file_path(export->code_file);
    if (export->code->branches->len > 0) {
        monitor_note(export->monitor, "branches, for: llvm-bolt %s -pa -p FILE", path);
        return bolt_encode_branches(export->code);
    }
    if (export->code->samples->len > 0) {
        monitor_note(export->monitor, "address samples, for: llvm-bolt %s -data FILE", path);
        return bolt_encode_samples(export->code, export->code_file);
    }
    set_error(error, ERROR_NOT_FOUND, "the profile has nothing in the code of %s", path);
    return NULL;
}

static const Writer writer = {.name = "bolt", .chooses_binary = true, .write = write_bolt};
REGISTER_WRITER(writer);
