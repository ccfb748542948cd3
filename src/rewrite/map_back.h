/* Turns the profile of a rewritten file into that of its original. */
#pragma once

#include "formats/bolt/code_profile.h"
#include "rewrite/elf/origin.h"

CodeProfile *map_back(const CodeProfile *profile, const Origin *origin);
