/* Puts the counts of a profile on functions and on their blocks. */
#pragma once

#include "formats/bolt/code_profile.h"
#include "rewrite/code/body.h"

typedef struct {
    bool *is_hot; /* for each function: whether the profile can lay it out */
    double *time; /* for each function, in any unit */
    double time_elsewhere;
} Heat;

/* Time is by samples or, where there are few, by the bytes of code that ran. */
Heat heat_measure(const Program *program, const CodeProfile *profile);
void heat_clear(Heat *heat);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Heat, heat_clear)

void counts_apply(const Program *program, const CodeProfile *profile, GPtrArray *bodies);
