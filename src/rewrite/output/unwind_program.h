/* The unwind rules of the new code, as the program of an FDE. */
#pragma once

#include "rewrite/output/new_code.h"

void unwind_program_write(const Rulebook *book, const CodePart *part, GByteArray *out);
