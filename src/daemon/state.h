/*
 * The states of a hot binary, and the events that lead from one to another. docs/daemon.md draws
 * them. The store keeps a state by its name, so a name never changes.
 */
#pragma once

#include <stdbool.h>

typedef enum {
    STATE_NONE, /* never seen before */
    STATE_OBSERVED,
    STATE_REFUSED,
    STATE_INELIGIBLE,
    STATE_PASSED_OVER,
    STATE_COLLECTING,
    STATE_QUEUED,
    STATE_OPTIMIZING,
    STATE_ACCEPTED,
    STATE_REJECTED,
    STATE_UNDECIDED,
    STATE_FAILED,
    STATE_WAITING,
    STATE_DEPLOYED,
    STATE_ROLLED_BACK,
    STATE_REPLACED,
    STATE_REQUESTED,
    STATE_STAGED,
    STATE_STOPPED,
    STATE_COUNT,
} BinaryState;

typedef enum {
    /* What a round finds. */
    ON_NOT_ALLOWED,
    ON_UNSAFE_PATH,
    ON_NOT_ELIGIBLE,
    ON_OUTRANKED,
    ON_THIN_PROFILE,
    ON_ATTEMPT_DUE,
    /* An attempt, here or on a worker. */
    ON_ATTEMPT_STARTED,
    ON_WORKER_ASKED,
    ON_GATES_PASSED,
    ON_GATE_FAILED,
    ON_TIMINGS_TOO_NOISY,
    ON_LEFT_TO_A_PERSON,
    ON_ATTEMPT_BROKE,
    ON_DEPLOYMENT_KEPT,
    /* A worker's candidate on this host. */
    ON_CANDIDATE_OFFERED,
    ON_CANDIDATE_REFUSED,
    ON_ROLLOUT_STOPPED,
    /* What happens to the file. */
    ON_DEPLOYED,
    ON_DEPLOYMENT_BROKE,
    ON_ROLLED_BACK,
    ON_FILE_REPLACED,
    STATE_EVENT_COUNT,
} StateEvent;

/* The state that the event leads to; STATE_NONE if it cannot happen in `from`. */
BinaryState state_after(BinaryState from, StateEvent event);

/* NULL for STATE_NONE. */
const char *state_name(BinaryState state);

/* STATE_NONE for NULL, or for a name that this release does not know. */
BinaryState state_named(const char *name);

/* For the name of a verdict that leads to no deployment. */
StateEvent state_event_of_refusal(const char *verdict);
