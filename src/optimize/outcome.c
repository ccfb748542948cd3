#include "optimize/pipeline.h"

#include "store/profiles.h"

#include <math.h>

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_ACCEPTED] = "accepted",     [VERDICT_REJECTED] = "rejected",
        [VERDICT_UNDECIDED] = "undecided",   [VERDICT_UNVERIFIED] = "unverified",
        [VERDICT_INELIGIBLE] = "ineligible",
    };
    return names[verdict];
}

Outcome *outcome_new(const char *path)
{
    Outcome *outcome = g_new0(Outcome, 1);
    outcome->strings = g_string_chunk_new(1024);
    outcome->pairs = g_array_new(FALSE, FALSE, sizeof(TimePair));
    outcome->verdict = VERDICT_UNDECIDED;
    outcome->attempt = (Attempt){
        .uid = geteuid(),
        .path = outcome_keep(outcome, path),
        .speedup = NAN,
        .speedup_low = NAN,
        .speedup_high = NAN,
    };
    return outcome;
}

void outcome_free(Outcome *outcome)
{
    g_clear_pointer(&outcome->training, profile_free);
    g_clear_pointer(&outcome->scratch, scratch_free);
    g_string_chunk_free(outcome->strings);
    g_array_unref(outcome->pairs);
    g_free(outcome);
}

const char *outcome_keep(Outcome *outcome, const char *text)
{
    return text ? g_string_chunk_insert(outcome->strings, text) : NULL;
}

void outcome_decide(Outcome *outcome, Verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    outcome->verdict = verdict;
    outcome->attempt.verdict = verdict_name(verdict);
    outcome->attempt.reason = outcome_keep(outcome, reason);
}

bool outcome_store(Outcome *outcome, Store *store, GError **error)
{
    Attempt *attempt = &outcome->attempt;
    if (outcome->candidate) {
        g_autofree char *hash = store_put_file(store, outcome->candidate, error);
        if (!hash)
            return false;
        if (g_strcmp0(hash, attempt->candidate_hash) != 0)
            return fail(error, ERROR_CORRUPT, "%s changed after it was tested", outcome->candidate);
    }
    if (outcome->training) {
        ProfileOrigin origin = {.kind = PROFILE_TRAINING, .name = attempt->path};
        attempt->profile_id = store_add_profile(store, outcome->training, &origin, NULL, error);
        if (attempt->profile_id < 0)
            return false;
    }
    attempt->id = store_add_attempt(store, attempt, error);
    return attempt->id >= 0;
}
