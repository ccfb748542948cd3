/* The daemon's configuration file. docs/daemon.md lists the keys. Never changed once loaded. */
#pragma once

#include "base/child.h"
#include "optimize/hooks.h"
#include "store/profiles.h"
#include "store/upkeep.h"
#include "trial/workload.h"

/* A [binary PATTERN] section, which allows the paths that it matches. Commands may be NULL. */
typedef struct {
    char *pattern;
    GStrv benchmark; /* the load, where there is a server */
    GStrv server, setup, ready;
    char *maximize, *minimize;
    GStrv guards;
    GStrv restart;
    GStrv health;
    char *directory; /* where the hook and the commands run; or NULL */
    bool duet;
    bool unchecked; /* may deploy a rewrite that cannot be checked */
    double min_gain;
    double start_time_limit;
    double watch; /* seconds */
    double health_every;
    double command_time_limit;
    uint64_t health_failures; /* in a row, that roll it back */
    uint64_t crashes;
} BinaryRule;

#define COUNT_NOT_SET UINT64_MAX

/* Times are seconds and shares are from 0 to 1. */
typedef struct {
    char *path;
    char *store; /* NULL for the default; may hold a password */
    char *host;
    char *service; /* or NULL */
    char *user_name;
    const ChildUser *user; /* for what must not run as root; NULL unless we are root */
    ChildUser user_ids;

    GStrv cgroups; /* NULL for the whole machine */
    double window;
    uint64_t frequency;
    bool stacks;
    double branch_overhead;
    Retention retention;
    uint64_t min_free;
    uint64_t spool_size;

    double round;
    double period;
    double threshold;
    uint64_t top;
    uint64_t min_samples;  /* 0: not set */
    uint64_t min_branches; /* or COUNT_NOT_SET */
    double drift;
    double retry_after;

    char *hooks_path;
    Hooks *hooks; /* or NULL */
    double hook_time_limit;
    uint64_t nice;
    double benchmark_budget;
    double benchmark_time_limit;
    char *bolt;
    double bolt_time_limit;
    uint64_t bolt_memory_limit;

    /* For a fleet's workers. */
    double lease;
    uint64_t canaries;
    uint64_t fleet_max_bytes;

    char *metrics_file;
    char *metrics_listen;
    GPtrArray *rules; /* of BinaryRule */
} Config;

/* A bad line is named by its number. As root, refuses whatever another user could change. */
Config *config_load(const char *path, GError **error);
Config *config_ref(Config *config);
void config_unref(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)

/* The first section that allows this resolved path, or NULL. */
const BinaryRule *config_rule(const Config *config, const char *path);

/* The rule's benchmark, with its server. */
Workload rule_workload(const BinaryRule *rule);

/* A message of the optimizer, with the keys here in the place of the options that it names. */
char *config_reword(const char *message);

/* The hook for this path, or NULL. */
const Hook *config_hook(const Config *config, const char *path);

/* What decisions go by: the windows of the last `period`, from every host. */
HistoryQuery config_recent_windows(const Config *config);

/* As root: fails if another user could change the file. Anybody else may run what they like. */
bool config_trust(const char *path, GError **error);

/* The same for each command that the gates run. */
bool config_trust_workload(const BinaryRule *rule, GError **error);

/* The same for a command of the rule, if it has it, and for the files that its arguments name. */
bool config_trust_command(const BinaryRule *rule, char *const *argv, GError **error);
