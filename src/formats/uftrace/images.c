#include "formats/uftrace/images.h"

#include "base/order.h"
#include "formats/uftrace/files.h"

#define PATH_HEADER "# path name: "
#define BUILD_ID_HEADER "# build-id: "

enum { SIZE_DIGITS = 8 };

Image *image_new(const char *path, const char *build_id)
{
    Image *image = g_new0(Image, 1);
    image->path = g_strdup(path);
    image->build_id = g_strdup(build_id);
    image->symbols = g_array_new(FALSE, FALSE, sizeof(ImageSymbol));
    return image;
}

void image_free(Image *image)
{
    g_free(image->path);
    g_free(image->build_id);
    g_free(image->stem);
    g_free(image->text);
    g_array_unref(image->symbols);
    g_free(image);
}

/* "ADDRESS TYPE NAME", or since uftrace 0.14 "ADDRESS SIZE TYPE NAME". */
static void add_symbol(Image *image, char *line)
{
    char *rest;
    ImageSymbol symbol = {.start = g_ascii_strtoull(line, &rest, 16)};
    if (rest == line || *rest++ != ' ')
        return;
    if (strspn(rest, "0123456789abcdef") == SIZE_DIGITS && rest[SIZE_DIGITS] == ' ') {
        uint64_t size = g_ascii_strtoull(rest, &rest, 16);
        symbol.end = size ? symbol.start + size : 0;
        rest++;
    }
    if (!rest[0] || rest[1] != ' ')
        return;
    symbol.is_library_call = rest[0] == 'P';
    symbol.name = rest[0] == '?' ? NULL : rest + 2;
    g_array_append_val(image->symbols, symbol);
}

static int compare_symbols(const void *left_symbol, const void *right_symbol)
{
    const ImageSymbol *left = left_symbol;
    const ImageSymbol *right = right_symbol;
    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    return (left->name != NULL) - (right->name != NULL);
}

static char *read_symbol_file(const char *directory, const char *stem)
{
    g_autofree char *name = g_strconcat(stem, ".sym", NULL);
    return uftrace_read_text(directory, name, 0, NULL);
}

static char *header_value(const char *text, const char *header)
{
    const char *found = strstr(text, header);
    if (!found)
        return NULL;
    found += strlen(header);
    return g_strndup(found, strcspn(found, "\n"));
}

static bool is_for_another_image(const Image *image, const char *text)
{
    g_autofree char *build_id = header_value(text, BUILD_ID_HEADER);
    if (build_id && image->build_id)
        return !g_str_equal(build_id, image->build_id);
    g_autofree char *path = header_value(text, PATH_HEADER);
    return path && g_path_is_absolute(path) && g_path_is_absolute(image->path) &&
           !g_str_equal(path, image->path);
}

/* Of two images with one file name, the later has a suffix after its name. */
static void find_suffixed_file(Image *image, const char *directory)
{
    g_autofree char *prefix = g_strconcat(image->stem, "-", NULL);
    g_autoptr(GDir) files = g_dir_open(directory, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        if (!g_str_has_prefix(name, prefix) || !g_str_has_suffix(name, ".sym"))
            continue;
        g_autofree char *stem = g_strndup(name, strlen(name) - strlen(".sym"));
        g_autofree char *text = read_symbol_file(directory, stem);
        if (text && !is_for_another_image(image, text)) {
            g_free(image->stem);
            image->stem = g_steal_pointer(&stem);
            image->text = g_steal_pointer(&text);
            return;
        }
    }
}

static void load_symbols(Image *image, const char *directory)
{
    image->stem = g_path_get_basename(image->path);
    image->text = read_symbol_file(directory, image->stem);
    if (image->text && is_for_another_image(image, image->text)) {
        g_clear_pointer(&image->text, g_free);
        find_suffixed_file(image, directory);
    }
    char *rest = image->text;
    for (char *line; (line = uftrace_next_line(&rest));)
        add_symbol(image, line);
    g_array_sort(image->symbols, compare_symbols);
    for (size_t i = 0; i + 1 < image->symbols->len; i++) {
        ImageSymbol *symbol = &g_array_index(image->symbols, ImageSymbol, i);
        if (!symbol->end)
            symbol->end = symbol[1].start;
    }
}

const ImageSymbol *image_find(Image *image, const char *directory, uint64_t offset)
{
    if (!image->stem)
        load_symbols(image, directory);
    size_t before = COUNT_LEADING(i, image->symbols->len,
                                  g_array_index(image->symbols, ImageSymbol, i).start <= offset);
    const ImageSymbol *symbol =
        before ? &g_array_index(image->symbols, ImageSymbol, before - 1) : NULL;
    return symbol && symbol->name && offset < symbol->end ? symbol : NULL;
}
