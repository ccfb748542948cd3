#include "optimize/candidate.h"

#include "optimize/training.h"
#include "rewrite/check/check.h"
#include "store/attempts.h"

Candidates *candidates_new(const Testbed *testbed, GError **error)
{
    const OptimizeOptions *options = testbed->options;
    g_autoptr(Candidates) candidates = g_new0(Candidates, 1);
    for (size_t place = 0; !options->candidates && place < testbed->count; place++) {
        const Member *member = &testbed->members[place];
        candidates->rewriters[place] = rewriter_new(member->name, member->original, member->folder,
                                                    &options->bolt, testbed->monitor, error);
        if (!candidates->rewriters[place])
            return NULL;
    }
    return g_steal_pointer(&candidates);
}

void candidates_free(Candidates *candidates)
{
    for (size_t place = 0; place < MOST_MEMBERS; place++) {
        Candidate *candidate = &candidates->of[place];
        g_clear_pointer(&candidates->rewriters[place], rewriter_free);
        gate_result_clear(&candidate->result);
        g_free(candidate->path);
        g_free(candidate->bolt_version);
        g_free(candidate->bolt_flags);
        g_free(candidate->bolt_log);
        g_free(candidate->dyno_stats);
        g_free(candidate->moved);
    }
    g_clear_pointer(&candidates->recording, profile_free);
    g_free(candidates);
}

bool candidates_will_be_checked(const OptimizeOptions *options)
{
    return !options->candidates && !rewriter_why_unchecked(&options->bolt);
}

static void note_unchecked(Candidate *candidate, const OptimizeOptions *options, const char *why)
{
    candidate->check_state = CHECK_STATE_UNCHECKED;
    candidate->result = gate_result(
        GATE_NOT_RUN, "unchecked, as %s%s", why,
        options->takes_unchecked ? "" : ": it is written or deployed only with --unchecked");
}

/* A file that fails here is never run. */
static bool check_foreign_rewrite(const Testbed *testbed, const Member *member,
                                  Candidate *candidate, GError **error)
{
    g_auto(CheckReport) report = {0};
    g_autoptr(GError) cause = NULL;
    candidate->check_state = CHECK_STATE_UNCHECKED;
    if (check_files(member->original, candidate->path, &report, &cause)) {
        g_autofree char *fault =
            report.faults->len > 0
                ? check_fault_describe(&g_array_index(report.faults, CheckFault, 0))
                : NULL;
        candidate->check_state = fault ? CHECK_STATE_UNCHECKED : CHECK_STATE_CHECKED;
        candidate->result = fault ? gate_result(GATE_FAILED, "it fails the check: %s", fault)
                                  : gate_result(GATE_PASSED, "it passes the check");
    } else if (error_is(cause, ERROR_UNSUPPORTED) && testbed->options->takes_unchecked) {
        note_unchecked(candidate, testbed->options, cause->message);
    } else if (error_is(cause, ERROR_UNSUPPORTED) || error_is(cause, ERROR_CORRUPT)) {
        candidate->result = gate_result(GATE_FAILED, "it cannot be checked: %s", cause->message);
    } else {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    return true;
}

/* As a candidate is after it has been stripped for shipping. */
static bool says_it_is_rewrite_of(const char *path, ElfFile *original)
{
    g_autoptr(ElfFile) file = elf_file_open(path, NULL);
    g_autofree char *origin = file ? builds_origin_of(file) : NULL;
    return origin && elf_file_has_identity(original, origin);
}

static bool take_given(const Testbed *testbed, size_t place, const char *file, Candidate *candidate,
                       GError **error)
{
    const Member *member = &testbed->members[place];
    candidate->check_state = CHECK_STATE_GIVEN;
    candidate->path = member_copy_file(member, "candidate", file, error);
    if (!candidate->path)
        return false;
    bool is_rewrite = testbed->options->candidates_are_rewrites ||
                      says_it_is_rewrite_of(candidate->path, member->elf);
    return !is_rewrite || check_foreign_rewrite(testbed, member, candidate, error);
}

static void note_breakage(Candidate *candidate, const char *reason)
{
    candidate->broke = true;
    candidate->result = gate_result(GATE_FAILED, "%s", reason);
}

static bool rewrite(const OptimizeOptions *options, Rewriter *rewriter, const Training *training,
                    Candidate *candidate, GError **error)
{
    candidate->profile_source = training->source;
    if (!training->profile) {
        note_breakage(candidate, training->obstacle);
        return true;
    }
    g_autoptr(GError) cause = NULL;
    Rewrite made = {0};
    bool done = rewriter_rewrite(rewriter, training->profile, training->optimized, &made, &cause);
    candidate->bolt_version = g_strdup(made.bolt_version);
    candidate->bolt_flags = g_strdup(made.bolt_flags);
    candidate->bolt_log = g_strdup(made.log);
    candidate->dyno_stats = g_strdup(made.dyno_stats);
    if (made.moved)
        candidate->moved =
            g_strconcat(made.moved_summary ?: "nothing moved", "\n", made.moved, NULL);
    if (done) {
        candidate->path = g_strdup(made.candidate);
        candidate->check_state = CHECK_STATE_CHECKED;
        if (made.checked)
            candidate->result = gate_result(GATE_PASSED, "%s", made.moved_summary);
        else
            note_unchecked(candidate, options, made.unchecked_reason);
        return true;
    }
    /* These are about the binary: they are kept as a verdict, with BOLT's log. */
    if (error_is(cause, ERROR_UNSUPPORTED) || error_is(cause, ERROR_LIMIT)) {
        note_breakage(candidate, cause->message);
        return true;
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

bool candidates_get(Candidates *candidates, const Testbed *testbed, Members members,
                    const Variant *given, GError **error)
{
    g_auto(Trainings) trainings = {0};
    if (!given && !trainings_get(testbed, members, candidates->rewriters, &trainings, error))
        return false;
    candidates->recording = g_steal_pointer(&trainings.recording);
    FOR_EACH_MEMBER (place, members) {
        Candidate *candidate = &candidates->of[place];
        if (given ? !take_given(testbed, place, given->files[place], candidate, error)
                  : !rewrite(testbed->options, candidates->rewriters[place], &trainings.of[place],
                             candidate, error))
            return false;
        candidates->files.files[place] = candidate->path;
        if (g_strcmp0(candidate->check_state, CHECK_STATE_CHECKED) == 0)
            candidates->checked |= member_bit(place);
    }
    return true;
}
