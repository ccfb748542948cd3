/* Usage: mutate ORIGINAL REWRITTEN COUNT SEED. Prints "KIND CAUGHT TRIED" for each kind. */
#include "mutation.h"

#include "rewrite/check/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_caught(const ElfImage *original, GBytes *mutant)
{
    g_autoptr(ElfImage) image = image_parse(mutant, NULL);
    g_auto(CheckReport) report = {0};
    return !image || !check_images(original, image, &report, NULL) || report.faults->len > 0;
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"code", "tables", "patches", "call-sites", "unwind-rules"};
    g_autoptr(ElfImage) original = argc == 5 ? image_open(argv[1], NULL) : NULL;
    g_autoptr(ElfImage) rewritten = original ? image_open(argv[2], NULL) : NULL;
    if (!rewritten || is_caught(original, rewritten->content))
        return EXIT_FAILURE;
    g_autoptr(GRand) random = g_rand_new_with_seed(strtoul(argv[4], NULL, 10));
    g_autoptr(Mutator) mutator = mutator_new(original, rewritten, random);
    for (MutationKind kind = 0; kind < MUTATION_KINDS; kind++) {
        size_t caught = 0;
        size_t tried = 0;
        for (; tried < strtoul(argv[3], NULL, 10) / MUTATION_KINDS; tried++) {
            uint64_t address;
            g_autoptr(GBytes) mutant = mutator_next(mutator, kind, &address);
            if (!mutant)
                break;
            if (is_caught(original, mutant))
                caught++;
            else
                fprintf(stderr, "missed a change of %s at %" PRIx64 "\n", names[kind], address);
        }
        printf("%s %zu %zu\n", names[kind], caught, tried);
    }
    return EXIT_SUCCESS;
}
