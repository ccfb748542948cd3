#include "base/lines.h"
#include "trace/inputs/inputs.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *words[] = {"program", "-n{n}", "{flags...}", NULL};
    g_autoptr(GArray) wanted = parameters_new();
    placeholders_find(words, wanted);
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    g_autofree char *text = lines_plain_text(bytes, "inputs", NULL);
    g_autoptr(GArray) rows =
        text ? inputs_parse(text, &(InputsOptions){"inputs", wanted}, NULL) : NULL;
    for (size_t i = 0; rows && i < rows->len; i++)
        g_strfreev(placeholders_fill(words, g_array_index(rows, InputRow, i).parameters, NULL));
    return 0;
}
