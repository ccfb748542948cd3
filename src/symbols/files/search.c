#include "symbols/files/search.h"

#include "base/cleanup.h"
#include "base/proc_maps.h"
#include "symbols/files/debuginfod.h"
#include "symbols/files/rooted_file.h"

#include <elfutils/libdwelf.h>
#include <sys/auxv.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

enum {
    MAX_REMEMBERED_WARNINGS = 4096,
    MIN_BUILD_ID_DIGITS = 4,
    MAX_BUILD_ID_DIGITS = 128,
    PADDED_BUILD_ID_DIGITS = 40,
    CHECKSUM_CHUNK = 1 << 20,
};

struct Search {
    char *symfs;
    GStrv debug_directories;
    char *build_id_cache;
    const Monitor *monitor;
    bool may_download;
    Debuginfod *debuginfod;
    GHashTable *warnings;
};

Search *search_new(const SymbolizerOptions *options)
{
    Search *search = g_new0(Search, 1);
    search->symfs = g_strdup(options->symfs);
    search->debug_directories = g_strdupv((char **)options->debug_directories);
    const char *cache =
        options->build_id_cache ? options->build_id_cache : g_getenv("PERF_BUILDID_DIR");
    search->build_id_cache =
        cache ? g_strdup(cache) : g_build_filename(g_get_home_dir(), ".debug", NULL);
    search->monitor = options->monitor;
    search->may_download = !options->offline && debuginfod_is_wanted();
    search->warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return search;
}

void search_free(Search *search)
{
    g_clear_pointer(&search->debuginfod, debuginfod_disconnect);
    g_hash_table_unref(search->warnings);
    g_free(search->build_id_cache);
    g_strfreev(search->debug_directories);
    g_free(search->symfs);
    g_free(search);
}

const char *search_symfs(const Search *search)
{
    return search->symfs;
}

void search_warn_once(Search *search, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (g_hash_table_size(search->warnings) >= MAX_REMEMBERED_WARNINGS)
        g_hash_table_remove_all(search->warnings);
    if (g_hash_table_add(search->warnings, text))
        monitor_warn(search->monitor, "%s", text);
}

/* Only such an id may become part of a path or a URL. */
static bool is_build_id(const char *text)
{
    size_t length = text ? strspn(text, "0123456789abcdef") : 0;
    return length >= MIN_BUILD_ID_DIGITS && length <= MAX_BUILD_ID_DIGITS && !text[length];
}

/* The id, and the shorter ones that perf may have padded to give it. */
static GStrv spellings(const char *build_id)
{
    static const size_t SHORT_DIGITS[] = {32, 16};
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();
    if (!is_build_id(build_id))
        return g_strv_builder_end(ids);
    g_strv_builder_add(ids, build_id);
    for (size_t i = 0; i < G_N_ELEMENTS(SHORT_DIGITS); i++) {
        g_autofree char *shorter = g_strndup(build_id, SHORT_DIGITS[i]);
        if (strlen(build_id) == PADDED_BUILD_ID_DIGITS && build_ids_equal(shorter, build_id))
            g_strv_builder_add(ids, shorter);
    }
    return g_strv_builder_end(ids);
}

static char *path_by_id(const char *folder, const char *build_id, const char *suffix)
{
    return g_strdup_printf("%s/.build-id/%.2s/%s%s", folder, build_id, build_id + 2, suffix);
}

char *search_cached_kallsyms(const Search *search, const char *build_id)
{
    if (!is_build_id(build_id))
        return NULL;
    return g_build_filename(search->build_id_cache, "[kernel.kallsyms]", build_id, "kallsyms",
                            NULL);
}

/* What the file must be like, and the first that was. */
typedef struct {
    Search *search;
    const char *root;
    const char *identity;     /* or NULL */
    const uint32_t *checksum; /* from .gnu_debuglink, or NULL */
    bool (*is_useful)(const ElfFile *file);
    ElfFile *found;
    char *other_build; /* the first file that was there, but is not the one */
} WantedFile;

static bool has_code(const ElfFile *file)
{
    GElf_Shdr text;
    return !elf_file_section(file, ".text", &text) || text.sh_type != SHT_NOBITS;
}

static bool has_symbols(const ElfFile *file)
{
    GElf_Shdr header;
    return elf_file_section_of_type(file, SHT_SYMTAB, &header) ||
           elf_file_section(file, ".debug_info", &header) ||
           elf_file_section(file, ".debug_str", &header);
}

static bool has_checksum(const ElfFile *file, uint32_t expected)
{
    uint32_t checksum = 0;
    for (uint64_t offset = 0; offset < elf_file_size(file); offset += CHECKSUM_CHUNK) {
        size_t size = MIN(CHECKSUM_CHUNK, elf_file_size(file) - offset);
        g_autoptr(GBytes) chunk = elf_file_read(file, offset, size);
        if (!chunk)
            return false;
        checksum = crc32(checksum, g_bytes_get_data(chunk, NULL), size);
    }
    return checksum == expected;
}

/* Takes the reference to `candidate`, which may be NULL. */
static void consider(WantedFile *wanted, ElfFile *candidate)
{
    g_autoptr(ElfFile) file = candidate;
    if (!file || !wanted->is_useful(file))
        return;
    bool matches = wanted->identity ? elf_file_has_identity(file, wanted->identity)
                                    : !wanted->checksum || has_checksum(file, *wanted->checksum);
    if (matches)
        wanted->found = g_steal_pointer(&file);
    else if (!wanted->other_build)
        wanted->other_build = g_strdup(elf_file_path(file));
}

static void try_file(WantedFile *wanted, const char *root, const char *path)
{
    if (wanted->found)
        return;
    AUTO_FD int fd = rooted_file_open(root, path, NULL);
    g_autofree char *name = rooted_file_name(root, path);
    if (fd >= 0)
        consider(wanted, elf_file_open_fd(fd, name, NULL));
}

/* A path as the recorded process saw it. A file elsewhere serves only if it can be checked. */
static void try_recorded_path(WantedFile *wanted, const char *path)
{
    const char *symfs = wanted->search->symfs;
    bool can_check = wanted->identity || wanted->checksum;
    if (symfs) {
        /* Users fill this folder with symlinks that lead out of it, and with whole images. */
        try_file(wanted, symfs, path);
        g_autofree char *joined = rooted_file_name(symfs, path);
        try_file(wanted, NULL, joined);
    }
    if (wanted->root && (!symfs || can_check))
        try_file(wanted, wanted->root, path);
    if ((!symfs && !wanted->root) || can_check)
        try_file(wanted, NULL, path);
}

static void try_debug_directories(WantedFile *wanted, const char *relative)
{
    for (char **folder = wanted->search->debug_directories; folder && *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, relative, NULL);
        try_file(wanted, NULL, path);
    }
    g_autofree char *path = g_build_filename(SYSTEM_DEBUG_DIRECTORY, relative, NULL);
    try_recorded_path(wanted, path);
}

static void try_by_id(WantedFile *wanted, const char *debug_suffix,
                      const char *const *cache_suffixes)
{
    g_auto(GStrv) ids = spellings(wanted->identity);
    for (char **id = ids; *id; id++) {
        g_autofree char *relative = path_by_id("", *id, debug_suffix);
        try_debug_directories(wanted, relative);
        for (const char *const *suffix = cache_suffixes; *suffix; suffix++) {
            g_autofree char *path = path_by_id(wanted->search->build_id_cache, *id, *suffix);
            try_file(wanted, NULL, path);
        }
    }
}

static void try_download(WantedFile *wanted, DebuginfodKind kind)
{
    Search *search = wanted->search;
    if (wanted->found || !search->may_download || !is_build_id(wanted->identity))
        return;
    g_autoptr(GError) error = NULL;
    if (!search->debuginfod &&
        !(search->debuginfod = debuginfod_connect(search->monitor, &error))) {
        search_warn_once(search, "DEBUGINFOD_URLS is ignored: %s", error->message);
        search->may_download = false;
        return;
    }
    g_auto(GStrv) ids = spellings(wanted->identity);
    for (char **id = ids; *id && !wanted->found; id++)
        consider(wanted, debuginfod_fetch(search->debuginfod, kind, *id));
}

static void try_debug_file_by_id(WantedFile *wanted)
{
    try_by_id(wanted, ".debug", (const char *[]){"/debug", "/elf", NULL});
}

static ElfFile *open_own_vdso(void)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!image || image->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    g_autoptr(GBytes) bytes = g_bytes_new_static(image, size);
    return elf_file_open_bytes(bytes, "[vdso]", NULL);
}

static void try_module_path(WantedFile *wanted, const Module *module)
{
    if (module->kind == MODULE_VDSO && (module->build_id || g_str_equal(module->path, "[vdso]")))
        consider(wanted, open_own_vdso());
    if (module->kind != MODULE_ELF)
        return;
    g_autofree char *path = g_strdup(module->path);
    if (module->build_id)
        proc_maps_cut_deleted(path);
    try_recorded_path(wanted, path);
    if (wanted->search->symfs && module->build_id) {
        g_autofree char *name = g_path_get_basename(path);
        g_autofree char *beside = g_build_filename(wanted->search->symfs, name, NULL);
        try_file(wanted, NULL, beside);
    }
}

ElfFile *search_binary(Search *search, const Module *module)
{
    WantedFile wanted = {search, module->root, module->build_id, .is_useful = has_code};
    if (module->kind == MODULE_KERNEL) {
        try_debug_file_by_id(&wanted);
        try_download(&wanted, DEBUGINFOD_DEBUG_FILE);
    } else {
        try_module_path(&wanted, module);
        try_by_id(&wanted, "", (const char *[]){"/elf", "/vdso", "", NULL});
        try_download(&wanted, DEBUGINFOD_EXECUTABLE);
    }
    g_autofree char *other_build = wanted.other_build;
    if (!wanted.found && other_build && module->kind == MODULE_ELF)
        search_warn_once(search,
                         "%s is not the build that was recorded (build id %s), so it is not used; "
                         "put that build beneath a folder and name it with --symfs",
                         other_build, module->build_id);
    return wanted.found;
}

static void try_debug_link(WantedFile *wanted, const char *binary_path, const char *link)
{
    g_autofree char *folder = g_path_get_dirname(binary_path);
    g_autofree char *beside = g_build_filename(folder, link, NULL);
    g_autofree char *hidden = g_build_filename(folder, ".debug", link, NULL);
    try_recorded_path(wanted, beside);
    try_recorded_path(wanted, hidden);
    try_debug_directories(wanted, beside);
    try_debug_directories(wanted, link);
}

ElfFile *search_debug_file(Search *search, const ElfFile *binary, const char *root,
                           const char *path)
{
    WantedFile wanted = {search, root, elf_file_build_id(binary), .is_useful = has_symbols};
    try_debug_file_by_id(&wanted);
    uint32_t checksum;
    const char *link = dwelf_elf_gnu_debuglink(elf_file_handle(binary), &checksum);
    if (link) {
        wanted.checksum = &checksum;
        try_debug_link(&wanted, path, link);
        try_debug_link(&wanted, elf_file_path(binary), link);
    }
    try_download(&wanted, DEBUGINFOD_DEBUG_FILE);
    g_autofree char *other_build = wanted.other_build;
    if (!wanted.found && other_build)
        search_warn_once(search, "the debug file %s is for another build of %s, so it is not used",
                         other_build, path);
    return wanted.found;
}

ElfFile *search_shared_debug_file(Search *search, const ElfFile *debug_file, const char *root,
                                  const char *path, const char *build_id)
{
    WantedFile wanted = {search, root, build_id, .is_useful = has_symbols};
    try_debug_file_by_id(&wanted);
    g_autofree char *folder = g_path_get_dirname(elf_file_path(debug_file));
    g_autofree char *whole = path[0] == '/' ? g_strdup(path) : g_build_filename(folder, path, NULL);
    try_recorded_path(&wanted, whole);
    try_download(&wanted, DEBUGINFOD_DEBUG_FILE);
    g_free(wanted.other_build);
    if (!wanted.found)
        search_warn_once(search, "%s gives no source lines without %s, which is missing",
                         elf_file_path(debug_file), path);
    return wanted.found;
}
