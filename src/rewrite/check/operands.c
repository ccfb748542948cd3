#include "rewrite/check/operands.h"

/* A function may add distances to its own address, or to that of a label, so those stay. */
static void note_taken_address(Checker *checker, const Decoded *taker, uint64_t old, uint64_t new)
{
    const FrameRange *owner = frames_find(&checker->old.frames, old);
    if (!owner || owner->code.start != old || span_holds(owner->code, taker->span.start))
        checker_note_address(checker, old, old);
    checker_note_address(checker, old, new);
}

/* Compares one field, and then gives `bytes` the old value there. */
static bool match_distance(Checker *checker, const Decoded *old, uint64_t address, uint8_t *bytes)
{
    size_t offset = old->distance.start - old->span.start;
    int32_t distance;
    memcpy(&distance, bytes + offset, sizeof distance);
    memcpy(bytes + offset, old->bytes + offset, sizeof distance);
    uint64_t target = address + span_size(old->span) + distance;
    if (old->mnemonic != ZYDIS_MNEMONIC_LEA || !span_holds(checker->old.image->code, old->target))
        return target == old->target;
    note_taken_address(checker, old, old->target, target);
    return true;
}

static void match_constant(Checker *checker, const Decoded *old, Span field, uint8_t *bytes)
{
    if (span_size(field) == 0 || !address_set_has(&checker->absolute_fields, field.start))
        return;
    size_t offset = field.start - old->span.start;
    uint32_t before;
    uint32_t after;
    memcpy(&before, old->bytes + offset, sizeof before);
    memcpy(&after, bytes + offset, sizeof after);
    if (!span_holds(checker->old.image->code, before))
        return;
    note_taken_address(checker, old, before, after);
    memcpy(bytes + offset, &before, sizeof before);
}

bool operands_match(Checker *checker, const Decoded *old, uint64_t address)
{
    size_t length = span_size(old->span);
    const uint8_t *new = image_bytes(checker->new.image, address, length);
    if (!new)
        return false;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    memcpy(bytes, new, length);
    if (span_size(old->distance) > 0 && !match_distance(checker, old, address, bytes))
        return false;
    match_constant(checker, old, old->constants[0], bytes);
    match_constant(checker, old, old->constants[1], bytes);
    return memcmp(bytes, old->bytes, length) == 0;
}
