#include "rewrite/output/new_code.h"

#include "rewrite/elf/origin.h"
#include "rewrite/output/counter_code.h"

enum {
    SHORT_BRANCH_BYTES = 2,
    CONDITIONAL_BYTES = 6,
    GOT_BRANCH_BYTES = 6,
    /* As BOLT aligns functions: to a cache line, if that is near. */
    CACHE_LINE = 64,
    MOST_PADDING = 32,
    /* C++ keeps a flag in the low bit of a function's address, and some programs in more. */
    POINTER_ALIGNMENT = 16,
};

#define NO_PIECE UINT32_MAX

/* The part that is being laid out. */
typedef struct {
    NewCode *code;
    const Body *body;
    size_t first_block;
    size_t first_piece;
    bool counts;
} Placing;

static Piece *piece_number(const NewCode *code, size_t index)
{
    return &g_array_index(code->pieces, Piece, index);
}

static void add_piece(Placing *placing, Piece piece)
{
    g_array_append_val(placing->code->pieces, piece);
}

static void add_branch(Placing *placing, const Instruction *origin, uint64_t target)
{
    bool is_call = origin->flow == FLOW_CALL;
    /* One jump less, and the loader still decides what is called. */
    uint64_t slot = plt_entry_slot(placing->code->program->image, target);
    Piece piece = {origin, .target = target, .size = JUMP_BYTES};
    piece.form = is_call ? FORM_CALL : FORM_JUMP;
    if (slot) {
        piece = (Piece){origin, .target = slot, .size = GOT_BRANCH_BYTES};
        piece.form = is_call ? FORM_GOT_CALL : FORM_GOT_JUMP;
    }
    add_piece(placing, piece);
}

static void add_jump_after(Placing *placing, const Instruction *last, uint64_t target)
{
    add_piece(placing, (Piece){last, .target = target, .size = JUMP_BYTES, .form = FORM_JUMP,
                               .is_added = true});
}

static void add_counter(Placing *placing, const Instruction *origin, uint32_t block, bool is_second)
{
    bool is_entry = block == 0 && !is_second;
    Piece piece = {
        .origin = origin,
        .target = (placing->first_block + block) * COUNTERS_PER_BLOCK + is_second,
        .size = counter_code_size(is_entry),
        .form = is_entry ? FORM_ENTRY_COUNTER : FORM_COUNTER,
        .is_added = true,
    };
    if (placing->counts)
        add_piece(placing, piece);
}

static void add_conditional(Placing *placing, uint32_t index, uint32_t following)
{
    const Block *block = body_block(placing->body, index);
    const Instruction *branch = block_last(placing->body, block);
    bool next_follows = following != NO_BLOCK && following == block->next;
    bool taken_follows = following != NO_BLOCK && following == block->taken;
    bool inverts = !next_follows && !placing->counts &&
                   (taken_follows || block->next_count > block->taken_count);
    add_piece(placing, (Piece){
                           .origin = branch,
                           .target = inverts ? instruction_end(branch) : branch->target,
                           .size = CONDITIONAL_BYTES,
                           .form = FORM_CONDITIONAL,
                           .condition = branch->condition ^ inverts,
                       });
    add_counter(placing, branch, index, true);
    if (inverts ? !taken_follows : !next_follows)
        add_jump_after(placing, branch, inverts ? branch->target : instruction_end(branch));
}

static void add_instruction(Placing *placing, const Instruction *instruction)
{
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP)
        add_branch(placing, instruction, instruction->target);
    else if (instruction->flow != FLOW_NOP)
        add_piece(placing, (Piece){instruction, .size = instruction->length});
}

static void add_block(Placing *placing, uint32_t index, uint32_t following)
{
    const Body *body = placing->body;
    const Block *block = body_block(body, index);
    placing->code->block_pieces[placing->first_block + index] = placing->code->pieces->len;
    uint32_t first = block->first;
    if (placing->counts) {
        if (landing_mark_size(placing->code->program->image, block_first(body, block)->address))
            add_instruction(placing, body_instruction(body, first++));
        add_counter(placing, block_first(body, block), index, false);
    }
    const Instruction *last = block_last(body, block);
    for (uint32_t i = first; i < block->last; i++)
        add_instruction(placing, body_instruction(body, i));
    if (last->flow == FLOW_CONDITIONAL) {
        add_conditional(placing, index, following);
        return;
    }
    /* A block whose address a program can hold must not share it with the next. */
    bool needs_own_address = block->first == block->last && (index == 0 || body->has_labels);
    bool is_needless = last->flow == FLOW_JUMP && following != NO_BLOCK &&
                       block->taken == following && !needs_own_address;
    if (first <= block->last && !is_needless)
        add_instruction(placing, last);
    /* Also after a call that ends the function: nothing here says that it cannot return. */
    if (instruction_may_run_on(last) && (following == NO_BLOCK || block->next != following))
        add_jump_after(placing, last, instruction_end(last));
}

/* The piece that a branch goes to, if that is in the same part. */
static uint32_t find_near_target(const Placing *placing, const Piece *piece)
{
    if (piece->form != FORM_JUMP && piece->form != FORM_CONDITIONAL)
        return NO_PIECE;
    uint32_t block = body_block_starting(placing->body, piece->target);
    if (block == NO_BLOCK)
        return NO_PIECE;
    uint32_t target = placing->code->block_pieces[placing->first_block + block];
    return target >= placing->first_piece ? target : NO_PIECE;
}

static uint64_t assign_addresses(Piece *pieces, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++) {
        pieces[i].address = address;
        address += pieces[i].size;
    }
    return address;
}

/* Every near branch starts short, and grows only if it must. Returns the part's size. */
static uint64_t shorten_branches(const Placing *placing)
{
    size_t count = placing->code->pieces->len - placing->first_piece;
    Piece *pieces = piece_number(placing->code, placing->first_piece);
    g_autofree uint32_t *targets = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        targets[i] = find_near_target(placing, &pieces[i]);
        if (targets[i] != NO_PIECE)
            pieces[i].size = SHORT_BRANCH_BYTES;
    }
    for (;;) {
        uint64_t size = assign_addresses(pieces, count, 0);
        bool has_grown = false;
        for (size_t i = 0; i < count; i++) {
            if (targets[i] == NO_PIECE)
                continue;
            int64_t distance = (int64_t)piece_number(placing->code, targets[i])->address -
                               (pieces[i].address + SHORT_BRANCH_BYTES);
            if (distance == (int8_t)distance)
                continue;
            pieces[i].size = pieces[i].form == FORM_JUMP ? JUMP_BYTES : CONDITIONAL_BYTES;
            targets[i] = NO_PIECE;
            has_grown = true;
        }
        if (!has_grown)
            return size;
    }
}

static uint64_t align_entry(const Function *function, uint64_t address, uint64_t size)
{
    if (align_up(address, CACHE_LINE) - address <= MIN(size, MOST_PADDING))
        return align_up(address, CACHE_LINE);
    uint64_t old = function->code.start | POINTER_ALIGNMENT;
    return align_up(address, function->is_pointed_to && !function->keeps_address ? old & -old : 2);
}

static void place_part(NewCode *code, const Part *part, bool counts)
{
    const Body *body = code->bodies->pdata[part->function];
    Placing placing = {code, body, code->first_blocks[part->function], code->pieces->len, counts};
    const uint32_t *blocks = (const uint32_t *)part->blocks->data;
    for (size_t i = 0; i < part->blocks->len; i++)
        add_block(&placing, blocks[i], i + 1 < part->blocks->len ? blocks[i + 1] : NO_BLOCK);

    uint64_t size = shorten_branches(&placing);
    CodePart placed = {
        .body = body,
        .piece_count = code->pieces->len - placing.first_piece,
        .has_entry = blocks[0] == 0,
    };
    uint64_t start = code->span.end;
    if (placed.has_entry) {
        start = align_entry(body->function, start, size);
        code->entry_parts[part->function] = code->parts->len;
    }
    code->span.end =
        assign_addresses(piece_number(code, placing.first_piece), placed.piece_count, start);
    placed.code = (Span){start, code->span.end};
    g_array_append_val(code->parts, placed);
}

static void number_blocks(NewCode *code)
{
    for (size_t i = 0; i < code->bodies->len; i++) {
        const Body *body = code->bodies->pdata[i];
        code->first_blocks[i] = code->block_count;
        code->block_count += body ? body->blocks->len : 0;
    }
    code->block_pieces = g_new(uint32_t, code->block_count);
    for (size_t i = 0; i < code->block_count; i++)
        code->block_pieces[i] = NO_PIECE;
}

NewCode *new_code_place(const Program *program, const GPtrArray *bodies, const GArray *layout,
                        uint64_t start, bool counts)
{
    NewCode *code = g_new(NewCode, 1);
    *code = (NewCode){
        .program = program,
        .bodies = bodies,
        .span = {start, start},
        .pieces = g_array_new(FALSE, FALSE, sizeof(Piece)),
        .parts = g_array_new(FALSE, FALSE, sizeof(CodePart)),
        .first_blocks = g_new(size_t, bodies->len),
        .entry_parts = g_new0(uint32_t, bodies->len),
    };
    number_blocks(code);
    for (size_t i = 0; i < layout->len; i++) {
        const Part *part = &g_array_index(layout, Part, i);
        if (bodies->pdata[part->function])
            place_part(code, part, counts);
    }
    /* Only now do the pieces stay where they are. */
    for (size_t i = 0, first = 0; i < code->parts->len; i++) {
        CodePart *part = &g_array_index(code->parts, CodePart, i);
        part->pieces = piece_number(code, first);
        first += part->piece_count;
    }
    return code;
}

void new_code_free(NewCode *code)
{
    g_array_unref(code->pieces);
    g_array_unref(code->parts);
    g_free(code->first_blocks);
    g_free(code->block_pieces);
    g_free(code->entry_parts);
    g_free(code);
}

const CodePart *new_code_entry_part(const NewCode *code, uint64_t address)
{
    const Body *body = bodies_find(code->bodies, code->program, address);
    if (!body || body->function->code.start != address)
        return NULL;
    return new_code_part(code, code->entry_parts[program_index_of(code->program, body->function)]);
}

uint64_t new_code_address(const NewCode *code, uint64_t address)
{
    const Body *body = bodies_find(code->bodies, code->program, address);
    uint32_t block = body ? body_block_starting(body, address) : NO_BLOCK;
    if (block == NO_BLOCK)
        return address;
    size_t first = code->first_blocks[program_index_of(code->program, body->function)];
    return piece_number(code, code->block_pieces[first + block])->address;
}

GArray *new_code_runs(const NewCode *code)
{
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(OriginRun));
    for (size_t i = 0; i < code->pieces->len; i++) {
        const Piece *piece = piece_number(code, i);
        uint32_t original = piece->origin->address;
        const Piece *before = i > 0 ? piece - 1 : NULL;
        bool goes_on = before && !before->is_added && !piece->is_added &&
                       before->size == before->origin->length &&
                       before->origin + 1 == piece->origin &&
                       before->address + before->size == piece->address;
        if (!goes_on) {
            OriginRun run = {piece->address, .original = original,
                             .is_added_jump = piece->is_added};
            g_array_append_val(runs, run);
        }
        OriginRun *run = &g_array_index(runs, OriginRun, runs->len - 1);
        run->size += piece->size;
        run->last_original = original;
    }
    return runs;
}
