/* A slot of a jump table may change only in a table that its function is seen to dispatch by. */
#pragma once

#include "rewrite/check/checker.h"

/* Explains the slots that have changed, and adds an edge for each. */
void check_tables(Checker *checker);
