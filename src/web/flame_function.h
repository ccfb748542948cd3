/* A function as the flame graph's answers give it. */
#pragma once

#include "base/json.h"
#include "profile/grouping.h"

/* Stands for it in a zoom path. It is the same in every profile, so that links last. */
uint64_t flame_function_key(const Group *group);

void flame_function_write(Json *json, const Group *group);
