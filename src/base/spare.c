#include "base/spare.h"

#include <glib.h>
#include <limits.h>

#define MARK ".perfsmith-"

enum { DIGITS = 8, SUFFIX_LENGTH = sizeof MARK - 1 + DIGITS };

char *spare_name_new(const char *name)
{
    return g_strdup_printf(".%.*s" MARK "%0*x", NAME_MAX - 1 - SUFFIX_LENGTH, name, DIGITS,
                           g_random_int());
}

char *spare_path_restore(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash[1] != '.' || strlen(slash + 2) <= SUFFIX_LENGTH)
        return path;
    char *name = slash + 2;
    size_t length = strlen(name) - SUFFIX_LENGTH;
    if (g_str_has_prefix(name + length, MARK)) {
        name[length] = '\0';
        memmove(slash + 1, name, length + 1);
    }
    return path;
}
