#include "formats/uftrace/thread.h"

#include "formats/uftrace/estimated_return.h"
#include "formats/uftrace/usual_calls.h"

#include <inttypes.h>

enum { MOST_FILES_READ_AHEAD = 8 };

struct TracedThread {
    Replay *replay;
    CallTree *tree;
    const TracedProcess *process;
    uint32_t tid;
    char name[THREAD_NAME_BYTES];
    Stream stream;
    AddressView view;
    NodeId root; /* ID_NONE before the first call */

    CallStack stack;
    SegmentTrail trail;
    bool has_lost_records;
    uint64_t logged_until;

    uint64_t pause_address; /* ADDRESS_SLEEP or ADDRESS_PREEMPTED while off the CPU */
    uint64_t pause_start;
    DelayedReturn delayed;
    NodeId last_fork;     /* its latest call of fork() */
    NodeId parents_fork;  /* in a forked child: the parent's `last_fork` */
    NodeId parents_place; /* and the parent's innermost call, if it has just one thread */
};

TracedThread *traced_thread_open(Replay *replay, uint32_t tid, GError **error)
{
    TracedThread *thread = g_new0(TracedThread, 1);
    thread->replay = replay;
    thread->tree = replay->tree;
    thread->process = tasks_process_of(replay->tree->tasks, tid);
    thread->tid = tid;
    thread->root = thread->last_fork = thread->parents_fork = thread->parents_place = ID_NONE;
    g_autofree char *name = g_strdup_printf("%u.dat", tid);
    if (!stream_open(&thread->stream, replay->tree->tasks->directory, name, error))
        g_clear_pointer(&thread, traced_thread_free);
    else if (replay->files_read_ahead < MOST_FILES_READ_AHEAD)
        replay->files_read_ahead += stream_read_ahead(&thread->stream);
    return thread;
}

void traced_thread_free(TracedThread *thread)
{
    stream_clear(&thread->stream);
    g_free(thread->stack.calls);
    g_free(thread);
}

uint64_t traced_thread_start(TracedThread *thread)
{
    Record first = {UINT64_MAX};
    if (stream_want(&thread->stream, sizeof first, NULL) &&
        cursor_left(&thread->stream.window) >= sizeof first) {
        Cursor ahead = thread->stream.window;
        cursor_copy(&ahead, &first, sizeof first);
    }
    return first.time ?: UINT64_MAX;
}

static void log_time(TracedThread *thread, NodeId node, uint64_t until)
{
    uint64_t from = thread->logged_until;
    if (!thread->tree->times || until <= from)
        return;
    if (from && node != ID_NONE)
        time_log_add(thread->tree->times, node, from, until, until - from);
    thread->logged_until = until;
}

static void log_own_time(TracedThread *thread, uint64_t until)
{
    const CallStack *stack = &thread->stack;
    log_time(thread, stack->depth ? stack->calls[stack->depth].node : ID_NONE, until);
}

static size_t record_depth(Record record)
{
    return record.fields >> DEPTH_SHIFT & DEPTH_MASK;
}

static uint64_t difference(uint64_t larger, uint64_t smaller)
{
    return larger > smaller ? larger - smaller : 0;
}

static bool fail_too_many(GError **error)
{
    return fail(error, ERROR_LIMIT,
                "the trace has over 4 million functions, or 8 million over all its threads");
}

static bool has_open_call(const TracedThread *thread, uint64_t address)
{
    for (size_t level = 1; level <= thread->stack.depth; level++) {
        if (open_call_address(&thread->stack.calls[level]) == address)
            return true;
    }
    return false;
}

/* Counts a call that the innermost open call made. */
static void count_call(TracedThread *thread, const OpenCall *call, uint64_t end)
{
    CallNode *node = call_tree_node(thread->tree, call->node);
    uint64_t total = difference(end, call->start);
    bool is_counted_by_caller = node->is_folded && has_open_call(thread, node->address);
    call_node_count(node, is_counted_by_caller ? 0 : total, difference(total, call->children));
    thread->stack.calls[thread->stack.depth].children += total;
}

static void reserve_depth(TracedThread *thread, size_t depth)
{
    if (depth < thread->stack.capacity)
        return;
    thread->stack.capacity = 2 * depth + 2;
    thread->stack.calls = g_renew(OpenCall, thread->stack.calls, thread->stack.capacity);
}

/* Opens calls whose entries were not seen, up to `depth`. */
static void assume_calls(TracedThread *thread, size_t depth, uint64_t time)
{
    reserve_depth(thread, depth + 1);
    for (; thread->stack.depth < depth; thread->stack.depth++) {
        OpenCall *caller = &thread->stack.calls[thread->stack.depth];
        caller[1] = (OpenCall){.start = time, .node = caller->node};
    }
}

static bool enter(TracedThread *thread, Record record)
{
    size_t depth = record_depth(record);
    assume_calls(thread, depth, record.time);
    OpenCall *caller = &thread->stack.calls[depth];
    uint64_t address = record_address(record);
    NodeId node = call_tree_child(thread->tree, caller->node, &thread->view, address);
    caller[1] = (OpenCall){.entry = address << ADDRESS_SHIFT, .start = record.time, .node = node};
    /* Deeper calls were left by exec or longjmp, and do not count. */
    thread->stack.depth = depth + 1;
    if (node != ID_NONE)
        usual_calls_learn(thread->tree, &thread->stack, record);
    return node != ID_NONE;
}

/* An exit that is not the open call's: the second return of setjmp, or one without an entry. */
static bool rename_call(TracedThread *thread, OpenCall *call, Record record)
{
    if (thread->has_lost_records && open_call_address(call))
        *call = (OpenCall){.start = record.time};
    call->node =
        call_tree_child(thread->tree, call[-1].node, &thread->view, record_address(record));
    return call->node != ID_NONE;
}

static bool leave(TracedThread *thread, Record record)
{
    size_t depth = record_depth(record);
    assume_calls(thread, depth + 1, record.time);
    OpenCall *call = &thread->stack.calls[depth + 1];
    if ((open_call_address(call) != record_address(record) || !open_call_address(call)) &&
        !rename_call(thread, call, record))
        return false;
    thread->stack.depth = depth;
    count_call(thread, call, record.time);
    if (call_tree_node(thread->tree, call->node)->is_fork)
        thread->last_fork = call->node;
    return true;
}

/* NULL for the thread's root. */
static const char *name_at_level(const TracedThread *thread, size_t level)
{
    uint32_t function = call_tree_node(thread->tree, thread->stack.calls[level].node)->function;
    return function == ID_NONE ? NULL : call_tree_function_at(thread->tree, function)->name;
}

static bool replay_call(TracedThread *thread, Record record)
{
    bool is_return = (record.fields & TYPE_MASK) == RECORD_EXIT;
    thread->stack.last_time = record.time;
    log_own_time(thread, record.time);
    if (!(is_return ? leave(thread, record) : enter(thread, record)))
        return false;
    if (segment_log_is_open(thread->replay->segments)) {
        size_t level = record_depth(record) + 1;
        CallEvent event = {name_at_level(thread, level), is_return};
        const char *innermost = is_return ? event.function : name_at_level(thread, level - 1);
        segment_log_add(thread->replay->segments, &thread->trail, innermost, event, record.time);
    }
    return true;
}

static void label_root(const TracedThread *thread)
{
    const UftraceSession *session = thread->view.session;
    g_autofree char *program = session ? g_path_get_basename(session->program) : NULL;
    Labels labels = {thread->process->pid, thread->tid, *thread->name ? thread->name : program};
    call_tree_label_root(thread->tree, thread->root, &labels);
}

/* The parent's call that a forked child is in at its first record, or ID_NONE. */
static NodeId find_inherited_call(const TracedThread *thread, Record first)
{
    const CallTree *tree = thread->tree;
    NodeId id = thread->parents_place;
    if (thread->parents_fork != ID_NONE &&
        call_tree_node(tree, thread->parents_fork)->address == record_address(first))
        id = thread->parents_fork;
    if (id == ID_NONE || call_tree_node(tree, id)->is_folded ||
        call_tree_node(tree, id)->depth < record_depth(first))
        return ID_NONE;
    while (call_tree_node(tree, id)->depth > record_depth(first))
        id = call_tree_node(tree, id)->parent;
    return id;
}

static bool open_inherited_calls(TracedThread *thread, Record first)
{
    NodeId id = find_inherited_call(thread, first);
    if (id == ID_NONE)
        return true;
    uint64_t addresses[DEPTH_MASK + 1] = {0};
    assume_calls(thread, record_depth(first), first.time);
    for (size_t level = thread->stack.depth; level > 0; level--) {
        addresses[level] = call_tree_node(thread->tree, id)->address;
        id = call_tree_node(thread->tree, id)->parent;
    }
    for (size_t level = 1; level <= thread->stack.depth; level++) {
        OpenCall *call = &thread->stack.calls[level];
        call->node = call_tree_child(thread->tree, call[-1].node, &thread->view, addresses[level]);
        if (call->node == ID_NONE)
            return false;
    }
    return true;
}

/* At the first call, and after an exec or a dlopen(). */
static bool update_view(TracedThread *thread, Record record)
{
    AddressView view = tasks_view(thread->tree->tasks, thread->process, record.time);
    bool is_first = thread->root == ID_NONE;
    bool is_new_program = is_first || view.session != thread->view.session;
    thread->view = view;
    if (!is_new_program) {
        usual_calls_forget(thread->tree);
        return true;
    }
    thread->root = call_tree_add_root(thread->tree);
    label_root(thread);
    reserve_depth(thread, 1);
    thread->stack.calls[0] = (OpenCall){.node = thread->root};
    thread->stack.depth = 0;
    thread->replay->first_time = MIN(thread->replay->first_time, record.time);
    return !is_first || open_inherited_calls(thread, record);
}

static bool skip_values(TracedThread *thread, Record record, bool *is_whole, GError **error)
{
    uint32_t index = call_tree_function(thread->tree, &thread->view, record_address(record));
    if (index == ID_NONE)
        return fail_too_many(error);
    TracedFunction *function = call_tree_function_at(thread->tree, index);
    bool is_exit = (record.fields & TYPE_MASK) == RECORD_EXIT;
    GArray **layout = &function->layouts[is_exit];
    if (!*layout)
        *layout = payload_layout(thread->replay->rules, function->place, function->name, is_exit);
    if ((*layout)->len == 0)
        return fail(error, ERROR_CORRUPT,
                    "%s has values of %s at byte %" PRIu64 ", and neither info nor a .dbg file "
                    "gives their layout; record again without -a, -A and -R",
                    thread->stream.name, function->name, stream_position(&thread->stream));
    return payload_skip(*layout, &thread->stream, is_whole, error);
}

/* Any record, after the stream has moved past it. */
static bool replay_record(TracedThread *thread, Record record, GError **error)
{
    unsigned type = record.fields & TYPE_MASK;
    bool has_payload = record.fields & HAS_PAYLOAD;
    bool is_whole = true;
    if (type == RECORD_LOST) {
        thread->replay->lost = saturating_add(thread->replay->lost, MAX(record_address(record), 1));
        thread->has_lost_records = true;
    } else if (type == RECORD_ENTRY || type == RECORD_EXIT) {
        bool is_stale = thread->root == ID_NONE || record.time > thread->view.until;
        if ((is_stale && !update_view(thread, record)) || !replay_call(thread, record))
            return fail_too_many(error);
        if (has_payload && !skip_values(thread, record, &is_whole, error))
            return false;
    } else {
        thread->stack.last_time = record.time;
        if (has_payload && !payload_skip_event(&thread->stream, &is_whole, error))
            return false;
    }
    thread->replay->cut_files += !is_whole;
    return true;
}

bool traced_thread_advance(TracedThread *thread, uint64_t time, GError **error)
{
    Stream *stream = &thread->stream;
    for (;;) {
        if (thread->root != ID_NONE && !thread->delayed.next_entry && !thread->tree->times &&
            !segment_log_is_open(thread->replay->segments))
            usual_calls_replay(thread->tree, &thread->stack, &stream->window,
                               MIN(time, thread->view.until));
        if (!stream_want(stream, sizeof(Record), error))
            return false;
        Cursor ahead = stream->window;
        Record record;
        cursor_copy(&ahead, &record, sizeof record);
        if (ahead.failed) {
            uint64_t left = stream->size - stream_position(stream);
            thread->replay->cut_files += left > 0;
            return stream_skip(stream, left);
        }
        if ((record.fields & MARK_MASK) != MARK)
            return fail(error, ERROR_CORRUPT, "%s has no valid record at byte %" PRIu64,
                        stream->name, stream_position(stream));
        if (!delayed_return_date(&thread->delayed, &record) || record.time > time)
            return true;
        stream->window = ahead;
        if (!replay_record(thread, record, error))
            return false;
    }
}

/* The stream's window holds the next record, if there is one. */
static void delay_return(TracedThread *thread)
{
    Cursor ahead = thread->stream.window;
    Record next;
    cursor_copy(&ahead, &next, sizeof next);
    if (thread->replay->has_estimated_returns && thread->stack.depth > 0 && !ahead.failed)
        delayed_return_pause(&thread->delayed, thread->stack.calls[thread->stack.depth].start,
                             next);
}

/* Time off the CPU is a call that the innermost function made. */
static bool end_pause(TracedThread *thread, uint64_t time)
{
    uint64_t address = thread->pause_address;
    thread->pause_address = 0;
    if (!address || thread->stack.depth == 0)
        return true;
    thread->trail.paused += difference(time, thread->pause_start);
    NodeId caller = thread->stack.calls[thread->stack.depth].node;
    uint32_t function = call_tree_node(thread->tree, caller)->function;
    if (address == ADDRESS_SLEEP && function != ID_NONE)
        call_tree_function_at(thread->tree, function)->waiting +=
            difference(time, thread->pause_start);
    OpenCall pause = {
        .start = thread->pause_start,
        .node = call_tree_child(thread->tree, caller, &thread->view, address),
    };
    log_time(thread, pause.node, time);
    if (pause.node != ID_NONE)
        count_call(thread, &pause, time);
    return pause.node != ID_NONE;
}

static void close_calls(TracedThread *thread)
{
    log_own_time(thread, thread->stack.last_time);
    if (thread->root != ID_NONE)
        thread->replay->last_time = MAX(thread->replay->last_time, thread->stack.last_time);
    while (thread->stack.depth > 0) {
        const OpenCall *call = &thread->stack.calls[thread->stack.depth--];
        if (open_call_address(call))
            count_call(thread, call, thread->stack.last_time);
    }
}

bool traced_thread_apply(TracedThread *thread, const ScheduleEvent *event, GError **error)
{
    if (!traced_thread_advance(thread, event->time, error))
        return false;
    if (thread->stack.depth > 0)
        thread->stack.last_time = event->time;
    switch (event->kind) {
    case SCHEDULE_SLEEP:
    case SCHEDULE_PREEMPT:
        thread->pause_address = event->kind == SCHEDULE_SLEEP ? ADDRESS_SLEEP : ADDRESS_PREEMPTED;
        thread->pause_start = event->time;
        log_own_time(thread, event->time);
        delay_return(thread);
        return true;
    case SCHEDULE_RESUME:
        delayed_return_resume(&thread->delayed, event->time);
        return end_pause(thread, event->time) || fail_too_many(error);
    case SCHEDULE_NAME:
        memcpy(thread->name, event->name, sizeof thread->name);
        if (thread->root != ID_NONE && !event->is_exec)
            label_root(thread);
        return true;
    default:
        close_calls(thread);
        return true;
    }
}

void traced_thread_inherit(TracedThread *child, const TracedThread *parent)
{
    if (parent->root == ID_NONE)
        return;
    NodeId innermost = parent->stack.calls[parent->stack.depth].node;
    bool is_in_fork = call_tree_node(parent->tree, innermost)->is_fork;
    child->parents_fork = is_in_fork ? innermost : parent->last_fork;
    child->parents_place = parent->process->thread_count <= 1 ? innermost : ID_NONE;
}

bool traced_thread_finish(TracedThread *thread, GError **error)
{
    thread->delayed.is_off_cpu = false;
    if (!traced_thread_advance(thread, UINT64_MAX, error))
        return false;
    close_calls(thread);
    return true;
}
