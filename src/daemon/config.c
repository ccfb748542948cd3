#include "daemon/config.h"

#include "base/clock.h"
#include "base/lines.h"
#include "base/trust.h"
#include "daemon/config_keys.h"
#include "trial/meter.h"

#include <fnmatch.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

/* A daemon that only observes runs nothing as `user`. Should that change, it is still not root. */
#define OBSERVER "nobody"

typedef struct {
    Config *config;
    BinaryRule *rule; /* the section that is open; NULL for [daemon] */
    GHashTable *daemon_keys;
    GHashTable *rule_keys;
} Parse;

static void rule_free(BinaryRule *rule)
{
    g_free(rule->pattern);
    GStrv lists[] = {rule->benchmark, rule->server,  rule->setup, rule->ready,
                     rule->guards,    rule->restart, rule->health};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
    g_free(rule->maximize);
    g_free(rule->minimize);
    g_free(rule->directory);
    g_free(rule);
}

static void config_clear(void *data)
{
    Config *config = data;
    char *texts[] = {config->path,    config->store,        config->host,
                     config->service, config->user_name,    config->hooks_path,
                     config->bolt,    config->metrics_file, config->metrics_listen};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(config->cgroups);
    g_clear_pointer(&config->hooks, hooks_free);
    g_ptr_array_unref(config->rules);
}

Config *config_ref(Config *config)
{
    return g_atomic_rc_box_acquire(config);
}

void config_unref(Config *config)
{
    g_atomic_rc_box_release_full(config, config_clear);
}

bool config_trust(const char *path, GError **error)
{
    return geteuid() != 0 || trust_path(path, error);
}

bool config_trust_command(const BinaryRule *rule, char *const *argv, GError **error)
{
    if (!argv || strstr(argv[0], FOLDER_MARK))
        return true;
    g_autofree char *program = g_find_program_in_path(argv[0]);
    if (!program)
        return fail(error, ERROR_NOT_FOUND, "cannot run %s: it is missing or not executable",
                    argv[0]);
    for (char *const *word = argv + 1; *word; word++) {
        g_autofree char *file = rule->directory && !g_path_is_absolute(*word)
                                    ? g_build_filename(rule->directory, *word, NULL)
                                    : g_strdup(*word);
        bool is_file = g_path_is_absolute(file) && g_file_test(file, G_FILE_TEST_IS_REGULAR);
        if (is_file && !config_trust(file, error))
            return false;
    }
    return config_trust(program, error);
}

bool config_trust_workload(const BinaryRule *rule, GError **error)
{
    const GStrv commands[] = {rule->benchmark, rule->server, rule->setup, rule->ready};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (!config_trust_command(rule, commands[i], error))
            return false;
    }
    return true;
}

Workload rule_workload(const BinaryRule *rule)
{
    return (Workload){
        .command = rule->benchmark,
        .server = rule->server,
        .setup = rule->setup,
        .ready = rule->ready,
        .start_time_limit = rule->start_time_limit,
    };
}

char *config_reword(const char *message)
{
    g_autoptr(GString) text = g_string_new(message);
    g_string_replace(text, "(--budget ", "(benchmark-budget = ", 0);
    g_string_replace(text, "--budget", "benchmark-budget", 0);
    g_string_replace(text, "--duet", "duet = yes", 0);
    g_string_replace(text, "--unchecked", "unchecked = yes", 0);
    g_autoptr(GRegex) option = g_regex_new(
        "--(server|setup|ready|maximize|minimize|guard|bolt-time-limit|bolt-memory-limit|bolt)"
        "(?![\\w-])(?: REGEX)?",
        G_REGEX_RAW, 0, NULL);
    return g_regex_replace(option, text->str, -1, 0, "`\\1`", 0, NULL);
}

static bool open_rule(Parse *parse, const char *text, GError **error)
{
    g_autofree char *pattern = config_plain_value(text, error);
    if (!pattern)
        return false;
    if (!g_path_is_absolute(pattern))
        return fail(error, ERROR_CORRUPT, "a binary's path must start with /");
    for (guint i = 0; i < parse->config->rules->len; i++) {
        if (g_str_equal(((BinaryRule *)parse->config->rules->pdata[i])->pattern, pattern))
            return fail(error, ERROR_CORRUPT, "%s has a section already", pattern);
    }
    parse->rule = g_new0(BinaryRule, 1);
    parse->rule->pattern = g_steal_pointer(&pattern);
    rule_set_defaults(parse->rule);
    g_ptr_array_add(parse->config->rules, parse->rule);
    g_hash_table_remove_all(parse->rule_keys);
    return true;
}

/*
 * No INI library reads this file rightly. inih cuts a section's name, here a path, at 49 bytes and
 * passes over a section without keys. GKeyFile keeps only the last of a repeated key, and wants a
 * section first.
 */
#define LINE_FORM                                                             \
    "^(?:|[#;].*"                                                             \
    "|\\[\\s*(?<section>daemon|binary\\s+(?<path>.+?))\\s*\\]\\s*(?:[#;].*)?" \
    "|(?!\\[)(?<key>[^=:]+?)\\s*[=:]\\s*(?<value>.*))$"

static bool parse_line(Parse *parse, const GRegex *form, const char *line, GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, line, 0, &match))
        return fail(error, ERROR_CORRUPT, "expected KEY = VALUE, [daemon] or [binary PATH]");
    g_autofree char *section = g_match_info_fetch_named(match, "section");
    g_autofree char *path = g_match_info_fetch_named(match, "path");
    g_autofree char *key = g_match_info_fetch_named(match, "key");
    g_autofree char *value = g_match_info_fetch_named(match, "value");
    if (key && *key)
        return config_set_key(parse->config, parse->rule, key, value,
                              parse->rule ? parse->rule_keys : parse->daemon_keys, error);
    if (section && *section)
        parse->rule = NULL;
    return !path || !*path || open_rule(parse, path, error);
}

static bool parse_file(Config *config, GError **error)
{
    g_auto(GStrv) lines = lines_read(config->path, error);
    g_autoptr(GRegex) form =
        g_regex_new(LINE_FORM, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GHashTable) daemon_keys = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) rule_keys = g_hash_table_new(NULL, NULL);
    Parse parse = {config, NULL, daemon_keys, rule_keys};
    for (unsigned i = 0; lines && lines[i]; i++) {
        if (!parse_line(&parse, form, lines[i], error)) {
            g_prefix_error(error, "%s, line %u: ", config->path, i + 1);
            if (error)
                (*error)->code = ERROR_CORRUPT;
            return false;
        }
    }
    return lines != NULL;
}

static bool find_user(Config *config, GError **error)
{
    if (geteuid() != 0)
        return true;
    if (!config->user_name && config->rules->len > 0)
        return fail(error, ERROR_CORRUPT,
                    "as root, set `user` to the account that runs BOLT, hooks and benchmarks");
    const char *name = config->user_name ? config->user_name : OBSERVER;
    uint64_t number;
    bool is_number = g_ascii_string_to_unsigned(name, 10, 0, UINT32_MAX, &number, NULL);
    const struct passwd *account = is_number ? getpwuid(number) : getpwnam(name);
    if (!account)
        return fail(error, ERROR_NOT_FOUND, "there is no user %s; create it, or set `user`", name);
    if (account->pw_uid == 0 || account->pw_gid == 0)
        return fail(error, ERROR_DENIED, "`user` must not be root, nor in root's group");
    config->user_ids = (ChildUser){account->pw_uid, account->pw_gid};
    config->user = &config->user_ids;
    return true;
}

static bool load_hooks(Config *config, GError **error)
{
    if (!config->hooks_path)
        return true;
    if (!config_trust(config->hooks_path, error))
        return false;
    config->hooks = hooks_load(config->hooks_path, error);
    for (guint i = 0; config->hooks && i < config->hooks->hooks->len; i++) {
        if (!config_trust(((Hook *)config->hooks->hooks->pdata[i])->script, error))
            return false;
    }
    return config->hooks != NULL;
}

static bool check_benchmark(const BinaryRule *rule, GError **error)
{
    g_autoptr(GError) cause = NULL;
    Workload workload = rule_workload(rule);
    MeterOptions figures = {rule->maximize, rule->minimize, rule->guards};
    g_autoptr(Meter) meter = meter_new(&figures, &cause);
    if (meter && workload_check(&workload, rule->duet, &cause))
        return config_trust_workload(rule, error);
    g_autofree char *message = config_reword(cause->message);
    return fail(error, ERROR_CORRUPT, "%s%s", message,
                rule->server ? " (the load is `benchmark`)" : "");
}

/* A target that comes later, or through a pattern, is checked when it is first seen. */
static bool check_rule(const BinaryRule *rule, GError **error)
{
    if (!config_trust_command(rule, rule->restart, error) ||
        !config_trust_command(rule, rule->health, error) || !check_benchmark(rule, error))
        return false;
    return !g_file_test(rule->pattern, G_FILE_TEST_EXISTS) || config_trust(rule->pattern, error);
}

static bool complete(Config *config, GError **error)
{
    if (!config->host)
        config->host = g_strdup(g_get_host_name());
    config->retention.doubts_clock = true;
    if (config->store && !store_check_location(config->store, error))
        return false;
    if (config->store && !store_location_is_fleet(config->store)) {
        g_autofree char *folder = g_path_get_dirname(config->path);
        g_autofree char *written = config->store;
        config->store = g_canonicalize_filename(written, folder);
    }
    if (config->period < config->window)
        return fail(error, ERROR_CORRUPT, "`period` must be at least as long as `window`");
    for (guint i = 0; i < config->rules->len; i++) {
        if (!check_rule(config->rules->pdata[i], error))
            return false;
    }
    return find_user(config, error) && load_hooks(config, error) &&
           (!config->bolt || config_trust(config->bolt, error));
}

Config *config_load(const char *path, GError **error)
{
    g_autoptr(Config) config = g_atomic_rc_box_new0(Config);
    config->path = g_canonicalize_filename(path, NULL);
    config->rules = g_ptr_array_new_with_free_func((GDestroyNotify)rule_free);
    config_set_defaults(config);
    if (!config_trust(config->path, error) || !parse_file(config, error))
        return NULL;
    if (!complete(config, error)) {
        g_prefix_error(error, "%s: ", config->path);
        if (error && error_is(*error, ERROR_USAGE))
            (*error)->code = ERROR_CORRUPT;
        return NULL;
    }
    return g_steal_pointer(&config);
}

static bool rule_matches(const BinaryRule *rule, const char *path)
{
    if (g_str_equal(rule->pattern, path) || fnmatch(rule->pattern, path, FNM_PATHNAME) == 0)
        return true;
    /* Resolved each time: a symlink such as `current` moves with every release. */
    g_autofree char *resolved = realpath(rule->pattern, NULL);
    return g_strcmp0(resolved, path) == 0 && config_trust(rule->pattern, NULL);
}

const BinaryRule *config_rule(const Config *config, const char *path)
{
    for (guint i = 0; i < config->rules->len; i++) {
        if (rule_matches(config->rules->pdata[i], path))
            return config->rules->pdata[i];
    }
    return NULL;
}

const Hook *config_hook(const Config *config, const char *path)
{
    return config->hooks ? hooks_match(config->hooks, path) : NULL;
}

/* Windows from the time of a clock that was far ahead would otherwise count for ever. */
HistoryQuery config_recent_windows(const Config *config)
{
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    int64_t period_ns = (int64_t)MIN(config->period * NS_PER_SECOND, (double)now_ns);
    return (HistoryQuery){now_ns - period_ns, now_ns + period_ns, .only_windows = true};
}
