/*
 * Nothing in the original refers to bytes that a patch has taken over, and nothing still has the
 * old value of an address that has moved. Every byte of code is tried as the start of a reference,
 * and a match is dismissed only if its whole function decodes to something else.
 */
#pragma once

#include "rewrite/check/checker.h"

void check_references(Checker *checker);
