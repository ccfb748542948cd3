#include "rewrite/check/edges.h"

#include "rewrite/check/unwinding.h"
#include "rewrite/elf/probes.h"

/* More jumps in a row than this are taken for a loop. */
enum { MOST_JUMPS = 64, MOST_NOPS = 1 << 16 };

/* The way from one end of an edge to the first instruction that does something. */
typedef struct {
    uint64_t end;
    uint64_t
        stops[MOST_JUMPS + 1]; /* where the rules are looked up: each jump, and where it lands */
    size_t stop_count;
    bool is_loop;
    bool meets_lost_bytes;
} Way;

static uint64_t pair_of(const Checker *checker, uint64_t address)
{
    return span_holds(checker->new_code, address)
               ? checker->pairs[address - checker->new_code.start]
               : 0;
}

static bool is_executable(const ElfImage *image, Span bytes)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && span_holds(segment_span(segment), bytes.start))
            return segment->p_flags & PF_X;
    }
    return false;
}

static bool is_passed(const CheckedFile *file, const Decoded *decoded)
{
    bool is_nop = decoded->kind == KIND_NOP && !probes_find(file->probes, decoded->span.start);
    return (is_nop || decoded->kind == KIND_JUMP) && is_executable(file->image, decoded->span);
}

static void follow_new(const Checker *checker, uint64_t address, Way *way)
{
    for (size_t steps = 0; steps < MOST_NOPS && !pair_of(checker, address); steps++) {
        way->meets_lost_bytes |= address_set_has(&checker->lost, address);
        Decoded decoded = decode_at(checker->new.image, address);
        if (!is_passed(&checker->new, &decoded))
            break;
        bool is_new = span_holds(checker->new_code, address);
        way->is_loop = way->stop_count == MOST_JUMPS;
        if (way->is_loop)
            break;
        if (is_new || decoded.kind == KIND_JUMP)
            way->stops[way->stop_count++] = address;
        address = decoded.kind == KIND_JUMP ? decoded.target : decoded.span.end;
    }
    way->end = address;
}

/* Stops early at `goal`: a jump that goes through the GOT in the copy is an instruction. */
static void follow_old(const Checker *checker, uint64_t address, uint64_t goal, Way *way)
{
    way->stops[way->stop_count++] = address;
    for (size_t steps = 0; steps < MOST_NOPS && address != goal; steps++) {
        Decoded decoded = decode_at(checker->old.image, address);
        if (!is_passed(&checker->old, &decoded))
            break;
        address = decoded.kind == KIND_JUMP ? decoded.target : decoded.span.end;
        way->is_loop = way->stop_count > MOST_JUMPS;
        if (way->is_loop)
            break;
        if (decoded.kind == KIND_JUMP)
            way->stops[way->stop_count++] = decoded.span.start;
    }
    way->end = address;
}

/* Nothing on the way changes a register, so any of the old way's rules is right for a new jump. */
static bool has_old_rules(Checker *checker, const CheckEdge *edge, const Way *old, uint64_t jump)
{
    const UnwindRow *row = unwinding_row(checker, &checker->new, jump);
    if (!row)
        return false;
    if (edge->is_after_source && row == unwinding_row(checker, &checker->old, edge->source))
        return true;
    for (size_t i = 0; i < old->stop_count; i++) {
        if (row == unwinding_row(checker, &checker->old, old->stops[i]))
            return true;
    }
    return row == unwinding_row(checker, &checker->old, old->end);
}

static void check_edge(Checker *checker, const CheckEdge *edge)
{
    if (edge->old != 0 && pair_of(checker, edge->new) == edge->old)
        return;
    Way new = {0};
    follow_new(checker, edge->new, &new);
    uint64_t goal = span_holds(checker->new_code, new.end) ? pair_of(checker, new.end) : new.end;
    bool is_pair = span_holds(checker->new_code, new.end) && goal != 0;
    bool is_old_code = new.end < checker->old.image->loaded.end;
    Way old = {0};
    follow_old(checker, edge->old, is_pair ? goal : ADDRESS_LIMIT, &old);

    bool ends_alike =
        new.is_loop ? old.is_loop : !old.is_loop && (is_pair || is_old_code) && old.end == goal;
    if (!ends_alike || new.meets_lost_bytes) {
        checker_fault(checker, edge->source, edge->rule, "it leads to other code than it did");
        return;
    }
    for (size_t i = 0; i < new.stop_count; i++) {
        if (span_holds(checker->new_code, new.stops[i]) &&
            !has_old_rules(checker, edge, &old, new.stops[i]))
            checker_fault(checker, edge->source, CHECK_UNWIND_RULES,
                          "at a jump that follows, the caller would be found differently");
    }
}

void check_edges(Checker *checker)
{
    for (size_t i = 0; i < checker->edges->len; i++)
        check_edge(checker, &g_array_index(checker->edges, CheckEdge, i));
}
