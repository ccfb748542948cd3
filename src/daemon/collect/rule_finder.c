#include "daemon/collect/rule_finder.h"

#include "symbols/symbolizer.h"
#include "symbols/unwind/frame_rule.h"

#include <stdlib.h>

static ElfFile *open_file(const SandboxRequest *request)
{
    if (request->file_count > 0)
        return elf_file_open_fd(request->files[0], "a binary", NULL);
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(&(SymbolizerOptions){.offline = true});
    return symbolizer_find_binary(symbolizer, &(Module){MODULE_VDSO, "[vdso]"});
}

static const UnwindTable *table_of(RuleFinder *finder, uint64_t key, const SandboxRequest *request)
{
    for (size_t i = 0; i < MAX_UNWIND_TABLES; i++) {
        if (finder->tables[i].key == key)
            return &finder->tables[i];
    }
    UnwindTable *table = &finder->tables[finder->next_replaced++ % MAX_UNWIND_TABLES];
    dwarf_cfi_end(table->cfi);
    g_clear_pointer(&table->file, elf_file_unref);
    *table = (UnwindTable){key, open_file(request)};
    if (table->file)
        table->cfi = dwarf_getcfi_elf(elf_file_handle(table->file));
    return table;
}

static GVariant *answer(uint64_t first, uint64_t last, const FrameRule *rule)
{
    g_autoptr(GBytes) bytes = rule ? frame_rule_to_bytes(rule) : g_bytes_new(NULL, 0);
    return g_variant_new("(tt@ay)", first, last,
                         g_variant_new_from_bytes(G_VARIANT_TYPE("ay"), bytes, TRUE));
}

/* libdw can give too early a start for a row that follows DW_CFA_restore_state. */
static uint64_t true_start(Dwarf_CFI *cfi, uint64_t start, uint64_t address)
{
    while (start < address) {
        Dwarf_Frame *frame;
        Dwarf_Addr end;
        if (dwarf_cfi_addrframe(cfi, start, &frame) != 0)
            break;
        dwarf_frame_info(frame, NULL, &end, NULL);
        free(frame);
        if (end > address)
            return start;
        start = MAX(end, start + 1);
    }
    return address;
}

GVariant *rule_finder_answer(RuleFinder *finder, const SandboxRequest *request)
{
    uint64_t key, offset, address;
    g_variant_get(request->arguments, "(tt)", &key, &offset);
    const UnwindTable *table = table_of(finder, key, request);
    const Architecture *architecture =
        table->cfi ? architecture_of(elf_file_machine(table->file)) : NULL;
    if (!architecture)
        return answer(0, UINT64_MAX, NULL);
    Dwarf_Frame *frame;
    if (!elf_file_offset_to_address(table->file, offset, &address) ||
        dwarf_cfi_addrframe(table->cfi, address, &frame) != 0)
        return answer(offset, offset, NULL);
    Dwarf_Addr start, end;
    dwarf_frame_info(frame, &start, &end, NULL);
    g_autofree FrameRule *rule = frame_rule_from_dwarf(architecture, frame);
    free(frame);
    return answer(offset - (address - true_start(table->cfi, start, address)),
                  offset + (end - 1 - address), rule);
}
