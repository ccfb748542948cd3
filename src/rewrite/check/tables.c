#include "rewrite/check/tables.h"

#include "base/order.h"
#include "rewrite/check/decode.h"

/* How far before a jump its slot may be loaded. */
enum { LONGEST_TRACE = 128 };

typedef struct {
    Checker *checker;
    Span code;
    GArray *instructions;                           /* of Decoded */
    bool holds_table[ZYDIS_REGISTER_MAX_VALUE + 1]; /* at some jump through a table of distances */
} Dispatcher;

/* An address that an instruction of the function has. */
typedef struct {
    uint64_t address;
    bool is_loaded; /* the instruction is no jump, so what stands there may be compared */
} Mention;

static const Decoded *instruction_at(const Dispatcher *function, size_t index)
{
    return &g_array_index(function->instructions, Decoded, index);
}

/* What a register is known to hold, since the last jump. */
typedef struct {
    enum { HOLDS_OTHER, HOLDS_SLOT, HOLDS_TARGET } what;
    ZydisRegister table; /* the slot was loaded from there, and the target is relative to it */
} Holding;

static Holding sum_of(const Holding *registers, ZydisRegister left, ZydisRegister right)
{
    if (registers[left].what == HOLDS_SLOT && registers[left].table == right)
        return (Holding){HOLDS_TARGET, right};
    if (registers[right].what == HOLDS_SLOT && registers[right].table == left)
        return (Holding){HOLDS_TARGET, left};
    return (Holding){HOLDS_OTHER};
}

static Holding result_of(const Holding *registers, ZydisMnemonic mnemonic,
                         const ZydisDecodedOperand *operands)
{
    const ZydisDecodedOperand *source = &operands[1];
    if (source->type == ZYDIS_OPERAND_TYPE_REGISTER && mnemonic == ZYDIS_MNEMONIC_ADD)
        return sum_of(registers, operands[0].reg.value, source->reg.value);
    if (source->type != ZYDIS_OPERAND_TYPE_MEMORY || source->mem.disp.value != 0)
        return (Holding){HOLDS_OTHER};
    if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.scale == 1)
        return sum_of(registers, source->mem.base, source->mem.index);
    bool is_slot = mnemonic == ZYDIS_MNEMONIC_MOVSXD && source->mem.scale == sizeof(int32_t);
    return (Holding){is_slot ? HOLDS_SLOT : HOLDS_OTHER, source->mem.base};
}

/* Runs the straight code before the jump, to see whether it adds a 32-bit slot to its table. */
static void trace_target(Dispatcher *function, size_t jump)
{
    size_t first = jump;
    while (first > 0 && jump - first < LONGEST_TRACE &&
           instruction_at(function, first - 1)->kind != KIND_JUMP &&
           instruction_at(function, first - 1)->kind != KIND_INDIRECT_JUMP)
        first--;
    Holding registers[ZYDIS_REGISTER_MAX_VALUE + 1] = {0};
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (size_t i = first; i < jump; i++) {
        decode_operands(instruction_at(function, i), operands);
        if (operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        ZydisRegister whole =
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[0].reg.value);
        registers[whole] =
            whole == operands[0].reg.value
                ? result_of(registers, instruction_at(function, i)->mnemonic, operands)
                : (Holding){HOLDS_OTHER};
    }
    decode_operands(instruction_at(function, jump), operands);
    if (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        registers[operands[0].reg.value].what == HOLDS_TARGET)
        function->holds_table[registers[operands[0].reg.value].table] = true;
}

/* A table goes on for as long as its slots lead to code, and within the function to instructions.
 */
static bool may_be_target(const Dispatcher *function, uint64_t target)
{
    if (span_holds(function->code, target))
        return decoded_over(function->instructions, target)->span.start == target;
    return span_holds(function->checker->old.image->code, target);
}

static void explain_slot(Dispatcher *function, Span slot, uint64_t old, uint64_t new)
{
    Checker *checker = function->checker;
    checker_explain(checker, slot, PATCH_TABLE_SLOT);
    checker_add_edge(checker, old, new, old, CHECK_TABLE_SLOT);
}

/* If anything else refers to these bytes, the table has ended before its last patched slot. */
static void claim_bytes(const Dispatcher *function, Span bytes)
{
    for (uint64_t address = bytes.start; address < bytes.end; address++) {
        address_set_add(&function->checker->lost, address);
        id_table_intern(&function->checker->table_owners, address / 4, 0, function->code.start);
    }
}

static void explain_distances(Dispatcher *function, uint64_t table)
{
    Checker *checker = function->checker;
    Cursor before = image_cursor(checker->old.image, table);
    Cursor after = image_cursor(checker->new.image, table);
    for (uint64_t slot = table, covered = table + 1;; slot += 4) {
        uint64_t old = table + (int32_t)cursor_u32(&before);
        uint64_t new = table + (int32_t)cursor_u32(&after);
        bool is_other_table = slot > table && address_set_has(&checker->lea_targets, slot);
        if (before.failed || is_other_table || !may_be_target(function, old))
            return;
        if (old == new || !span_holds(function->code, old))
            continue;
        explain_slot(function, (Span){slot, slot + 4}, old, new);
        claim_bytes(function, (Span){covered, slot + 4});
        covered = slot + 4;
    }
}

/* The table is the nearest that the function names, at or before the slot. */
static const Mention *find_table(const GArray *mentions, uint64_t slot)
{
    const Mention *all = (const Mention *)mentions->data;
    size_t before = COUNT_LEADING(i, mentions->len, all[i].address <= slot);
    return before > 0 ? &all[before - 1] : NULL;
}

/* `slots` are the changed words that pointed into the function, by address. */
static void explain_pointers(Dispatcher *function, const GArray *mentions, const GArray *slots)
{
    Checker *checker = function->checker;
    uint64_t passed = 0;
    for (size_t i = 0; i < slots->len; i++) {
        uint64_t slot = g_array_index(slots, uint64_t, i);
        const Mention *table = find_table(mentions, slot);
        uint64_t start = table ? MAX(passed, table->address) : slot;
        bool is_in_table = table != NULL;
        for (passed = start; is_in_table && passed <= slot; passed += 8) {
            uint64_t word = image_u64(checker->old.image, passed);
            is_in_table = may_be_target(function, word) || (word == 0 && passed > table->address);
        }
        uint64_t old = image_u64(checker->old.image, slot);
        uint64_t new = image_u64(checker->new.image, slot);
        explain_slot(function, (Span){slot, slot + 8}, old, new);
        if (!is_in_table) {
            checker_fault(checker, old, CHECK_TABLE_SLOT, "a patched word is in no table of it");
            continue;
        }
        claim_bytes(function, (Span){MAX(start, table->address + 1), slot + 8});
        if (table->is_loaded)
            checker_note_address(checker, old, new);
    }
}

static void add_mention(GArray *mentions, const Decoded *user, uint64_t address)
{
    Mention mention = {address, user->kind != KIND_INDIRECT_JUMP};
    if (address % 8 == 0)
        g_array_append_val(mentions, mention);
}

static int by_address(const void *left, const void *right)
{
    const Mention *first = left;
    const Mention *second = right;
    return larger_first(second->address, first->address) ?: first->is_loaded - second->is_loaded;
}

static GArray *list_mentions(const Dispatcher *function)
{
    GArray *mentions = g_array_new(FALSE, FALSE, sizeof(Mention));
    for (size_t i = 0; i < function->instructions->len; i++) {
        const Decoded *user = instruction_at(function, i);
        if (user->mnemonic == ZYDIS_MNEMONIC_LEA && span_size(user->distance) > 0)
            add_mention(mentions, user, user->target);
        for (size_t k = 0; k < G_N_ELEMENTS(user->constants); k++) {
            if (span_size(user->constants[k]) > 0)
                add_mention(
                    mentions, user,
                    (uint32_t)image_s32(function->checker->old.image, user->constants[k].start));
        }
    }
    g_array_sort(mentions, by_address);
    return mentions;
}

static bool loads_table(const Dispatcher *function, const Decoded *decoded)
{
    if (decoded->mnemonic != ZYDIS_MNEMONIC_LEA || span_size(decoded->distance) == 0)
        return false;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    decode_operands(decoded, operands);
    return function->holds_table[operands[0].reg.value];
}

static void check_function(Checker *checker, Span code, const GArray *changed_words)
{
    g_autoptr(GArray) instructions = decode_whole(checker->old.image, code);
    if (!instructions)
        return;
    Dispatcher function = {checker, code, instructions};
    for (size_t i = 0; i < instructions->len; i++) {
        if (instruction_at(&function, i)->kind == KIND_INDIRECT_JUMP)
            trace_target(&function, i);
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < instructions->len; i++) {
        const Decoded *decoded = instruction_at(&function, i);
        if (loads_table(&function, decoded) &&
            g_hash_table_add(seen, GSIZE_TO_POINTER(decoded->target)))
            explain_distances(&function, decoded->target);
    }
    if (changed_words) {
        g_autoptr(GArray) mentions = list_mentions(&function);
        explain_pointers(&function, mentions, changed_words);
    }
}

static void add_changed_words(const Checker *checker, Span data, GHashTable *by_function)
{
    const uint8_t *before = image_bytes(checker->old.image, data.start, span_size(data));
    const uint8_t *after = image_bytes(checker->new.image, data.start, span_size(data));
    for (uint64_t slot = align_up(data.start, 8); slot + 8 <= data.end; slot += 8) {
        if (memcmp(before + (slot - data.start), after + (slot - data.start), 8) == 0)
            continue;
        uint64_t old = image_u64(checker->old.image, slot);
        const FrameRange *frame = frames_find(&checker->old.frames, old);
        if (!frame || frame->code.start == old)
            continue;
        if (!g_hash_table_contains(by_function, frame))
            g_hash_table_insert(by_function, (void *)frame, g_array_new(FALSE, FALSE, sizeof slot));
        g_array_append_val(g_hash_table_lookup(by_function, frame), slot);
    }
}

/* With relocations there are none: pointers to labels are then checked as addresses. */
static GHashTable *find_changed_words(const Checker *checker)
{
    const ElfImage *image = checker->old.image;
    GHashTable *by_function =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (size_t i = 0; !image_is_position_independent(image) && i < image->mapped->len; i++) {
        const Section *section = image->mapped->pdata[i];
        if (section->header.sh_type == SHT_PROGBITS && !section_is_code(section))
            add_changed_words(checker, section_span(section), by_function);
    }
    return by_function;
}

void check_tables(Checker *checker)
{
    const GArray *frames = checker->old.frames.by_start;
    g_autoptr(GHashTable) changed_words = find_changed_words(checker);
    for (size_t i = 0; i < frames->len; i++) {
        const FrameRange *frame = &g_array_index(frames, FrameRange, i);
        if (address_set_has(&checker->dispatchers, frame->code.start))
            check_function(checker, frame->code, g_hash_table_lookup(changed_words, frame));
    }
}
