/* Getting the profiles that the rewriter works from. */
#pragma once

#include "optimize/training_file.h"

typedef struct {
    Training of[MOST_MEMBERS];
    Profile *recording; /* the first that was taken here and used; or NULL */
} Trainings;

void trainings_clear(Trainings *trainings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trainings, trainings_clear)

/*
 * From the given profile, or else from the workload by the best way that works. Each member gets a
 * file or an obstacle. `rewriters` has one for each.
 */
bool trainings_get(const Testbed *testbed, Members members, Rewriter *const *rewriters,
                   Trainings *trainings, GError **error);

/* A usage error unless `source` is NULL, "auto" or a way's name. */
bool training_check_source(const char *source, GError **error);
