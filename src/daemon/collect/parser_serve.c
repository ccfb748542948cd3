/* The unprivileged side of parser.h. */
#include "base/clock.h"
#include "base/file.h"
#include "daemon/collect/parser.h"
#include "daemon/collect/parser_message.h"
#include "daemon/usage.h"
#include "formats/pprof/pprof.h"
#include "symbols/symbolizer.h"

#include <grp.h>
#include <linux/capability.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    MAX_FUNCTIONS_MET = 100000,
    /* Debug information is needed only for new functions, so it is let go past this. */
    MAX_RESIDENT_BYTES = 40 << 20,
    SECONDS_BETWEEN_SHEDS = 300,
    /* A binary that so many windows have not had is closed. */
    IDLE_WINDOWS = 60,
};

typedef struct {
    Symbolizer *symbolizer;
    GHashTable *met; /* the functions whose code has been sent, by build and offset */
    double last_shed;
} Server;

/* CAP_SYSLOG stays, if we have it: /proc/kallsyms shows no addresses without. */
static bool drop_privilege(uid_t uid, gid_t gid)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct had[_LINUX_CAPABILITY_U32S_3];
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, had) < 0)
        return false;
    int word = CAP_TO_INDEX(CAP_SYSLOG);
    kept[word].permitted = kept[word].effective = had[word].permitted & CAP_TO_MASK(CAP_SYSLOG);
    if (geteuid() == 0 && (uid == 0 || prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0 ||
                           setgroups(0, NULL) < 0 || setgid(gid) < 0 || setuid(uid) < 0))
        return false;
    return syscall(SYS_capset, &header, kept) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

static Symbolizer *new_symbolizer(double window_seconds)
{
    double idle_seconds = MAX(IDLE_WINDOWS * window_seconds, 1);
    return symbolizer_new(&(SymbolizerOptions){.offline = true, .idle_seconds = idle_seconds});
}

static void identify(ParserMessage *message, int fd)
{
    g_autoptr(ElfFile) file = elf_file_open_fd(fd, "a binary", NULL);
    const char *identity = file ? elf_file_identity(file) : NULL;
    g_strlcpy(message->identity, identity ? identity : "", sizeof message->identity);
}

static void add_binary(const Server *server, const ParserMessage *message, int fd)
{
    const Module module = {
        .kind = MODULE_ELF,
        .path = message->path,
        .build_id = message->identity,
        .root = *message->root ? message->root : NULL,
    };
    g_autoptr(ElfFile) file = elf_file_open_fd(fd, module.path, NULL);
    if (file)
        symbolizer_add_binary(server->symbolizer, &module, file);
}

static bool is_new_function(Server *server, const Profile *profile, LocationId id)
{
    const Location *location = profile_location(profile, id);
    const Module *module = profile_module(profile, location->module);
    FunctionExtent extent;
    if (!module->build_id || module->kind == MODULE_KERNEL ||
        !symbolizer_find_function(server->symbolizer, module, location->offset, &extent))
        return false;
    if (g_hash_table_size(server->met) >= MAX_FUNCTIONS_MET)
        g_hash_table_remove_all(server->met);
    uint64_t key =
        hash_mix(hash_mix(g_str_hash(module->build_id), g_str_hash(module->path)), extent.offset);
    return g_hash_table_add(server->met, GSIZE_TO_POINTER(key));
}

static void capture_new_code(Server *server, Profile *profile)
{
    g_autofree bool *was_leaf = g_new0(bool, profile->locations->len + 1);
    for (size_t i = 0; i < profile->samples->len; i++) {
        size_t depth;
        const LocationId *stack = profile_stack(profile, profile_sample(profile, i)->stack, &depth);
        if (depth == 0 || was_leaf[stack[0]])
            continue;
        was_leaf[stack[0]] = true;
        if (is_new_function(server, profile, stack[0]))
            symbolizer_function_code(server->symbolizer, profile, stack[0]);
    }
}

static bool name(Server *server, int fd, GError **error)
{
    const char *what = "a window";
    lseek(fd, 0, SEEK_SET);
    g_autoptr(GBytes) bare = file_read_fd(fd, what, SIZE_MAX, error);
    g_autoptr(Profile) profile = bare ? pprof_decode(bare, NULL, error) : NULL;
    if (!profile)
        return false;
    symbolizer_name_profile(server->symbolizer, profile, NAME_FUNCTIONS);
    capture_new_code(server, profile);
    g_autoptr(GBytes) named = pprof_encode(profile);
    if (ftruncate(fd, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return fail_errno(error, "cannot write %s", what);
    return file_write_all(fd, g_bytes_get_data(named, NULL), g_bytes_get_size(named), what, error);
}

static void shed_memory(Server *server)
{
    if (own_resident_bytes() < MAX_RESIDENT_BYTES ||
        monotonic_seconds() - server->last_shed < SECONDS_BETWEEN_SHEDS)
        return;
    g_clear_pointer(&server->symbolizer, symbolizer_free);
    server->last_shed = monotonic_seconds();
    malloc_trim(0);
}

static bool answer(Server *server, ParserMessage *message, int fd, GError **error)
{
    if (!server->symbolizer)
        server->symbolizer = new_symbolizer(message->window_seconds);
    if (message->request == PARSE_IDENTIFY) {
        identify(message, fd);
    } else if (message->request == PARSE_ADD_BINARY) {
        add_binary(server, message, fd);
    } else {
        if (!name(server, fd, error))
            return false;
        shed_memory(server);
    }
    message->cpu_seconds = own_cpu_seconds();
    message->resident_bytes = own_resident_bytes();
    return parser_message_send(STDIN_FILENO, message, -1) || fail_errno(error, "cannot reply");
}

bool parser_serve(const char *user, GError **error)
{
    char *rest;
    uid_t uid = g_ascii_strtoull(user, &rest, 10);
    if (*rest != ':' || !drop_privilege(uid, g_ascii_strtoull(rest + 1, NULL, 10)))
        return fail(error, ERROR_DENIED, "cannot become the user %s", user);
    prctl(PR_SET_NAME, "perfsmith-parse");

    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    Server server = {NULL, met, -SECONDS_BETWEEN_SHEDS};
    bool is_well = true;
    while (is_well) {
        ParserMessage message;
        AUTO_FD int fd = -1;
        if (!parser_message_receive(STDIN_FILENO, &message, &fd))
            break;
        is_well = answer(&server, &message, fd, error);
    }
    g_clear_pointer(&server.symbolizer, symbolizer_free);
    return is_well;
}
