#include "rewrite/code/obstacle.h"

const char *obstacle_reason(Obstacle obstacle)
{
    static const char *const reasons[OBSTACLE_COUNT] = {
        [OBSTACLE_NO_FRAME] = "no unwind table says where the function is",
        [OBSTACLE_PLT] = "entries of the PLT",
        [OBSTACLE_SECTION] = "in a section of its own, which the program may rely on",
        [OBSTACLE_UNDECODABLE] = "holds data, or instructions that overlap or are unknown",
        [OBSTACLE_LABEL] = "code takes the address of one of its labels",
        [OBSTACLE_INNER_POINTER] = "data other than a jump table points into it",
        [OBSTACLE_RETURN_ADDRESS] = "a call may use its return address, as split stacks do",
        [OBSTACLE_ODD_BRANCH] = "has a loop, jrcxz or xbegin instruction",
        [OBSTACLE_RUNS_ON] = "runs on past its end",
        [OBSTACLE_UNWIND_RULES] = "has unwind rules that cannot be moved",
        [OBSTACLE_EXCEPTION_TABLE] = "has an exception table that cannot be moved",
        [OBSTACLE_ENTRY_POINT] = "the entry point",
        [OBSTACLE_BOLT] = "BOLT gave it no place",
        [OBSTACLE_CHECK] = "its copy failed the check",
        [OBSTACLE_NO_BRANCHES] = "the profile has none of its branches",
    };
    return reasons[obstacle];
}
