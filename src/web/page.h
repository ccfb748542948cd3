/* The one HTML page, with its scripts and styles inside it. */
#pragma once

#include <glib.h>

/* The content security policy that lets only the page's own script and style run. */
char *page_policy(void);

/* `answers`, if not NULL, is from report_answers_finish(), and stands in for a server. */
GString *page_html(const char *answers);
