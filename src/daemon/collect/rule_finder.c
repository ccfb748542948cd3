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

static void add_span(GVariantBuilder *spans, uint64_t first, uint64_t last, const FrameRule *rule)
{
    g_autoptr(GBytes) bytes = rule ? frame_rule_to_bytes(rule) : g_bytes_new(NULL, 0);
    g_variant_builder_add(spans, "(tt@ay)", first, last,
                          g_variant_new_from_bytes(G_VARIANT_TYPE("ay"), bytes, TRUE));
}

/*
 * Adds the rule that holds from `offset` on, and returns where it ends; 0 if there is none. The
 * start that libdw gives is not used, since it is too early after DW_CFA_restore_state.
 */
static uint64_t add_rule(GVariantBuilder *spans, const UnwindTable *table,
                         const Architecture *architecture, uint64_t offset)
{
    uint64_t address;
    Dwarf_Frame *frame;
    if (!elf_file_offset_to_address(table->file, offset, &address) ||
        dwarf_cfi_addrframe(table->cfi, address, &frame) != 0)
        return 0;
    Dwarf_Addr end;
    dwarf_frame_info(frame, NULL, &end, NULL);
    g_autofree FrameRule *rule = frame_rule_from_dwarf(architecture, frame);
    free(frame);
    uint64_t size = end > address ? end - address : 1;
    add_span(spans, offset, offset + size - 1, rule);
    return offset + size;
}

/* A request costs as much as dozens of rules, so it is answered for all the code around it. */
static void add_block(GVariantBuilder *spans, const UnwindTable *table,
                      const Architecture *architecture, uint64_t offset)
{
    enum { BLOCK_BYTES = 1024, FUNCTION_ALIGNMENT = 16 };
    uint64_t start = offset - offset % BLOCK_BYTES;
    for (uint64_t at = start; at - start < BLOCK_BYTES;) {
        uint64_t next = add_rule(spans, table, architecture, at);
        if (next == 0 && at == offset)
            add_span(spans, at, at, NULL);
        if (next == 0)
            next = at < offset ? MIN((at | (FUNCTION_ALIGNMENT - 1)) + 1, offset)
                               : (at | (FUNCTION_ALIGNMENT - 1)) + 1;
        at = next;
    }
}

GVariant *rule_finder_answer(RuleFinder *finder, const SandboxRequest *request)
{
    uint64_t key, offset;
    g_variant_get(request->arguments, "(tt)", &key, &offset);
    const UnwindTable *table = table_of(finder, key, request);
    const Architecture *architecture =
        table->cfi ? architecture_of(elf_file_machine(table->file)) : NULL;
    GVariantBuilder spans;
    g_variant_builder_init(&spans, G_VARIANT_TYPE("a(ttay)"));
    if (architecture)
        add_block(&spans, table, architecture, offset);
    else
        add_span(&spans, 0, UINT64_MAX, NULL);
    return g_variant_builder_end(&spans);
}
