#include "support/test.h"

#include "base/proc_maps.h"

#include <sys/sysmacros.h>

TEST(line_gives_every_field)
{
    char line[] = "7f00-8f00 rwxs 00002000 fe:01 77      /opt/my app\\012v2 (deleted)\n";
    MapsEntry entry;
    g_assert_true(proc_maps_parse_line(line, &entry));
    g_assert_cmphex(entry.start, ==, 0x7f00);
    g_assert_cmphex(entry.end, ==, 0x8f00);
    g_assert_cmphex(entry.file_offset, ==, 0x2000);
    g_assert_cmpuint(entry.device, ==, makedev(0xfe, 1));
    g_assert_cmpuint(entry.inode, ==, 77);
    g_assert_true(entry.writable && entry.executable && entry.shared);
    g_assert_true(proc_maps_cut_deleted(entry.name));
    g_assert_cmpstr(entry.name, ==, "/opt/my app\nv2");
}

TEST(other_lines_of_smaps_are_no_entries)
{
    const char *const lines[] = {"", "AnonHugePages:  0 kB", "VmFlags: rd ex", "10-20", "10-20 r"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autofree char *line = g_strdup(lines[i]);
        g_assert_false(proc_maps_parse_line(line, &(MapsEntry){0}));
    }
}

TEST(own_code_is_in_an_executable_entry)
{
    uint64_t address = (uintptr_t)proc_maps_open;
    g_autoptr(ProcMaps) maps = proc_maps_open(getpid(), getpid());
    size_t holders = 0;
    for (MapsEntry entry; proc_maps_next(maps, &entry);)
        holders += entry.executable && address >= entry.start && address < entry.end;
    g_assert_cmpuint(holders, ==, 1);
}
