/* The numbers in a file that may be addresses of code, or distances to it. */
#pragma once

#include "rewrite/code/search.h"

void data_search_run(Search *search);
