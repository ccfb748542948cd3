/* The folders and options for one run of the pipeline: unprivileged, limited, at low priority. */
#pragma once

#include "daemon/config.h"
#include "optimize/pipeline.h"

typedef struct {
    /* Add the source of the candidate: `profile`, or `candidates`. */
    OptimizeOptions options;

    Scratch *scratch;
    char *marker; /* names the scratch folder, for the run after a kill */
    char *home;
    GStrv environment;
    char *test[2];
} Workspace;

/*
 * `config`, `path` and `monitor` must outlive the workspace, and the workspace its result.
 * `folder` is a private one that no other workspace uses.
 */
Workspace *workspace_new(const Config *config, const char *path, const char *folder,
                         const Monitor *monitor, GError **error);
void workspace_free(Workspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workspace, workspace_free)

/* Removes the folders that a killed run left behind. */
void workspace_clear_leftovers(const char *folder);

/* A hash that changes with the path's hook and commands. */
char *workspace_gates(const Config *config, const char *path);

/* For hooks and commands. Ours is not passed on, since it may hold the store's credentials. */
GStrv workspace_environment(const char *path, const char *home);
