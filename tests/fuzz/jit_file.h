/* What the fuzz targets of the JIT files share. */
#pragma once

#include "base/file.h"
#include "symbols/jit/description.h"
#include "symbols/jit/static_map.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool discard(const GString *text G_GNUC_UNUSED, void *data G_GNUC_UNUSED,
                    GError **error G_GNUC_UNUSED)
{
    return true;
}

static int fuzz_jit_file(JitFormat format, const uint8_t *data, size_t size)
{
    AUTO_FD int fd = memfd_create("input", MFD_CLOEXEC);
    file_write_all(fd, data, size, "input", NULL);
    g_autoptr(JitCode) code = jit_code_new(&(ClockPair){1, 1}, &(ClockPair){9, 5});
    jit_code_read(code, &(JitFile){format, fd}, NULL);
    size_t count;
    jit_write_static_map(code, 0, discard, NULL, &count, NULL);
    g_autoptr(Profile) profile = profile_new();
    const JitPiece *pieces = jit_code_pieces(code, &count);
    for (size_t i = 0; i < count; i++) {
        const JitPiece *found = jit_code_find(code, pieces[i].end - 1, pieces[i].time).piece;
        g_autoptr(JitDescription) description = jit_code_describe(code, found);
        PlacedPiece placed = jit_description_place(description, profile);
        placed_piece_locate(&placed, profile, pieces[i].end - 1);
    }
    return 0;
}
