/* Well-known formats that are not read, so that a refusal can say what a file is and what to do. */
#pragma once

#include "formats/format.h"

/* Fails with ERROR_UNSUPPORTED if the source is in one of them. */
bool foreign_format_refuse(const Source *source, GError **error);
