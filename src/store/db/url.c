#include "store/db/url.h"

bool url_is_postgres(const char *text)
{
    return g_str_has_prefix(text, "postgresql://") || g_str_has_prefix(text, "postgres://");
}

static char *replace(const char *pattern, const char *text, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
}

static char *without_password_parameters(const char *url)
{
    return replace("[?&](ssl)?password=[^&]*$|(?<=[?&])(ssl)?password=[^&]*&", url, "");
}

char *url_without_password(const char *url)
{
    g_autofree char *rest = without_password_parameters(url);
    return replace("(://[^:/?]*):.*@", rest, "\\1@");
}

bool url_check(const char *url, GError **error)
{
    g_autofree char *rest = without_password_parameters(url);
    if (!g_regex_match_simple("://[^:/?]*:.*[@/].*@", rest, G_REGEX_RAW | G_REGEX_DOTALL, 0))
        return true;
    return fail(error, ERROR_USAGE,
                "the store's URL is ambiguous; in a password or parameter, write @ as %%40 and / "
                "as %%2F");
}
