#include "rewrite/instrument.h"

#include "base/file.h"
#include "rewrite/candidate.h"
#include "rewrite/code/tables.h"
#include "rewrite/output/counter_code.h"
#include "rewrite/output/link.h"

#include <fcntl.h>
#include <sys/stat.h>

typedef struct {
    uint64_t runs;
    uint64_t passes; /* of its conditional branch */
} BlockCounters;

GBytes *instrument_make(const Program *program, GPtrArray *bodies, const char *counters_path,
                        const Monitor *monitor, GError **error)
{
    if (bodies_count(bodies) == 0) {
        set_error(error, ERROR_UNSUPPORTED, "it has no function that can move");
        return NULL;
    }
    /* The check does not know counters, so it sees the same copies without them. */
    g_autoptr(GArray) layout = layout_unchanged(bodies);
    g_auto(CheckReport) report = {0};
    GBytes *checked = candidate_make(program, bodies, layout, NULL, &report, monitor, error);
    if (!checked)
        return NULL;
    g_bytes_unref(checked);

    /* A server may have changed its user. The room is taken now: a full disk would be a SIGBUS. */
    AUTO_FD int fd = open(counters_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fchmod(fd, 0666) < 0 ||
        (errno = posix_fallocate(fd, 0, (off_t)link_counters_size(bodies))) != 0) {
        set_error_from_errno(error, "cannot make %s", counters_path);
        return NULL;
    }
    return link_file(&(LinkInput){program, bodies, layout, .counters_path = counters_path}, error);
}

/* Adds the block's range, its calls and its direct branches, and counts what they lead to. */
static void add_block(const Body *body, const Block *block, BlockCounters counters,
                      uint64_t *arrivals, CodeProfile *profile)
{
    const Instruction *last = block_last(body, block);
    code_profile_add(profile->ranges, block_first(body, block)->address, last->address,
                     counters.runs);
    for (uint32_t i = block->first; i <= block->last; i++) {
        const Instruction *call = body_instruction(body, i);
        if (call->flow == FLOW_CALL)
            code_profile_add(profile->branches, call->address, call->target, counters.runs);
    }
    uint64_t passed = instruction_may_run_on(last) ? counters.runs : 0;
    if (last->flow == FLOW_CONDITIONAL)
        passed = MIN(counters.passes, counters.runs);
    if (last->flow == FLOW_CONDITIONAL || last->flow == FLOW_JUMP)
        code_profile_add(profile->branches, last->address, last->target, counters.runs - passed);
    if (block->taken != NO_BLOCK)
        arrivals[block->taken] += counters.runs - passed;
    if (block->next != NO_BLOCK) {
        code_profile_add(profile->branches, last->address, instruction_end(last), passed);
        arrivals[block->next] += passed;
    }
}

static bool is_used_dispatch(const Body *body, const BlockCounters *counters, size_t block)
{
    return counters[block].runs > 0 &&
           block_last(body, body_block(body, block))->flow == FLOW_INDIRECT_JUMP;
}

/* Runs that no direct branch explains came through a table: by the nearest jump before, at a guess.
 */
static void add_dispatches(const Body *body, const BlockCounters *counters,
                           const uint64_t *arrivals, CodeProfile *profile)
{
    g_auto(AddressSet) targets = address_set_over((Span){0, body->blocks->len});
    for (size_t i = 0; i < body->slots->len; i++)
        address_set_add(&targets,
                        body_block_starting(body, g_array_index(body->slots, TableSlot, i).target));
    size_t dispatch = 0;
    while (dispatch < body->blocks->len && !is_used_dispatch(body, counters, dispatch))
        dispatch++;
    for (size_t i = 0; dispatch < body->blocks->len && i < body->blocks->len; i++) {
        if (address_set_has(&targets, i) && counters[i].runs > arrivals[i])
            code_profile_add(
                profile->branches, block_last(body, body_block(body, dispatch))->address,
                block_first(body, body_block(body, i))->address, counters[i].runs - arrivals[i]);
        if (is_used_dispatch(body, counters, i))
            dispatch = i;
    }
}

static void add_function(const Body *body, Cursor *file, CodeProfile *profile)
{
    g_autofree BlockCounters *counters = g_new(BlockCounters, body->blocks->len);
    g_autofree uint64_t *arrivals = g_new0(uint64_t, body->blocks->len);
    cursor_copy(file, counters, body->blocks->len * sizeof *counters);
    for (size_t i = 0; i < body->blocks->len; i++) {
        if (counters[i].runs > 0)
            add_block(body, body_block(body, i), counters[i], arrivals, profile);
    }
    add_dispatches(body, counters, arrivals, profile);
}

CodeProfile *instrument_read(const GPtrArray *bodies, const char *counters_path, GError **error)
{
    AUTO_FD int fd = open(counters_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0) {
        set_error_from_errno(error, "cannot read %s", counters_path);
        return NULL;
    }
    g_autoptr(GBytes) content =
        file_read_fd(fd, counters_path, link_counters_size(bodies) + 1, error);
    if (!content)
        return NULL;
    Cursor file = cursor_over(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    cursor_skip(&file, COUNTERS_OFFSET);
    CodeProfile *profile = code_profile_new();
    for (size_t i = 0; i < bodies->len; i++) {
        if (bodies->pdata[i])
            add_function(bodies->pdata[i], &file, profile);
    }
    return profile;
}
