#include "deploy/swap.h"

#include "base/clock.h"
#include "base/spare.h"
#include "deploy/attributes.h"
#include "deploy/exchange.h"

#include <fcntl.h>
#include <sys/stat.h>

Swap *swap_open(PathRecord *record, GError **error)
{
    g_autoptr(Swap) swap = g_new(Swap, 1);
    *swap = (Swap){.record = record, .staged = -1};
    swap->installed = installed_open(record->path, error);
    if (!swap->installed)
        return NULL;
    if (!g_str_equal(swap->installed->path, record->path)) {
        set_error(error, ERROR_FAILED, "%s has become a symlink", record->path);
        return NULL;
    }
    swap->old_hash = file_hash_fd(swap->installed->fd, record->path, error);
    swap->active = path_record_find(record, swap->old_hash);
    return swap->old_hash ? g_steal_pointer(&swap) : NULL;
}

void swap_free(Swap *swap)
{
    g_clear_pointer(&swap->installed, installed_free);
    close_fd(&swap->staged);
    g_free(swap->old_hash);
    g_free(swap->new_hash);
    g_free(swap);
}

bool swap_is_possible(const Swap *swap, Successor successor, GError **error)
{
    if (swap->record->pending.spare_name)
        return fail(error, ERROR_FAILED, "an earlier change of %s cannot be finished yet",
                    swap->record->path);
    return installed_is_replaceable(swap->installed, successor, error);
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

bool swap_stage(Swap *swap, const char *source, const int64_t *mtime, GError **error)
{
    const Installed *installed = swap->installed;
    AUTO_FD int copy = openat(installed->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (copy < 0)
        return fail_errno(error, "cannot create a file beside %s", installed->path);
    /* A program cannot be started while it is open for writing. */
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", copy);
    swap->staged = open(link, O_RDONLY | O_CLOEXEC);
    if (swap->staged < 0)
        return fail_errno(error, "cannot read the copy of %s", source);
    if (!fill(installed, copy, source, mtime, error))
        return false;
    swap->new_hash = file_hash_fd(swap->staged, source, error);
    return swap->new_hash != NULL;
}

bool swap_all(Journal *journal, const GPtrArray *swaps, bool is_rollback, const Monitor *monitor,
              GError **error)
{
    g_autofree char *set = swaps->len > 1 ? g_uuid_string_random() : NULL;
    g_autofree ExchangeSite *sites = g_new(ExchangeSite, swaps->len);
    for (guint i = 0; i < swaps->len; i++) {
        const Swap *swap = swaps->pdata[i];
        const Installed *installed = swap->installed;
        sites[i] =
            (ExchangeSite){swap->record, installed->directory, installed->name, swap->staged};
        swap->record->pending = (Exchange){
            .spare_name = spare_name_new(installed->name),
            .old_hash = g_strdup(swap->old_hash),
            .new_hash = g_strdup(swap->new_hash),
            .set = g_strdup(set),
            .is_rollback = is_rollback,
        };
    }
    for (guint i = 0; i < swaps->len; i++) {
        if (!journal_save(journal, sites[i].record, error)) {
            exchange_settle(journal, sites, swaps->len, monitor, NULL);
            return false;
        }
    }
    return exchange_perform(journal, sites, swaps->len, monitor, error);
}
