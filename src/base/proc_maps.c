#include "base/proc_maps.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

struct ProcMaps {
    FILE *file; /* or NULL */
    char *line;
    size_t capacity;
};

/* Reads a number and the separator after it. sscanf() is too slow for look-ahead. */
static bool take_number(char **text, int base, char separator, uint64_t *number)
{
    char *start = *text;
    *number = strtoull(start, text, base);
    return *text > start && *(*text)++ == separator;
}

static void unescape_line_ends(char *name)
{
    static const char escape[] = "\\012";
    for (char *at = name; (at = strstr(at, escape)); *at++ = '\n')
        memmove(at + 1, at + strlen(escape), strlen(at + strlen(escape)) + 1);
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE NAME" */
bool proc_maps_parse_line(char *line, MapsEntry *entry)
{
    enum { PERMISSIONS_LENGTH = sizeof "rwxp " - 1 };
    char *rest = line;
    if (!take_number(&rest, 16, '-', &entry->start) || !take_number(&rest, 16, ' ', &entry->end) ||
        strnlen(rest, PERMISSIONS_LENGTH) < PERMISSIONS_LENGTH)
        return false;
    entry->writable = rest[1] == 'w';
    entry->executable = rest[2] == 'x';
    entry->shared = rest[3] == 's';
    rest += PERMISSIONS_LENGTH;

    uint64_t major_number;
    uint64_t minor_number;
    if (!take_number(&rest, 16, ' ', &entry->file_offset) ||
        !take_number(&rest, 16, ':', &major_number) || !take_number(&rest, 16, ' ', &minor_number))
        return false;
    entry->device = makedev(major_number, minor_number);
    entry->inode = strtoull(rest, &rest, 10);
    entry->name = rest + strspn(rest, " ");
    entry->name[strcspn(entry->name, "\n")] = '\0';
    unescape_line_ends(entry->name);
    return true;
}

bool proc_maps_cut_deleted(char *name)
{
    if (!g_str_has_suffix(name, DELETED_SUFFIX))
        return false;
    name[strlen(name) - strlen(DELETED_SUFFIX)] = '\0';
    return true;
}

ProcMaps *proc_maps_open(pid_t pid, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/maps", pid, tid);
    ProcMaps *maps = g_new0(ProcMaps, 1);
    maps->file = fopen(path, "re");
    return maps;
}

void proc_maps_free(ProcMaps *maps)
{
    g_clear_pointer(&maps->file, fclose);
    free(maps->line);
    g_free(maps);
}

bool proc_maps_next(ProcMaps *maps, MapsEntry *entry)
{
    while (maps->file && getline(&maps->line, &maps->capacity, maps->file) > 0) {
        if (proc_maps_parse_line(maps->line, entry))
            return true;
    }
    return false;
}
