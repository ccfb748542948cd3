#include "rewrite/bolt/outline.h"

#include "profile/profile.h"
#include "rewrite/bolt/outline_file.h"
#include "rewrite/code/tables.h"
#include "rewrite/elf/names.h"

#include <inttypes.h>

/* Four bytes of code, or eight of a table, that will lead to a block. */
typedef struct {
    size_t offset;
    uint32_t block;
    bool is_slot;
} Reference;

/* A count whose target has no offset yet. */
typedef struct {
    size_t offset;
    uint32_t block;
    uint64_t count;
} CountedEdge;

typedef struct {
    const Program *program;
    const GPtrArray *bodies;
    bool has_branches;
    char **names; /* for each function that moves */
    GByteArray *code;
    GByteArray *tables;
    GString *profile;
    GArray *blocks;
    GArray *table_fields; /* of size_t: where the code has an offset into the tables */

    /* Of the function that is being written. */
    const Body *body;
    const char *name;
    size_t start;
    size_t next_transfer;
    bool has_table;
    GArray *block_offsets;
    GArray *references;
    GArray *edges;
} Outliner;

/* Real names where BOLT takes them as they are, so that its messages and -skip-funcs have them. */
static void choose_names(Outliner *outliner)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_";
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < outliner->bodies->len; i++) {
        if (!outliner->bodies->pdata[i])
            continue;
        uint64_t address = program_function(outliner->program, i)->code.start;
        char *name = names_get(outliner->program->names, address);
        if (name[strspn(name, plain)] || g_hash_table_contains(taken, name)) {
            g_free(name);
            name = g_strdup_printf("func.%" PRIx64, address);
        }
        g_hash_table_add(taken, name);
        outliner->names[i] = name;
    }
}

static size_t here(const Outliner *outliner)
{
    return outliner->code->len - outliner->start;
}

static void write_filler(GByteArray *code, size_t size)
{
    static const char *const fillers[] = {
        "\x48\xb9\x11\x11\x11\x11\x11\x11\x11\x11", /* movabs $..., %rcx */
        "\xb9\x11\x11\x11\x11",                     /* mov $..., %ecx */
        "\x48\x89\xd1",                             /* mov %rdx, %rcx */
        "\x89\xd1",                                 /* mov %edx, %ecx */
        "\xf5",                                     /* cmc */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fillers); i++) {
        for (size_t length = strlen(fillers[i]); size >= length; size -= length)
            put_bytes(code, fillers[i], length);
    }
}

/* For the branch that is written next. */
static void count_edge(Outliner *outliner, uint32_t block, uint64_t count)
{
    CountedEdge edge = {here(outliner), block, count};
    if (count > 0 && block != NO_BLOCK)
        g_array_append_val(outliner->edges, edge);
}

static void refer_to_block(Outliner *outliner, uint32_t block, bool is_slot)
{
    GByteArray *out = is_slot ? outliner->tables : outliner->code;
    Reference reference = {out->len, block, is_slot};
    g_array_append_val(outliner->references, reference);
    put_number(out, 0, is_slot ? 8 : 4);
}

/* Every call is an indirect one here, and only the profile says whom it calls. */
static void write_calls(Outliner *outliner, const Transfer *transfers, size_t count)
{
    uint32_t last_written = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        const Body *callee = bodies_find(outliner->bodies, outliner->program, transfers[i].target);
        if (!callee || callee->function->code.start != transfers[i].target)
            continue;
        if (transfers[i].instruction != last_written)
            put_bytes(outliner->code, "\xff\xd2", 2); /* call *%rdx */
        last_written = transfers[i].instruction;
        g_string_append_printf(
            outliner->profile, "1 %s %zx 1 %s 0 0 %" PRIu64 "\n", outliner->name,
            here(outliner) - 2,
            outliner->names[program_index_of(outliner->program, callee->function)],
            transfers[i].count);
    }
}

static void add_slot(Outliner *outliner, uint64_t target, uint64_t count)
{
    uint32_t block = body_block_starting(outliner->body, target);
    if (block == NO_BLOCK || block == 0)
        return;
    refer_to_block(outliner, block, true);
    count_edge(outliner, block, count);
}

/* Targets that never ran are left out: BOLT drops them, and they go with the cold blocks. */
static void write_indirect_jump(Outliner *outliner, const Transfer *transfers, size_t count)
{
    const Body *body = outliner->body;
    size_t table = outliner->tables->len;
    for (size_t i = 0; i < count; i++) {
        if (transfers[i].instruction == transfers[count - 1].instruction)
            add_slot(outliner, transfers[i].target, transfers[i].count);
    }
    for (size_t i = 0; !outliner->has_branches && !outliner->has_table && i < body->slots->len; i++)
        add_slot(outliner, g_array_index(body->slots, TableSlot, i).target, 0);
    if (outliner->tables->len == table) {
        put_u8(outliner->code, 0xc3); /* ret */
        return;
    }
    /* BOLT takes no table with one slot. */
    refer_to_block(
        outliner,
        g_array_index(outliner->references, Reference, outliner->references->len - 1).block, true);
    put_u64(outliner->tables, 0);
    put_bytes(outliner->code, "\xff\x24\xcd", 3); /* jmp *TABLE(,%rcx,8) */
    size_t field = outliner->code->len;
    g_array_append_val(outliner->table_fields, field);
    put_u32(outliner->code, table);
    outliner->has_table = true;
}

/* A block that runs on gets a jump, which BOLT drops: it takes counts only from branches. */
static void write_ending(Outliner *outliner, const Block *block)
{
    bool is_conditional = block_last(outliner->body, block)->flow == FLOW_CONDITIONAL &&
                          block->taken != NO_BLOCK && block->taken != block->next;
    if (is_conditional) {
        count_edge(outliner, block->next, block->next_count);
        count_edge(outliner, block->taken, block->taken_count);
        put_bytes(outliner->code, "\x0f\x84", 2); /* je */
        refer_to_block(outliner, block->taken, false);
    } else if (block->next != NO_BLOCK || block->taken != NO_BLOCK) {
        uint32_t successor = block->next != NO_BLOCK ? block->next : block->taken;
        count_edge(outliner, successor, saturating_add(block->next_count, block->taken_count));
        put_u8(outliner->code, 0xe9); /* jmp */
        refer_to_block(outliner, successor, false);
        return;
    }
    if (block->next == NO_BLOCK)
        put_u8(outliner->code, 0xc3); /* ret */
}

static size_t size_without_branch(const Body *body, const Block *block)
{
    size_t size = 0;
    for (uint32_t i = block->first; i <= block->last; i++) {
        const Instruction *instruction = body_instruction(body, i);
        if (instruction->flow != FLOW_NOP && !instruction_ends_block(instruction))
            size += instruction->length;
    }
    return size;
}

static void write_block(Outliner *outliner, NumberedBlock numbered)
{
    const Body *body = outliner->body;
    const Block *block = body_block(body, numbered.block);
    size_t offset = here(outliner);
    g_array_append_val(outliner->block_offsets, offset);
    if (block->sample_count > 0)
        g_string_append_printf(outliner->profile, "1 %s %zx %" PRIu64 "\n", outliner->name, offset,
                               block->sample_count);
    put_u8(outliner->code, MARKER_OPCODE);
    put_u32(outliner->code, outliner->blocks->len);
    g_array_append_val(outliner->blocks, numbered);

    size_t first = outliner->next_transfer;
    while (outliner->next_transfer < body->transfers->len &&
           g_array_index(body->transfers, Transfer, outliner->next_transfer).instruction <=
               block->last)
        outliner->next_transfer++;
    size_t count = outliner->next_transfer - first;
    const Transfer *transfers = count > 0 ? &g_array_index(body->transfers, Transfer, first) : NULL;
    write_calls(outliner, transfers, count);
    size_t size = size_without_branch(body, block);
    write_filler(outliner->code, size - MIN(size, here(outliner) - offset));

    if (block_last(body, block)->flow == FLOW_INDIRECT_JUMP)
        write_indirect_jump(outliner, transfers, count);
    else
        write_ending(outliner, block);
}

static void resolve_blocks(Outliner *outliner)
{
    const size_t *offsets = (const size_t *)outliner->block_offsets->data;
    for (size_t i = 0; i < outliner->references->len; i++) {
        Reference reference = g_array_index(outliner->references, Reference, i);
        size_t target = outliner->start + offsets[reference.block];
        uint32_t value =
            reference.is_slot ? OUTLINE_CODE + target : target - (reference.offset + 4);
        GByteArray *out = reference.is_slot ? outliner->tables : outliner->code;
        memcpy(out->data + reference.offset, &value, sizeof value);
    }
    for (size_t i = 0; i < outliner->edges->len; i++) {
        CountedEdge edge = g_array_index(outliner->edges, CountedEdge, i);
        g_string_append_printf(outliner->profile, "1 %s %zx 1 %s %zx 0 %" PRIu64 "\n",
                               outliner->name, edge.offset, outliner->name, offsets[edge.block],
                               edge.count);
    }
    g_array_set_size(outliner->block_offsets, 0);
    g_array_set_size(outliner->references, 0);
    g_array_set_size(outliner->edges, 0);
}

static void write_function(Outliner *outliner, uint32_t index, SymbolList *symbols)
{
    outliner->body = outliner->bodies->pdata[index];
    outliner->name = outliner->names[index];
    outliner->start = outliner->code->len;
    outliner->next_transfer = 0;
    outliner->has_table = false;
    /* At least once: BOLT takes a function that is never entered for cold. */
    if (outliner->has_branches)
        g_string_append_printf(outliner->profile, "0 [unknown] 0 1 %s 0 0 %" PRIu64 "\n",
                               outliner->name, MAX(outliner->body->entry_count, 1));
    for (uint32_t block = 0; block < outliner->body->blocks->len; block++)
        write_block(outliner, (NumberedBlock){index, block});
    resolve_blocks(outliner);
    symbol_list_add(symbols, outliner->name,
                    (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                .st_shndx = OUTLINE_CODE_SECTION,
                                .st_value = OUTLINE_CODE + outliner->start,
                                .st_size = here(outliner)});
}

static void resolve_tables(Outliner *outliner)
{
    for (size_t i = 0; i < outliner->table_fields->len; i++) {
        uint8_t *field = outliner->code->data + g_array_index(outliner->table_fields, size_t, i);
        uint32_t address;
        memcpy(&address, field, sizeof address);
        address += outline_tables_address(outliner->code);
        memcpy(field, &address, sizeof address);
    }
}

Outline outline_make(const Program *program, const GPtrArray *bodies, bool has_branches)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(names, (int)bodies->len);
    g_autoptr(GByteArray) code = g_byte_array_new();
    g_autoptr(GByteArray) tables = g_byte_array_new();
    g_autoptr(GArray) block_offsets = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(Reference));
    g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(CountedEdge));
    g_autoptr(GArray) table_fields = g_array_new(FALSE, FALSE, sizeof(size_t));
    Outliner outliner = {
        .program = program,
        .bodies = bodies,
        .has_branches = has_branches,
        .names = (char **)names->pdata,
        .code = code,
        .tables = tables,
        .profile = g_string_new(has_branches ? "" : "no_lbr samples:\n"),
        .blocks = g_array_new(FALSE, FALSE, sizeof(NumberedBlock)),
        .table_fields = table_fields,
        .block_offsets = block_offsets,
        .references = references,
        .edges = edges,
    };
    choose_names(&outliner);
    put_u64(tables, 0);
    g_auto(SymbolList) symbols = symbol_list_new();
    for (uint32_t i = 0; i < bodies->len; i++) {
        if (bodies->pdata[i])
            write_function(&outliner, i, &symbols);
    }
    resolve_tables(&outliner);
    return (Outline){
        .file = outline_file_write(code, tables, &symbols),
        .profile = g_string_free_to_bytes(outliner.profile),
        .blocks = outliner.blocks,
        .end = outline_tables_address(code),
    };
}

void outline_clear(Outline *outline)
{
    g_clear_pointer(&outline->file, g_bytes_unref);
    g_clear_pointer(&outline->profile, g_bytes_unref);
    g_clear_pointer(&outline->blocks, g_array_unref);
}
