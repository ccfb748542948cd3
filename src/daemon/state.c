#include "daemon/state.h"

#include <glib.h>
#include <stdint.h>

static const char *const names[STATE_COUNT] = {
    [STATE_OBSERVED] = "observed",     [STATE_REFUSED] = "refused",
    [STATE_INELIGIBLE] = "ineligible", [STATE_PASSED_OVER] = "passed over",
    [STATE_COLLECTING] = "collecting", [STATE_QUEUED] = "queued",
    [STATE_OPTIMIZING] = "optimizing", [STATE_ACCEPTED] = "accepted",
    [STATE_REJECTED] = "rejected",     [STATE_UNDECIDED] = "undecided",
    [STATE_FAILED] = "failed",         [STATE_WAITING] = "waiting",
    [STATE_DEPLOYED] = "deployed",     [STATE_ROLLED_BACK] = "rolled back",
    [STATE_REPLACED] = "replaced",     [STATE_REQUESTED] = "requested",
    [STATE_STAGED] = "staged",         [STATE_STOPPED] = "stopped",
};

#define FROM(state) (UINT32_C(1) << STATE_##state)
/* The configuration, the workload, other hosts and people can all act at any time. */
#define FROM_ANY UINT32_MAX
#define FROM_ATTEMPT (FROM(OPTIMIZING) | FROM(REQUESTED))
#define FROM_NO_DEPLOYMENT \
    (FROM(REJECTED) | FROM(UNDECIDED) | FROM(INELIGIBLE) | FROM(WAITING) | FROM(FAILED))

typedef struct {
    uint32_t from;
    BinaryState to;
} Transition;

static const Transition transitions[STATE_EVENT_COUNT] = {
    [ON_NOT_ALLOWED] = {FROM_ANY, STATE_OBSERVED},
    [ON_UNSAFE_PATH] = {FROM_ANY, STATE_REFUSED},
    [ON_NOT_ELIGIBLE] = {FROM_ANY, STATE_INELIGIBLE},
    [ON_OUTRANKED] = {FROM_ANY, STATE_PASSED_OVER},
    [ON_THIN_PROFILE] = {FROM_ANY, STATE_COLLECTING},
    [ON_ATTEMPT_DUE] = {FROM_ANY, STATE_QUEUED},

    [ON_ATTEMPT_STARTED] = {FROM(QUEUED), STATE_OPTIMIZING},
    [ON_WORKER_ASKED] = {FROM_ANY, STATE_REQUESTED},
    [ON_GATES_PASSED] = {FROM(OPTIMIZING), STATE_ACCEPTED},
    [ON_GATE_FAILED] = {FROM_ATTEMPT, STATE_REJECTED},
    [ON_TIMINGS_TOO_NOISY] = {FROM_ATTEMPT, STATE_UNDECIDED},
    [ON_LEFT_TO_A_PERSON] = {FROM_ATTEMPT | FROM(STAGED), STATE_WAITING},
    [ON_ATTEMPT_BROKE] = {FROM(OPTIMIZING) | FROM(STAGED), STATE_FAILED},
    [ON_DEPLOYMENT_KEPT] = {FROM_NO_DEPLOYMENT, STATE_DEPLOYED},

    [ON_CANDIDATE_OFFERED] = {FROM_ANY, STATE_STAGED},
    [ON_CANDIDATE_REFUSED] = {FROM(STAGED), STATE_REFUSED},
    [ON_ROLLOUT_STOPPED] = {FROM_ANY, STATE_STOPPED},

    [ON_DEPLOYED] = {FROM_ANY, STATE_DEPLOYED},
    [ON_DEPLOYMENT_BROKE] = {FROM_ANY, STATE_FAILED},
    [ON_ROLLED_BACK] = {FROM_ANY, STATE_ROLLED_BACK},
    [ON_FILE_REPLACED] = {FROM_ANY, STATE_REPLACED},
};

BinaryState state_after(BinaryState from, StateEvent event)
{
    const Transition *transition = &transitions[event];
    return transition->from & UINT32_C(1) << from ? transition->to : STATE_NONE;
}

const char *state_name(BinaryState state)
{
    return names[state];
}

BinaryState state_named(const char *name)
{
    for (BinaryState state = 0; state < STATE_COUNT; state++) {
        if (g_strcmp0(names[state], name) == 0)
            return state;
    }
    return STATE_NONE;
}

StateEvent state_event_of_refusal(const char *verdict)
{
    switch (state_named(verdict)) {
    case STATE_UNDECIDED:
        return ON_TIMINGS_TOO_NOISY;
    case STATE_INELIGIBLE:
        return ON_NOT_ELIGIBLE;
    default:
        return ON_GATE_FAILED;
    }
}
