/* Any bytes as a program to rewrite, or as two files to check. */
#include "rewrite/candidate.h"
#include "rewrite/check/check.h"
#include "rewrite/code/references.h"
#include "rewrite/eligibility.h"

/* Sets of addresses cost a bit for each, and the fuzzer soon asks for all that are allowed. */
enum { LARGEST_SPAN = 16 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void rewrite(const ElfImage *image)
{
    g_autoptr(Program) program = program_read(image, NULL);
    g_autoptr(GPtrArray) bodies = program ? bodies_read(program, NULL) : NULL;
    if (!bodies || bodies_count(bodies) == 0)
        return;
    g_autoptr(GArray) layout = layout_unchanged(bodies);
    g_auto(CheckReport) report = {0};
    g_bytes_unref(candidate_make(program, bodies, layout, NULL, &report, NULL, NULL));
}

/* An input may be two files: an original, and after it what claims to be made from that. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *second = size > SELFMAG ? memmem(data + 1, size - 1, ELFMAG, SELFMAG) : NULL;
    size_t first_size = second ? (size_t)(second - data) : size;
    g_autoptr(GBytes) first_file = g_bytes_new(data, first_size);
    g_autoptr(ElfImage) original = image_parse(first_file, NULL);
    if (eligibility_of_bytes(first_file) != ELIGIBLE || span_size(original->loaded) > LARGEST_SPAN)
        return 0;
    if (!second) {
        rewrite(original);
        return 0;
    }
    g_autoptr(GBytes) second_file = g_bytes_new(second, size - first_size);
    g_autoptr(ElfImage) rewritten = image_parse(second_file, NULL);
    g_auto(CheckReport) report = {0};
    if (rewritten)
        check_images(original, rewritten, &report, NULL);
    return 0;
}
