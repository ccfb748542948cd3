#pragma once

#include "optimize/training.h"

/* Has BOLT lay the original out anew, and returns the candidate's path. Errors: see bolt_run(). */
char *rewrite_binary(Job *job, const Training *training, GError **error);
