#include "daemon/collect/branch_paths.h"

#include "rewrite/eligibility.h"

#include <glob.h>
#include <stdlib.h>

static void add_if_promising(GStrvBuilder *paths, const Config *config, const char *name)
{
    g_autofree char *path = realpath(name, NULL);
    Eligibility eligibility;
    if (path && config_rule(config, path) && config_trust(path, NULL) &&
        eligibility_of_path(path, &eligibility, NULL) &&
        (eligibility == ELIGIBLE || eligibility == INELIGIBLE_OPTIMIZED))
        g_strv_builder_add(paths, path);
}

GStrv branch_paths_find(const Config *config)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (guint i = 0; i < config->rules->len; i++) {
        const BinaryRule *rule = config->rules->pdata[i];
        glob_t found = {0};
        glob(rule->pattern, GLOB_NOSORT | GLOB_NOCHECK, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++)
            add_if_promising(paths, config, found.gl_pathv[j]);
        globfree(&found);
    }
    return g_strv_builder_end(paths);
}
