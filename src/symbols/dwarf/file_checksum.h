/* The MD5 that DWARF 5 may keep of each source file. libdw reads past it and does not tell. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* `index` is as for dwarf_filesrc(). Fills 16 bytes; false if the unit has none for that file. */
bool unit_file_md5(Dwarf_Die *unit, size_t index, uint8_t *md5);
