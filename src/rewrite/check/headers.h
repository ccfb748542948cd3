/*
 * The file is loaded as the original is, with its protections, plus segments that cannot be
 * written. Sections that made way for the longer table of headers are found again, unchanged.
 */
#pragma once

#include "rewrite/check/checker.h"

/* Finds the new code. False after a fault. */
bool check_headers(Checker *checker);
