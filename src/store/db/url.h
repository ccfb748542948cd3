/* PostgreSQL URLs, whose passwords must reach no message. */
#pragma once

#include "base/error.h"

bool url_is_postgres(const char *text);

/* Errs on the side of hiding too much of a malformed URL. */
char *url_without_password(const char *url);

/* Refuses a URL in which libpq would take a piece of the password for the host, and repeat it. */
bool url_check(const char *url, GError **error);
