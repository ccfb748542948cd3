#include "rewrite/elf/unwind_rules.h"

#include "base/id_table.h"
#include "base/order.h"
#include "rewrite/elf/encoded.h"

enum { MOST_REMEMBERED_ROWS = 16, RETURN_ADDRESS = 16, LARGEST_DATA_ALIGNMENT = 16 };

struct Rulebook {
    GHashTable *rows;
    GHashTable *numbers;    /* an expression, to its number from 1 */
    GPtrArray *expressions; /* of GBytes */
};

typedef struct {
    Rulebook *book;
    const Fde *fde;
    UnwindRules *rules;
    Cursor program;
    uint64_t address;
    UnwindRow row;
    UnwindRow remembered[MOST_REMEMBERED_ROWS];
    size_t depth;
} Interpreter;

static guint hash_row(const void *row)
{
    uint64_t words[sizeof(UnwindRow) / sizeof(uint64_t)];
    memcpy(words, row, sizeof words);
    uint64_t sum = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        sum = sum * 1000003 + words[i];
    return (guint)hash_mix(sum, 0);
}

static gboolean rows_are_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(UnwindRow)) == 0;
}

Rulebook *rulebook_new(void)
{
    Rulebook *book = g_new0(Rulebook, 1);
    book->rows = g_hash_table_new_full(hash_row, rows_are_equal, g_free, NULL);
    book->numbers = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    book->expressions = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    return book;
}

void rulebook_free(Rulebook *book)
{
    g_hash_table_unref(book->rows);
    g_hash_table_unref(book->numbers);
    g_ptr_array_unref(book->expressions);
    g_free(book);
}

GBytes *rulebook_expression(const Rulebook *book, int32_t number)
{
    return book->expressions->pdata[number - 1];
}

static const UnwindRow *intern_row(Rulebook *book, UnwindRow row)
{
    if (row.cfa_expression)
        row.cfa_register = row.cfa_offset = 0;
    UnwindRow *known = g_hash_table_lookup(book->rows, &row);
    if (!known) {
        known = g_memdup2(&row, sizeof row);
        g_hash_table_add(book->rows, known);
    }
    return known;
}

static int32_t read_expression(Interpreter *state)
{
    Cursor bytes = cursor_slice(&state->program, cursor_varint(&state->program));
    /* An operand may look like these too. That only keeps a function where it is. */
    if (memchr(bytes.data, DW_OP_breg0 + RETURN_ADDRESS, bytes.size) ||
        memchr(bytes.data, DW_OP_bregx, bytes.size))
        state->rules->may_use_address = true;
    Rulebook *book = state->book;
    g_autoptr(GBytes) expression = g_bytes_new(bytes.data, bytes.size);
    if (!g_hash_table_contains(book->numbers, expression)) {
        g_ptr_array_add(book->expressions, g_bytes_ref(expression));
        g_hash_table_insert(book->numbers, expression, GUINT_TO_POINTER(book->expressions->len));
    }
    return GPOINTER_TO_INT(g_hash_table_lookup(book->numbers, expression));
}

static int32_t narrow(Interpreter *state, int64_t value)
{
    state->program.failed |= value != (int32_t)value;
    return (int32_t)value;
}

static int32_t read_unsigned(Interpreter *state)
{
    uint64_t value = cursor_varint(&state->program);
    state->program.failed |= value > INT32_MAX;
    return (int32_t)value;
}

static int32_t read_signed(Interpreter *state)
{
    return narrow(state, cursor_signed_varint(&state->program));
}

static int32_t in_bytes(Interpreter *state, int32_t factored)
{
    return narrow(state, factored * state->fde->cie.data_alignment);
}

static void set_rule(Interpreter *state, int32_t number, RuleKind kind, int32_t value)
{
    state->program.failed |= number < 0 || number >= UNWIND_REGISTERS;
    if (!state->program.failed)
        state->row.registers[number] = (RegisterRule){kind, value};
}

/* libgcc forgets the rule, and others take the CIE's, so only where those agree is it defined. */
static void restore_rule(Interpreter *state, int32_t number)
{
    set_rule(state, number, RULE_UNSPECIFIED, 0);
    const UnwindRow *initial = state->rules->initial;
    if (!state->program.failed && initial && initial->registers[number].kind != RULE_UNSPECIFIED)
        state->program.failed = true;
}

static void finish_row(Interpreter *state)
{
    UnwindStep step = {state->address, intern_row(state->book, state->row)};
    g_array_append_val(state->rules->steps, step);
}

static void advance(Interpreter *state, uint64_t distance)
{
    state->program.failed |= !state->rules->initial;
    if (distance > 0 && !state->program.failed)
        finish_row(state);
    state->address += distance;
}

static void remember_row(Interpreter *state)
{
    state->program.failed |= state->depth == MOST_REMEMBERED_ROWS;
    if (!state->program.failed)
        state->remembered[state->depth++] = state->row;
}

static void recall_row(Interpreter *state)
{
    state->program.failed |= state->depth == 0;
    if (state->program.failed)
        return;
    int32_t arguments_size = state->row.arguments_size;
    state->row = state->remembered[--state->depth];
    state->row.arguments_size = arguments_size;
}

static bool run_cfa_operation(Interpreter *state, uint8_t operation)
{
    UnwindRow *row = &state->row;
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf ||
        operation == DW_CFA_def_cfa_register) {
        row->cfa_register = read_unsigned(state);
        row->cfa_expression = 0;
    }
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
        row->cfa_offset = read_unsigned(state);
    else if (operation == DW_CFA_def_cfa_sf || operation == DW_CFA_def_cfa_offset_sf)
        row->cfa_offset = in_bytes(state, read_signed(state));
    else if (operation == DW_CFA_def_cfa_expression)
        row->cfa_expression = read_expression(state);
    else
        return operation == DW_CFA_def_cfa_register;
    return true;
}

static void run_register_operation(Interpreter *state, uint8_t operation)
{
    int32_t number = read_unsigned(state);
    switch (operation) {
    case DW_CFA_restore_extended:
        restore_rule(state, number);
        break;
    case DW_CFA_undefined:
        set_rule(state, number, RULE_UNDEFINED, 0);
        break;
    case DW_CFA_same_value:
        set_rule(state, number, RULE_SAME_VALUE, 0);
        break;
    case DW_CFA_register:
        set_rule(state, number, RULE_IN_REGISTER, read_unsigned(state));
        break;
    case DW_CFA_offset_extended:
        set_rule(state, number, RULE_AT_OFFSET, in_bytes(state, read_unsigned(state)));
        break;
    case DW_CFA_offset_extended_sf:
        set_rule(state, number, RULE_AT_OFFSET, in_bytes(state, read_signed(state)));
        break;
    case DW_CFA_val_offset:
        set_rule(state, number, RULE_IS_OFFSET, in_bytes(state, read_unsigned(state)));
        break;
    case DW_CFA_val_offset_sf:
        set_rule(state, number, RULE_IS_OFFSET, in_bytes(state, read_signed(state)));
        break;
    case DW_CFA_expression:
        set_rule(state, number, RULE_AT_EXPRESSION, read_expression(state));
        break;
    case DW_CFA_val_expression:
        set_rule(state, number, RULE_IS_EXPRESSION, read_expression(state));
        break;
    default:
        state->program.failed = true;
    }
}

static void run_operation(Interpreter *state, uint8_t operation)
{
    uint8_t family = operation & 0xc0;
    uint8_t operand = operation & 0x3f;
    if (family == DW_CFA_advance_loc)
        advance(state, operand);
    else if (family == DW_CFA_offset)
        set_rule(state, operand, RULE_AT_OFFSET, in_bytes(state, read_unsigned(state)));
    else if (family == DW_CFA_restore)
        restore_rule(state, operand);
    else if (operation == DW_CFA_advance_loc1)
        advance(state, cursor_u8(&state->program));
    else if (operation == DW_CFA_advance_loc2)
        advance(state, cursor_u16(&state->program));
    else if (operation == DW_CFA_advance_loc4)
        advance(state, cursor_u32(&state->program));
    else if (operation == DW_CFA_remember_state)
        remember_row(state);
    else if (operation == DW_CFA_restore_state)
        recall_row(state);
    else if (operation == DW_CFA_GNU_args_size)
        state->row.arguments_size = read_unsigned(state);
    else if (operation != DW_CFA_nop && !run_cfa_operation(state, operation))
        run_register_operation(state, operation);
}

static bool run_program(Interpreter *state, Cursor program)
{
    state->program = program;
    while (cursor_left(&state->program) > 0)
        run_operation(state, cursor_u8(&state->program));
    return !state->program.failed;
}

bool unwind_rules_read(Rulebook *book, const Fde *fde, UnwindRules *rules)
{
    *rules = (UnwindRules){.steps = g_array_new(FALSE, FALSE, sizeof(UnwindStep))};
    const Cie *cie = &fde->cie;
    if (cie->code_alignment != 1 || cie->return_register != RETURN_ADDRESS ||
        cie->data_alignment >= 0 || cie->data_alignment < -LARGEST_DATA_ALIGNMENT)
        return false;
    Interpreter state = {.book = book, .fde = fde, .rules = rules, .address = fde->code.start};
    if (!run_program(&state, cie->program))
        return false;
    rules->initial = intern_row(book, state.row);
    if (!run_program(&state, fde->program))
        return false;
    finish_row(&state);
    return true;
}

void unwind_rules_clear(UnwindRules *rules)
{
    g_clear_pointer(&rules->steps, g_array_unref);
}

const UnwindRow *unwind_rules_at(const UnwindRules *rules, uint64_t address)
{
    const UnwindStep *steps = (const UnwindStep *)rules->steps->data;
    return steps[COUNT_LEADING(i, rules->steps->len, steps[i].address <= address) - 1].row;
}
