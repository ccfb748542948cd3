#include "optimize/pipeline.h"

#include "optimize/candidate.h"
#include "optimize/judge_correct.h"
#include "optimize/judge_speed.h"
#include "store/profiles.h"

#include <math.h>

/* What the results point into. */
struct OptimizationState {
    Testbed *testbed;
    Candidates *candidates;
    Findings findings;
    GStringChunk *strings;
};

void optimization_free(Optimization *optimization)
{
    OptimizationState *state = optimization->state;
    findings_clear(&state->findings);
    g_clear_pointer(&state->candidates, candidates_free);
    g_clear_pointer(&state->testbed, testbed_free);
    g_string_chunk_free(state->strings);
    g_free(state);
    g_free(optimization->results);
    g_free(optimization);
}

/* A ready candidate may have been made in any way, and needs only something to stand in for. */
bool optimize_takes(const OptimizeOptions *options, const Target *target)
{
    return options->candidates ? target->eligibility != INELIGIBLE_NOT_A_PROGRAM
                               : target->eligibility == ELIGIBLE;
}

static bool pass_gates(const Testbed *testbed, const Candidates *candidates, Baselines *baselines,
                       Findings *findings, GError **error)
{
    Members entered = findings->open;
    OutputComparison output = OUTPUT_NOT_COMPARED;
    if (!judge_correctness(testbed, &candidates->files, candidates->checked, baselines, findings,
                           &output, error))
        return false;
    if (findings->open && baselines->benchmark &&
        !judge_speed(testbed, baselines->benchmark, output, &candidates->files, candidates->checked,
                     findings, error))
        return false;
    /* The two of a duet write over each other. */
    bool output_is_in_doubt = findings->open != entered || testbed->options->duet;
    return !output_is_in_doubt || leave_original_output(testbed, baselines, error);
}

static bool run_steps(const Testbed *testbed, const Variant *given, Candidates *candidates,
                      Findings *findings, GError **error)
{
    findings->open = members_all(testbed->count);
    g_auto(Baselines) baselines = {0};
    if (!judge_originals(testbed, candidates_will_be_checked(testbed->options), &baselines,
                         findings, error))
        return false;
    if (findings->open && !candidates_get(candidates, testbed, findings->open, given, error))
        return false;
    FOR_EACH_MEMBER (place, findings->open)
        findings_apply(findings, member_bit(place), GATE_REWRITE, &candidates->of[place].result);
    return !findings->open || pass_gates(testbed, candidates, &baselines, findings, error);
}

static const char *keep(OptimizationState *state, const char *text)
{
    return text ? g_string_chunk_insert(state->strings, text) : NULL;
}

static bool describe_file(OptimizationState *state, const char *path, const char **hash,
                          const char **build_id, GError **error)
{
    g_autofree char *digest = file_hash(path, error);
    g_autoptr(ElfFile) file = digest ? elf_file_open(path, error) : NULL;
    if (!file)
        return false;
    *hash = keep(state, digest);
    *build_id = keep(state, elf_file_identity(file));
    return true;
}

static void describe_evidence(Attempt *attempt, const Candidate *candidate, const Finding *finding,
                              bool duet)
{
    attempt->profile_source = candidate->profile_source;
    attempt->check_state = candidate->check_state;
    attempt->bolt_version = candidate->bolt_version;
    attempt->bolt_flags = candidate->bolt_flags;
    attempt->bolt_log = candidate->bolt_log;
    attempt->dyno_stats = candidate->dyno_stats;
    attempt->moved = candidate->moved;
    attempt->test_output = finding->test_output;
    const Measured *measured = &finding->measured;
    if (!measured->pairs)
        return;
    attempt->speedup = measured->speedup.estimate;
    attempt->speedup_low = measured->speedup.low;
    attempt->speedup_high = measured->speedup.high;
    attempt->timing = duet ? "duet" : "paired";
    attempt->pairs = (const TimePair *)measured->pairs->data;
    attempt->pair_count = measured->pairs->len;
    attempt->figures = measured->figures;
}

static bool conclude(OptimizationState *state, size_t place, BinaryResult *result, GError **error)
{
    const Candidate *candidate = &state->candidates->of[place];
    const Finding *finding = &state->findings.of[place];
    Attempt *attempt = &result->attempt;
    g_autofree char *reason = NULL;
    result->verdict = verdict_of(finding->gates, &reason);
    result->broke = candidate->broke;
    result->candidate = candidate->path;
    if (candidate->path && candidate->profile_source)
        result->original = state->testbed->members[place].original;
    attempt->verdict = verdict_name(result->verdict);
    attempt->reason = keep(state, reason);
    describe_evidence(attempt, candidate, finding, state->testbed->options->duet);
    return describe_file(state, state->testbed->members[place].original, &attempt->original_hash,
                         &attempt->original_build_id, error) &&
           (!candidate->path || describe_file(state, candidate->path, &attempt->candidate_hash,
                                              &attempt->candidate_build_id, error));
}

static void mark_accepted_set(Optimization *optimization)
{
    size_t accepted = 0;
    for (size_t i = 0; i < optimization->count; i++)
        accepted += optimization->results[i].verdict == VERDICT_ACCEPTED;
    g_autofree char *key = g_uuid_string_random();
    for (size_t i = 0; accepted > 1 && i < optimization->count; i++) {
        if (optimization->results[i].verdict == VERDICT_ACCEPTED)
            optimization->results[i].attempt.set_key = keep(optimization->state, key);
    }
}

/* Every result starts as ineligible. */
static Optimization *optimization_new(const Target *const *targets, size_t count)
{
    Optimization *optimization = g_new(Optimization, 1);
    *optimization =
        (Optimization){g_new0(BinaryResult, count), count, g_new0(OptimizationState, 1)};
    optimization->state->strings = g_string_chunk_new(1024);
    for (size_t i = 0; i < count; i++) {
        optimization->results[i].verdict = VERDICT_INELIGIBLE;
        optimization->results[i].attempt = (Attempt){
            .uid = geteuid(),
            .path = keep(optimization->state, targets[i]->path),
            .verdict = verdict_name(VERDICT_INELIGIBLE),
            .reason = eligibility_reason(targets[i]->eligibility),
            .speedup = NAN,
            .speedup_low = NAN,
            .speedup_high = NAN,
        };
    }
    return optimization;
}

/* The targets that become members, in their places. */
typedef struct {
    const Target *targets[MOST_MEMBERS];
    BinaryResult *results[MOST_MEMBERS];
    Variant given;
    size_t count;
} Entrants;

static bool enter(const OptimizeOptions *options, const Target *const *targets,
                  Optimization *optimization, Entrants *entrants, GError **error)
{
    for (size_t i = 0; i < optimization->count; i++) {
        if (!optimize_takes(options, targets[i]))
            continue;
        if (entrants->count == MOST_MEMBERS)
            return fail(error, ERROR_LIMIT, "a set can have at most %d files", MOST_MEMBERS);
        size_t place = entrants->count++;
        entrants->targets[place] = targets[i];
        entrants->results[place] = &optimization->results[i];
        entrants->given.files[place] = options->candidates ? options->candidates[i] : NULL;
    }
    return true;
}

Optimization *optimize(const OptimizeOptions *options, const Target *const *targets, size_t count,
                       GError **error)
{
    g_autoptr(Optimization) optimization = optimization_new(targets, count);
    Entrants entrants = {0};
    if (!enter(options, targets, optimization, &entrants, error))
        return NULL;
    if (entrants.count == 0)
        return g_steal_pointer(&optimization);

    OptimizationState *state = optimization->state;
    const Variant *given = options->candidates ? &entrants.given : NULL;
    if (!(state->testbed = testbed_new(options, entrants.targets, entrants.count, error)) ||
        !(state->candidates = candidates_new(state->testbed, error)) ||
        !run_steps(state->testbed, given, state->candidates, &state->findings, error))
        return NULL;
    for (size_t place = 0; place < entrants.count; place++) {
        if (!conclude(state, place, entrants.results[place], error))
            return NULL;
    }
    mark_accepted_set(optimization);
    return g_steal_pointer(&optimization);
}

/* The next build's first profile is matched against it. */
bool optimization_store_original(const BinaryResult *result, Store *store, GError **error)
{
    g_autofree char *hash =
        result->original ? store_put_file(store, result->original, error) : NULL;
    return hash || !result->original;
}

static bool store_candidate(const BinaryResult *result, Store *store, GError **error)
{
    if (!optimization_store_original(result, store, error))
        return false;
    g_autofree char *hash = store_put_file(store, result->candidate, error);
    return hash &&
           (g_strcmp0(hash, result->attempt.candidate_hash) == 0 ||
            fail(error, ERROR_CORRUPT, "%s changed after it was tested", result->candidate));
}

static bool was_recorded(const Attempt *attempt)
{
    return attempt->profile_source && !g_str_equal(attempt->profile_source, "instrument");
}

bool optimization_store(Optimization *optimization, Store *store, GError **error)
{
    const Candidates *candidates = optimization->state->candidates;
    int64_t profile_id = 0;
    /* The candidates first, so that a full disk leaves no part of a set to be deployed. */
    for (size_t i = 0; i < optimization->count; i++) {
        const BinaryResult *result = &optimization->results[i];
        if (result->candidate && !store_candidate(result, store, error))
            return false;
        ProfileOrigin origin = {.kind = PROFILE_TRAINING, .name = result->attempt.path};
        if (!profile_id && was_recorded(&result->attempt) && candidates->recording &&
            (profile_id = store_add_profile(store, candidates->recording, &origin, NULL, error)) <
                0)
            return false;
    }
    for (size_t i = 0; i < optimization->count; i++) {
        Attempt *attempt = &optimization->results[i].attempt;
        attempt->profile_id = was_recorded(attempt) ? profile_id : 0;
        int64_t id = store_add_attempt(store, attempt, error);
        if (id < 0)
            return false;
        attempt->id = id;
    }
    return true;
}
