#include "web/page.h"

#include "base/embed.h"

#include <stdint.h>

EMBED_TEXT(page_library, "chart.js");
EMBED_TEXT(page_script, "app.js");
EMBED_TEXT(page_style, "app.css");

static char *hash_of(const char *text)
{
    uint8_t digest[32];
    size_t size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

char *page_policy(void)
{
    g_autofree char *library = hash_of(page_library);
    g_autofree char *script = hash_of(page_script);
    g_autofree char *style = hash_of(page_style);
    return g_strdup_printf("default-src 'none'; script-src 'sha256-%s' 'sha256-%s'; "
                           "style-src 'sha256-%s'; connect-src 'self'; img-src data:; "
                           "base-uri 'none'; form-action 'none'; "
                           "require-trusted-types-for 'script'; trusted-types 'none'",
                           library, script, style);
}

GString *page_html(const char *answers)
{
    g_autofree char *policy = page_policy();
    GString *html = g_string_new(NULL);
    g_string_printf(html,
                    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                    "<link rel=\"icon\" href=\"data:,\">\n<title>perfsmith</title>\n"
                    "<style>%s</style>\n</head>\n<body>\n"
                    "<noscript>This page needs JavaScript.</noscript>\n",
                    policy, page_style);
    if (answers)
        g_string_append_printf(html, "<script type=\"text/plain\" id=\"answers\">%s</script>\n",
                               answers);
    g_string_append_printf(html, "<script>%s</script>\n<script>%s</script>\n</body>\n</html>\n",
                           page_library, page_script);
    return html;
}
