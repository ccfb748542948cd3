/* One run of a campaign, ready to be made: its filled commands, and its record so far. */
#pragma once

#include "trace/run/campaign.h"

typedef struct {
    TraceRun *run;
    GStrv command;
    GStrv plain;
    GStrv flags;
} Plan;

void plan_clear(Plan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

typedef struct Planner Planner;

/* Borrows its arguments. `placeholders` are those that each input fills. */
Planner *planner_new(const Campaign *campaign, const GArray *placeholders, const Monitor *monitor);
void planner_free(Planner *planner);

/* `plan` is zeroed before, and needs clearing even on failure. */
bool planner_plan(Planner *planner, const GArray *parameters, bool is_baseline, Plan *plan,
                  GError **error);

/* Marks the runs of one input on the baseline and on the new build as taking turns. */
void planner_pair(const Planner *planner, Plan *old, Plan *new);

/* Equal for a run and its repetition by the same command line, unless the program was rebuilt. */
char *planner_resume_key(Planner *planner, const Plan *plan);
