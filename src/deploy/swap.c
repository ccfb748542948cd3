#include "deploy/swap.h"

#include "base/clock.h"
#include "base/spare.h"
#include "deploy/attributes.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Files that others replaced are remembered too, in case one is moved back. */
enum { DEPLOYMENTS_REMEMBERED = 8 };

typedef enum { HOLDS_UNKNOWN, HOLDS_NOTHING, HOLDS_OLD, HOLDS_NEW, HOLDS_FOREIGN } Content;

typedef enum {
    OUTCOME_UNKNOWN, /* the files cannot be read or changed now */
    OUTCOME_DONE,
    OUTCOME_UNDONE,
    OUTCOME_OVERTAKEN, /* someone has replaced the file, before the exchange or after it */
} Outcome;

/* The two names of an exchange. */
typedef struct {
    const PathRecord *record;
    int directory;
    const char *name;
    const Monitor *monitor;
} Site;

static char *descriptor_path(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

static bool set_mtime(int fd, int64_t mtime)
{
    const struct timespec times[] = {
        {.tv_nsec = UTIME_OMIT},
        {.tv_sec = mtime / NS_PER_SECOND, .tv_nsec = MAX(mtime % NS_PER_SECOND, 0)},
    };
    return futimens(fd, times) == 0;
}

static bool fill(const Installed *installed, int copy, const char *source, const int64_t *mtime,
                 GError **error)
{
    AUTO_FD int from = open(source, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (from < 0 || fstat(from, &status) < 0)
        return fail_errno(error, "cannot open %s", source);
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_UNSUPPORTED, "%s is not a regular file", source);
    if (!file_copy_fd(from, copy, installed->path, error) ||
        !attributes_copy(installed->fd, copy, installed->path, error))
        return false;
    if ((mtime && !set_mtime(copy, *mtime)) || fsync(copy) < 0)
        return fail_errno(error, "cannot write %s", installed->path);
    return true;
}

int swap_stage(const Installed *installed, const char *source, const int64_t *mtime, char **hash,
               GError **error)
{
    AUTO_FD int copy = openat(installed->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (copy < 0) {
        set_error_from_errno(error, "cannot create a file beside %s", installed->path);
        return -1;
    }
    /* A program cannot be started while it is open for writing. */
    g_autofree char *link = descriptor_path(copy);
    AUTO_FD int reader = open(link, O_RDONLY | O_CLOEXEC);
    if (reader < 0) {
        set_error_from_errno(error, "cannot read the copy of %s", source);
        return -1;
    }
    if (!fill(installed, copy, source, mtime, error))
        return -1;
    *hash = file_hash_fd(reader, source, error);
    return *hash ? g_steal_fd(&reader) : -1;
}

static Content content_of(const Site *site, const char *name)
{
    struct stat status;
    if (fstatat(site->directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? HOLDS_NOTHING : HOLDS_UNKNOWN;
    if (!S_ISREG(status.st_mode))
        return HOLDS_FOREIGN;
    AUTO_FD int fd = installed_open_entry(site->directory, name);
    if (fd < 0)
        return errno == EACCES ? HOLDS_FOREIGN : HOLDS_UNKNOWN;
    g_autofree char *hash = file_hash_fd(fd, name, NULL);
    if (!hash)
        return HOLDS_UNKNOWN;
    if (g_str_equal(hash, site->record->pending.new_hash))
        return HOLDS_NEW;
    return g_str_equal(hash, site->record->pending.old_hash) ? HOLDS_OLD : HOLDS_FOREIGN;
}

static bool exchange_names(const Site *site)
{
    return renameat2(site->directory, site->record->pending.spare_name, site->directory, site->name,
                     RENAME_EXCHANGE) == 0;
}

/* The exchange reaches the disk before the spare file leaves it. */
static Outcome drop_spare(const Site *site, Outcome outcome)
{
    bool dropped = fsync(site->directory) == 0 &&
                   unlinkat(site->directory, site->record->pending.spare_name, 0) == 0 &&
                   fsync(site->directory) == 0;
    return dropped ? outcome : OUTCOME_UNKNOWN;
}

static Outcome leave_spare(const Site *site)
{
    monitor_warn(site->monitor,
                 "%s was replaced more than once meanwhile; one of those files is beside it, as %s",
                 site->record->path, site->record->pending.spare_name);
    return OUTCOME_OVERTAKEN;
}

/* The exchange displaced a file that it should not have. */
static Outcome swap_back(const Site *site)
{
    Content installed = content_of(site, site->name);
    if (installed == HOLDS_UNKNOWN)
        return OUTCOME_UNKNOWN;
    if (installed != HOLDS_NEW)
        return leave_spare(site);
    if (!exchange_names(site))
        return OUTCOME_UNKNOWN;
    Content displaced = content_of(site, site->record->pending.spare_name);
    if (displaced == HOLDS_NEW)
        return drop_spare(site, OUTCOME_UNDONE);
    /* A still newer file came between the two exchanges, and it is the one to stay. */
    return displaced != HOLDS_UNKNOWN && exchange_names(site) ? leave_spare(site) : OUTCOME_UNKNOWN;
}

static Outcome settle(const Site *site)
{
    switch (content_of(site, site->record->pending.spare_name)) {
    case HOLDS_NEW:
        return drop_spare(site, OUTCOME_UNDONE);
    case HOLDS_OLD:
        return drop_spare(site, OUTCOME_DONE);
    case HOLDS_FOREIGN:
        return swap_back(site);
    case HOLDS_UNKNOWN:
        return OUTCOME_UNKNOWN;
    case HOLDS_NOTHING:
        break;
    }
    switch (content_of(site, site->name)) {
    case HOLDS_NEW:
        return fsync(site->directory) == 0 ? OUTCOME_DONE : OUTCOME_UNKNOWN;
    case HOLDS_OLD:
        return OUTCOME_UNDONE;
    case HOLDS_UNKNOWN:
        return OUTCOME_UNKNOWN;
    default:
        return OUTCOME_OVERTAKEN;
    }
}

static bool outlives(const PathRecord *record, guint index, Outcome outcome)
{
    const Deployment *deployment = record->deployments->pdata[index];
    if (record->pending.is_rollback)
        return outcome != OUTCOME_DONE ||
               !g_str_equal(deployment->original_hash, record->pending.new_hash);
    return outcome == OUTCOME_UNDONE ? index > 0 : index < DEPLOYMENTS_REMEMBERED;
}

/* Writes down how the exchange ended. Until that succeeds, the disk says that it is pending. */
static bool conclude(Journal *journal, PathRecord *record, Outcome outcome, GError **error)
{
    if (outcome == OUTCOME_UNKNOWN)
        return fail_errno(error, "cannot finish replacing %s", record->path);

    g_autoptr(GPtrArray) ended = g_ptr_array_new_with_free_func((GDestroyNotify)deployment_free);
    for (guint i = record->deployments->len; i-- > 0;) {
        if (!outlives(record, i, outcome))
            g_ptr_array_add(ended, g_ptr_array_steal_index(record->deployments, i));
    }
    if (outcome == OUTCOME_DONE)
        record->rolled_back = record->pending.is_rollback;
    exchange_clear(&record->pending);
    if (!journal_save(journal, record, error))
        return false;
    for (guint i = 0; i < ended->len; i++)
        journal_release_original(journal, ((Deployment *)ended->pdata[i])->original_hash);
    return true;
}

bool swap_announce(Journal *journal, PathRecord *record, const char *old_hash, const char *new_hash,
                   bool is_rollback, GError **error)
{
    g_autofree char *name = g_path_get_basename(record->path);
    record->pending = (Exchange){
        .spare_name = spare_name_new(name),
        .old_hash = g_strdup(old_hash),
        .new_hash = g_strdup(new_hash),
        .is_rollback = is_rollback,
    };
    return journal_save(journal, record, error);
}

/* The same bytes are not enough: someone may have changed the mode or made a link meanwhile. */
static bool displaced_file_is_alike(const Site *site, int staged)
{
    AUTO_FD int fd = installed_open_entry(site->directory, site->record->pending.spare_name);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && attributes_equal(fd, staged) &&
           (status.st_nlink == 1 || site->record->pending.is_rollback);
}

bool swap_perform(Journal *journal, PathRecord *record, const Installed *installed, int staged,
                  const Monitor *monitor, GError **error)
{
    const Site site = {record, installed->directory, installed->name, monitor};
    const char *spare_name = record->pending.spare_name;
    g_autofree char *link = descriptor_path(staged);
    if (linkat(AT_FDCWD, link, site.directory, spare_name, AT_SYMLINK_FOLLOW) < 0 ||
        !exchange_names(&site)) {
        set_error_from_errno(error, "cannot replace %s atomically", record->path);
        conclude(journal, record, settle(&site), NULL);
        return false;
    }

    bool is_expected =
        displaced_file_is_alike(&site, staged) && content_of(&site, spare_name) == HOLDS_OLD;
    Outcome outcome = is_expected ? drop_spare(&site, OUTCOME_DONE) : swap_back(&site);
    g_autoptr(GError) cause = NULL;
    if (!conclude(journal, record, outcome, &cause))
        monitor_warn(monitor, "%s; the next run will see to it", cause->message);
    return is_expected || fail(error, ERROR_FAILED,
                               "someone changed %s meanwhile, and their file stays", record->path);
}

bool swap_recover(Journal *journal, PathRecord *record, const Monitor *monitor, GError **error)
{
    if (!record->pending.spare_name)
        return true;
    AUTO_FD int directory = installed_open_directory(record->path, error);
    if (directory < 0)
        return false;
    g_autofree char *name = g_path_get_basename(record->path);
    const char *action = record->pending.is_rollback ? "rollback" : "deployment";
    Outcome outcome = settle(&(Site){record, directory, name, monitor});
    if (!conclude(journal, record, outcome, error))
        return false;
    monitor_note(monitor, "an interrupted %s of %s has been %s", action, record->path,
                 outcome == OUTCOME_DONE ? "completed" : "abandoned");
    return true;
}
