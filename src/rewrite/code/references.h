/*
 * Finds what refers to code, by decoding all of it and reading all data. What cannot be decoded is
 * searched for anything that looks like a reference. So a mistake is on the safe side: a function
 * gets no jump at its entry, or keeps its address.
 */
#pragma once

#include "rewrite/code/program.h"

/* The program, with all its references. A refusal is a phrase that starts with "it" or "its". */
Program *program_read(const ElfImage *image, GError **error);
