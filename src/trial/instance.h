/* One instance of a workload's server, with a port and a folder of its own. */
#pragma once

#include "trial/process_tree.h"
#include "trial/trial.h"
#include "trial/workload.h"

typedef struct {
    const Workload *workload;
    /* How to start the server, but for its words. Its helpers get no stand-in, watch or CPUs. */
    TrialCommand command;
    const char *folder_parent; /* see instance_folder_new() */
    const Monitor *monitor;
} InstanceOptions;

typedef struct {
    int port;
    InstanceFolder *folder;
    ProcessTree *tree;
    /* How it died, or never got ready, with its last output; else NULL. */
    char *failure;

    Trial *trial;
    bool has_ended;
    const Monitor *monitor;
} Instance;

/* Returns once it is ready or has a `failure`. A setup command that fails is an error. */
Instance *instance_start(const InstanceOptions *options, GError **error);
void instance_free(Instance *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Instance, instance_free)

/* The command with this instance's {port} and {dir}. */
GStrv instance_expand(const Instance *server, char *const *argv);

/* Whether it has ended by itself. instance_stop() then tells how. */
bool instance_has_died(Instance *server);

/* Stops it cleanly. Sets `failure` if it had died, or crashes now. */
bool instance_stop(Instance *server, GError **error);
