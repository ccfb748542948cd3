/* Usage: move-all ORIGINAL OUTPUT SEED. Exits with 3 if it refuses the file. */
#include "shuffled.h"

#include "base/file.h"
#include "rewrite/eligibility.h"

#include <inttypes.h>
#include <stdlib.h>

enum { EXIT_REFUSED = 3 };

static void print_message(void *data, MessageLevel level, const char *text)
{
    (void)data;
    (void)level;
    printf("%s\n", text);
}

static int refuse(const char *reason)
{
    printf("refused: %s\n", reason);
    return EXIT_REFUSED;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    g_autoptr(GError) error = NULL;
    Eligibility eligibility;
    if (!eligibility_of_path(argv[1], &eligibility, &error))
        return refuse(error->message);
    if (eligibility != ELIGIBLE)
        return refuse(eligibility_reason(eligibility));

    g_autoptr(ElfImage) image = image_open(argv[1], &error);
    g_autoptr(GRand) random = g_rand_new_with_seed(strtoul(argv[3], NULL, 10));
    g_auto(CheckReport) report = {0};
    g_autofree char *shares = NULL;
    Monitor monitor = {print_message, .cancel_fd = -1};
    g_autoptr(GBytes) file =
        image ? rewrite_shuffled(image, random, &report, &shares, &monitor, &error) : NULL;
    if (!file ||
        !file_write(argv[2], g_bytes_get_data(file, NULL), g_bytes_get_size(file), 0755, &error))
        return refuse(error->message);
    printf("%schecked %" PRIu64 " instructions in %" PRIu64 " functions\n", shares,
           report.instructions, report.functions);
    return EXIT_SUCCESS;
}
