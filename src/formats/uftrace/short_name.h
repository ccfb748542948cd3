#pragma once

/*
 * A symbol as uftrace shows it and matches it against options: demangled, without parameters or
 * template arguments, so that overloads and instances share a name.
 */
char *uftrace_short_name(const char *symbol);
