#include "deploy/attributes.h"

#include <errno.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

/* Values (GBytes) by name; NULL with errno set. */
static GHashTable *read_extended(int fd)
{
    g_autoptr(GHashTable) values =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    g_autofree char *names = g_malloc(XATTR_LIST_MAX);
    g_autofree char *value = g_malloc(XATTR_SIZE_MAX);
    ssize_t size = flistxattr(fd, names, XATTR_LIST_MAX);
    if (size < 0 && errno != ENOTSUP)
        return NULL;
    for (ssize_t at = 0; at < size; at += strlen(names + at) + 1) {
        ssize_t length = fgetxattr(fd, names + at, value, XATTR_SIZE_MAX);
        if (length < 0)
            return NULL;
        g_hash_table_insert(values, g_strdup(names + at), g_bytes_new(value, length));
    }
    return g_steal_pointer(&values);
}

static bool has_value(GHashTable *values, const char *key, GBytes *value)
{
    GBytes *present = g_hash_table_lookup(values, key);
    return present && g_bytes_equal(present, value);
}

static bool set_extended(int fd, const char *key, GBytes *value, const char *name, GError **error)
{
    size_t size;
    const void *data = g_bytes_get_data(value, &size);
    return fsetxattr(fd, key, data, size, 0) == 0 ||
           fail_errno(error, "cannot keep the attribute %s of %s", key, name);
}

static bool copy_extended(int from, int to, const char *name, GError **error)
{
    g_autoptr(GHashTable) wanted = read_extended(from);
    g_autoptr(GHashTable) inherited = wanted ? read_extended(to) : NULL;
    if (!inherited)
        return fail_errno(error, "cannot read the attributes of %s", name);

    GHashTableIter each;
    void *key;
    void *value;
    for (g_hash_table_iter_init(&each, inherited); g_hash_table_iter_next(&each, &key, NULL);) {
        if (!g_hash_table_contains(wanted, key) && fremovexattr(to, key) < 0)
            return fail_errno(error, "cannot keep %s free of the attribute %s", name, (char *)key);
    }
    for (g_hash_table_iter_init(&each, wanted); g_hash_table_iter_next(&each, &key, &value);) {
        bool is_due = !g_str_equal(key, ACCESS_LIST) && !has_value(inherited, key, value);
        if (is_due && !set_extended(to, key, value, name, error))
            return false;
    }
    /* Last, since it may take away the permission to write that the others need. */
    GBytes *access_list = g_hash_table_lookup(wanted, ACCESS_LIST);
    return !access_list || set_extended(to, ACCESS_LIST, access_list, name, error);
}

bool attributes_copy(int from, int to, const char *name, GError **error)
{
    struct stat status;
    if (fstat(from, &status) < 0)
        return fail_errno(error, "cannot examine %s", name);
    if (fchown(to, status.st_uid, status.st_gid) < 0)
        return fail_errno(error, "cannot keep the owner and group of %s", name);
    if (!copy_extended(from, to, name, error))
        return false;
    mode_t mode = status.st_mode & (ACCESSPERMS | S_ISVTX);
    return fchmod(to, mode) == 0 || fail_errno(error, "cannot keep the mode of %s", name);
}

bool attributes_equal(int a, int b)
{
    struct stat first;
    struct stat second;
    if (fstat(a, &first) < 0 || fstat(b, &second) < 0 || first.st_mode != second.st_mode ||
        first.st_uid != second.st_uid || first.st_gid != second.st_gid)
        return false;

    g_autoptr(GHashTable) of_a = read_extended(a);
    g_autoptr(GHashTable) of_b = read_extended(b);
    if (!of_a || !of_b || g_hash_table_size(of_a) != g_hash_table_size(of_b))
        return false;
    GHashTableIter each;
    void *key;
    void *value;
    for (g_hash_table_iter_init(&each, of_a); g_hash_table_iter_next(&each, &key, &value);) {
        if (!has_value(of_b, key, value))
            return false;
    }
    return true;
}
