#include "formats/uftrace/usual_calls.h"

/*
 * A call's slot follows from the addresses on its path and not from its caller's node, so that
 * the processor need not wait for one look-up before it starts the next.
 */
static uint32_t path_to(const OpenCall *caller, Record entry)
{
    return (caller->path + entry.fields) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static RecentCall *slot_of(CallTree *tree, uint32_t path)
{
    return &tree->recent[path >> (32 - RECENT_CALL_BITS)];
}

void usual_calls_learn(CallTree *tree, CallStack *stack, Record entry)
{
    OpenCall *call = &stack->calls[stack->depth];
    const CallNode *node = call_tree_node(tree, call->node);
    entry.fields &= ~(uint64_t)HAS_PAYLOAD;
    call->path = path_to(call - 1, entry);
    if (node->is_fork || node->is_folded || !record_address(entry))
        return;
    call->entry = entry.fields;
    *slot_of(tree, call->path) = (RecentCall){entry.fields, call[-1].node, call->node};
}

void usual_calls_forget(CallTree *tree)
{
    memset(tree->recent, 0, sizeof tree->recent);
}

static bool count_exit(CallNode *nodes, OpenCall *call, Record record)
{
    uint64_t total;
    uint64_t self;
    if (G_UNLIKELY(record.fields != call->entry + RECORD_EXIT || !(record.fields & MARK) ||
                   __builtin_sub_overflow(record.time, call->start, &total) ||
                   __builtin_sub_overflow(total, call->children, &self)))
        return false;
    call_node_count(&nodes[call->node], total, self);
    call[-1].children += total;
    return true;
}

/* There is room above `caller`, since the thread has made a call at this depth before. */
static bool open_call(CallTree *tree, OpenCall *caller, Record record)
{
    uint32_t path = path_to(caller, record);
    const RecentCall *recent = slot_of(tree, path);
    if (G_UNLIKELY(recent->entry != record.fields || recent->parent != caller->node))
        return false;
    OpenCall *call = caller + 1;
    call->entry = record.fields;
    call->start = record.time;
    call->children = 0;
    call->path = path;
    call->node = recent->child;
    return true;
}

/* Word by word: GCC would take a copy of the whole through the stack. */
static Record record_at(const uint8_t *bytes)
{
    Record record;
    memcpy(&record.time, bytes, sizeof record.time);
    memcpy(&record.fields, bytes + sizeof record.time, sizeof record.fields);
    return record;
}

void usual_calls_replay(CallTree *tree, CallStack *stack, Cursor *records, uint64_t until)
{
    const uint8_t *start = records->data + records->position;
    const uint8_t *end = start + cursor_left(records) / sizeof(Record) * sizeof(Record);
    CallNode *nodes = call_tree_node(tree, 0);
    OpenCall *top = &stack->calls[stack->depth];
    uint32_t entry_bits = (stack->depth << DEPTH_SHIFT) + MARK + RECORD_ENTRY;
    const uint8_t *next = start;
    for (; next != end; next += sizeof(Record)) {
        Record record = record_at(next);
        if (G_UNLIKELY(record.time > until))
            break;
        if ((uint16_t)record.fields == entry_bits) {
            if (!open_call(tree, top, record))
                break;
            top++;
            entry_bits += 1 << DEPTH_SHIFT;
        } else {
            if (!count_exit(nodes, top, record))
                break;
            top--;
            entry_bits -= 1 << DEPTH_SHIFT;
        }
    }
    if (next != start)
        stack->last_time = record_at(next - sizeof(Record)).time;
    stack->depth = (size_t)(top - stack->calls);
    cursor_skip(records, (size_t)(next - start));
}
