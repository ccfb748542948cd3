/* What instructions refer to, directly and through tables of distances. */
#pragma once

#include "rewrite/code/search.h"

void code_search_run(Search *all);
