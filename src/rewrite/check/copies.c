#include "rewrite/check/copies.h"

#include "rewrite/check/operands.h"
#include "rewrite/check/unwinding.h"
#include "rewrite/elf/probes.h"

static void add_edge_after(Checker *checker, const Decoded *source, uint64_t old, uint64_t new)
{
    size_t count = checker->edges->len;
    checker_add_edge(checker, old, new, source->span.start, CHECK_BRANCH_TARGET);
    bool keeps_stack =
        source->kind == KIND_CONDITIONAL || source->kind == KIND_CALL ||
        source->kind == KIND_INDIRECT_CALL || source->mnemonic == ZYDIS_MNEMONIC_INT3 ||
        source->mnemonic == ZYDIS_MNEMONIC_UD2 || source->mnemonic == ZYDIS_MNEMONIC_HLT;
    if (checker->edges->len > count)
        g_array_index(checker->edges, CheckEdge, count).is_after_source = keeps_stack;
}

static bool match_conditional(Checker *checker, const Decoded *old, const Decoded *new)
{
    if (new->kind != KIND_CONDITIONAL || old->condition / 2 != new->condition / 2)
        return false;
    bool is_inverted = old->condition != new->condition;
    add_edge_after(checker, old, old->target, is_inverted ? new->span.end : new->target);
    add_edge_after(checker, old, old->span.end, is_inverted ? new->target : new->span.end);
    return true;
}

/* `call f` is `call *slot(%rip)` if all that f does is `jmp *slot(%rip)`; and so for a jump. */
static bool match_call_through_slot(const Checker *checker, const Decoded *old, const Decoded *new)
{
    Decoded stub = decode_at(checker->old.image, old->target);
    if (stub.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        stub = decode_at(checker->old.image, stub.span.end);
    const uint8_t opcode[] = {0xff, old->kind == KIND_CALL ? 0x15 : 0x25};
    bool is_plain_jump = stub.kind == KIND_INDIRECT_JUMP && span_size(stub.distance) > 0 &&
                         (stub.bytes[0] == 0xff || stub.bytes[0] == 0xf2) &&
                         stub.bytes[span_size(stub.span) - 5] == 0x25;
    return is_plain_jump && span_size(new->span) == 6 && memcmp(new->bytes, opcode, 2) == 0 &&
           new->target == stub.target;
}

static bool match_call(Checker *checker, const Decoded *old, const Decoded *new)
{
    if (new->kind != KIND_CALL)
        return match_call_through_slot(checker, old, new);
    checker_add_edge(checker, old->target, new->target, old->span.start, CHECK_CALL_TARGET);
    return true;
}

static void check_probe(Checker *checker, const Decoded *old, const Decoded *new)
{
    const Probe *before = probes_find(checker->old.probes, old->span.start);
    const Probe *after = probes_find(checker->new.probes, new->span.start);
    bool is_same = before && after && before->details.size == after->details.size &&
                   memcmp(before->details.data, after->details.data, after->details.size) == 0;
    if ((before || after) && !is_same)
        checker_fault(checker, old->span.start, CHECK_PROBE, "its copy has no such probe");
}

static void note_dispatcher(Checker *checker, uint64_t address)
{
    const FrameRange *frame = frames_find(&checker->old.frames, address);
    if (frame)
        address_set_add(&checker->dispatchers, frame->code.start);
}

static bool match_instruction(Checker *checker, const Decoded *old, const Decoded *new)
{
    switch (old->kind) {
    case KIND_INVALID:
    case KIND_OTHER:
        return false;
    case KIND_CONDITIONAL:
        return match_conditional(checker, old, new);
    case KIND_CALL:
        return match_call(checker, old, new);
    case KIND_JUMP:
        return match_call_through_slot(checker, old, new);
    case KIND_INDIRECT_JUMP:
        note_dispatcher(checker, old->span.start);
        return operands_match(checker, old, new->span.start);
    default:
        return operands_match(checker, old, new->span.start);
    }
}

/* Only a direct branch may change its form. Anything else has the same bytes, or fails. */
static Decoded decode_copy(const Checker *checker, const Decoded *old, uint64_t address)
{
    if (old->is_branch)
        return decode_at(checker->new.image, address);
    return (Decoded){.span = {address, address + span_size(old->span)}, .kind = old->kind};
}

static bool check_pair(Checker *checker, const Decoded *old, const Decoded *new)
{
    uint64_t address = old->span.start;
    checker->report->instructions++;
    if (old->kind == KIND_JUMP && new->kind == KIND_JUMP) {
        checker_add_edge(checker, address, new->span.start, address, CHECK_BRANCH_TARGET);
        return true;
    }
    if (!match_instruction(checker, old, new))
        return checker_fault(checker, address, CHECK_INSTRUCTION, "its copy does something else");
    checker->pairs[new->span.start - checker->new_code.start] = address;
    check_unwinding(checker, old, new);
    if (old->kind == KIND_NOP)
        check_probe(checker, old, new);
    return true;
}

static bool runs_on(const Decoded *decoded)
{
    return decoded->kind == KIND_ORDINARY || decoded->kind == KIND_NOP ||
           decoded->kind == KIND_CALL || decoded->kind == KIND_INDIRECT_CALL;
}

static void check_run(Checker *checker, const OriginRun *run)
{
    for (uint64_t address = run->original; address <= run->last_original;) {
        Decoded old = decode_at(checker->old.image, address);
        Decoded new = decode_copy(checker, &old, run->address + (address - run->original));
        if (!check_pair(checker, &old, &new))
            return;
        bool is_last = old.span.end > run->last_original;
        if (is_last ? address != run->last_original || new.span.end != run->address + run->size
                    : span_size(old.span) != span_size(new.span)) {
            checker_fault(checker, address, CHECK_ORIGIN, "its copy is not where the file says");
            return;
        }
        /* Within a run, what follows is the next pair. */
        if (is_last && runs_on(&old))
            add_edge_after(checker, &old, old.span.end, new.span.end);
        address = old.span.end;
    }
}

void check_copies(Checker *checker, const Origin *origin)
{
    checker->pairs = g_new0(uint32_t, span_size(checker->new_code));
    g_auto(AddressSet) functions = address_set_over(checker->old.image->code);
    for (size_t i = 0; i < origin->runs->len; i++) {
        const OriginRun *run = &g_array_index(origin->runs, OriginRun, i);
        const Unwinding *function = checker_unwinding(checker, &checker->old, run->original);
        if (!function || run->address < checker->new_code.start ||
            run->address + run->size > checker->new_code.end ||
            run->last_original >= run->original + run->size) {
            checker_fault(checker, run->original, CHECK_ORIGIN,
                          "it has no copy where the file says");
            continue;
        }
        checker->report->functions += !address_set_has(&functions, function->fde.code.start);
        address_set_add(&functions, function->fde.code.start);
        /* A jump that was added is checked with each edge that passes it. */
        if (!run->is_added_jump)
            check_run(checker, run);
    }
}
