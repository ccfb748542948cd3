#include "optimize/candidate.h"

#include "optimize/training.h"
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

static bool take_given(const Member *member, const char *file, Candidate *candidate, GError **error)
{
    candidate->check_state = CHECK_STATE_GIVEN;
    candidate->path = member_copy_file(member, "candidate", file, error);
    return candidate->path != NULL;
}

static void note_breakage(Candidate *candidate, const char *reason)
{
    candidate->broke = true;
    candidate->result = gate_result(GATE_FAILED, "%s", reason);
}

static bool rewrite(Rewriter *rewriter, const Training *training, Candidate *candidate,
                    GError **error)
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
        candidate->moved = g_strconcat(made.moved_summary ?: "nothing moved", "\n", made.moved, NULL);
    if (done) {
        candidate->path = g_strdup(made.candidate);
        candidate->check_state = made.checked ? CHECK_STATE_CHECKED : CHECK_STATE_UNCHECKED;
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
        if (given ? !take_given(&testbed->members[place], given->files[place], candidate, error)
                  : !rewrite(candidates->rewriters[place], &trainings.of[place], candidate, error))
            return false;
        candidates->files.files[place] = candidate->path;
        if (g_strcmp0(candidate->check_state, CHECK_STATE_CHECKED) == 0)
            candidates->checked |= member_bit(place);
    }
    return true;
}
