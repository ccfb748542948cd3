#include "trace/inputs/document.h"

Document *document_parse(const char *text, int version, const char *what, GError **error)
{
    g_autoptr(Document) document = yajl_tree_parse(text, NULL, 0);
    uint64_t found = document_count(document, "version");
    if (found == 0)
        set_error(error, ERROR_CORRUPT, "%s in the store is damaged", what);
    else if (found > (uint64_t)version)
        set_error(error, ERROR_UNSUPPORTED, "%s is from a later release; upgrade perfsmith", what);
    else
        return g_steal_pointer(&document);
    return NULL;
}
