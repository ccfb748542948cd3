/* What a parser may do, should a file take it over. */
#pragma once

#include "base/error.h"

/*
 * Closes all but the standard streams. Root becomes a user and group that no account has, so it can
 * read only what everybody can. Anyone gives up all capabilities, and may from then on only
 * compute, read files and use the descriptors that it is handed.
 */
bool confine_this_process(bool keeps_syslog, GError **error);
