/* Unwinders find the old code's records unchanged, and those of the new code beside them. */
#pragma once

#include "rewrite/check/checker.h"

/* False after a fault. */
bool check_frames(Checker *checker);
