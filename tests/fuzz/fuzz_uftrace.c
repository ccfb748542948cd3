/* The input is the files of one uftrace directory, in the order of NAMES, with SEPARATOR between.
 */
#include "base/file.h"
#include "formats/uftrace/reader.h"

#define SEPARATOR "\n--next--\n"

static const char *const NAMES[] = {"info",    "task.txt", "sid-ab.map", "app.sym",
                                    "app.dbg", "7.dat",    "8.dat",      "perf-cpu0.dat"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Scratch) scratch = scratch_new(NULL, NULL);
    for (size_t i = 0; scratch && i < G_N_ELEMENTS(NAMES) && size > 0; i++) {
        const uint8_t *end = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
        size_t length = end ? (size_t)(end - data) : size;
        g_autofree char *path = scratch_path(scratch, NAMES[i]);
        g_file_set_contents_full(path, (const char *)data, (gssize)length, 0, 0600, NULL);
        length += end ? strlen(SEPARATOR) : 0;
        data += length;
        size -= length;
    }
    if (!scratch)
        return 0;
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    Profile *profile = uftrace_read(scratch->path, NULL, NULL);
    g_clear_pointer(&profile, profile_free);
    profile = uftrace_read_with_segments(scratch->path, segments, NULL);
    g_clear_pointer(&profile, profile_free);
    return 0;
}
