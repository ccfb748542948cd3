#include "formats/perf_data/perf_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/perf_data/header.h"
#include "formats/perf_data/stream.h"
#include "profile/recorded_time.h"

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" on a little-endian machine */
#define FIRST_VERSION_MAGIC "PERFFILE"

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
};

typedef struct {
    char *name; /* within a directory; NULL for the main file */
    GBytes *bytes;
    Stream stream;
} Part;

struct PerfFile {
    const Source *source;
    Header header;
    GArray *parts;       /* the main file first */
    GArray *piped_names; /* of PerfRecord: those that name events, which may come before them */
    bool is_unfinished;
    bool is_cut;
    bool is_data_whole; /* the main file has all of the data section that its header promises */
    bool has_warned;
};

static bool starts_with_magic(GBytes *bytes)
{
    Cursor cursor = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    uint64_t magic = cursor_u64(&cursor);
    return magic == MAGIC || magic == __builtin_bswap64(MAGIC) ||
           memcmp(&magic, FIRST_VERSION_MAGIC, sizeof magic) == 0;
}

static GBytes *main_content(const Source *source, GError **error)
{
    if (source->bytes)
        return g_bytes_ref(source->bytes);
    g_autofree char *path = g_build_filename(source->path, "data", NULL);
    return file_map(path, error);
}

bool perf_file_recognises(const Source *source)
{
    g_autoptr(GBytes) bytes = main_content(source, NULL);
    return bytes && starts_with_magic(bytes);
}

static void clear_part(void *item)
{
    Part *part = item;
    g_free(part->name);
    g_bytes_unref(part->bytes);
}

/* Takes `name` and `bytes`. */
static Stream *add_part(PerfFile *file, char *name, GBytes *bytes)
{
    Part part = {.name = name, .bytes = bytes};
    part.stream.records = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    if (file->parts->len)
        part.stream.records.swap = g_array_index(file->parts, Part, 0).stream.records.swap;
    g_array_append_val(file->parts, part);
    return &g_array_index(file->parts, Part, file->parts->len - 1).stream;
}

static bool read_piped_record(void *data, const PerfRecord *record, GError **error)
{
    PerfFile *file = data;
    Cursor body = record->body;
    if (record->type == RECORD_ATTR) {
        cursor_u32(&body);
        uint32_t size = cursor_u32(&body);
        body = record->body;
        Cursor attr = cursor_slice(&body, size ? size : PERF_ATTR_SIZE_VER0);
        return !body.failed && header_add_event(&file->header, attr, body, error);
    }
    if (record->type == RECORD_BUILD_ID)
        header_read_build_id(&file->header, record->misc, body);
    else if (record->type == RECORD_EVENT_TYPE || record->type == RECORD_EVENT_UPDATE ||
             record->type == RECORD_FEATURE)
        g_array_append_vals(file->piped_names, record, 1);
    return true;
}

static bool read_pipe(PerfFile *file, Stream *stream, GError **error)
{
    stream->may_end_in_text = true;
    if (!stream_walk_header(stream, read_piped_record, file, error))
        return false;
    for (size_t i = 0; i < file->piped_names->len; i++) {
        PerfRecord record = g_array_index(file->piped_names, PerfRecord, i);
        if (record.type == RECORD_FEATURE) {
            uint64_t feature = cursor_u64(&record.body);
            header_read_feature(&file->header, feature, record.body);
        } else if (record.type == RECORD_EVENT_TYPE) {
            header_read_event_type(&file->header, record.body);
        } else {
            header_read_event_update(&file->header, record.body);
        }
    }
    return true;
}

/* Reads an offset and a size from `table`, and gives those bytes of the file; failed if absent. */
static Cursor read_section(Cursor *table, Cursor whole)
{
    cursor_seek(&whole, cursor_u64(table));
    Cursor section = cursor_slice(&whole, cursor_u64(table));
    section.failed |= table->failed;
    return section;
}

static bool read_events(PerfFile *file, Cursor *fields, Cursor whole, GError **error)
{
    size_t offset = fields->position;
    uint64_t entry_size = cursor_u64(fields);
    Cursor entries = read_section(fields, whole);
    if (entries.failed || entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE ||
        entries.size % entry_size != 0)
        return fail(error, ERROR_CORRUPT,
                    "the table of events that offset %zu points to is cut short or corrupt",
                    offset);
    while (cursor_left(&entries)) {
        Cursor attr = cursor_slice(&entries, entry_size - SECTION_SIZE);
        Cursor ids = read_section(&entries, whole);
        if (ids.failed)
            return fail(error, ERROR_CORRUPT,
                        "the ids of the event at offset %zu lie outside the file",
                        (size_t)(attr.data - whole.data));
        if (!header_add_event(&file->header, attr, ids, error))
            return false;
    }
    return true;
}

static bool has_bit(const uint64_t *mask, unsigned bit)
{
    return mask[bit / 64] >> bit % 64 & 1;
}

/* The mask is in words of the writer's size, which only matters in the other byte order. */
static void read_feature_mask(Cursor *fields, uint64_t mask[FEATURE_COUNT / 64])
{
    for (size_t i = 0; i < FEATURE_COUNT / 64; i++)
        mask[i] = cursor_u64(fields);
    bool has_short_words = fields->swap && !has_bit(mask, FEATURE_HOST);
    for (size_t i = 0; has_short_words && i < FEATURE_COUNT / 64; i++)
        mask[i] = mask[i] << 32 | mask[i] >> 32;
}

static void read_features(PerfFile *file, const uint64_t *mask, Cursor table, Cursor whole)
{
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!has_bit(mask, feature))
            continue;
        Cursor body = read_section(&table, whole);
        file->is_cut |= body.failed;
        if (!body.failed && !header_read_feature(&file->header, feature, body))
            monitor_warn(file->source->monitor,
                         "%s: %s at offset %zu is malformed; the samples are not affected",
                         file->source->name,
                         feature == FEATURE_BUILD_IDS ? "the table of build ids" : "a feature",
                         (size_t)(body.data - whole.data));
    }
}

static bool read_sections(PerfFile *file, Stream *stream, GError **error)
{
    Cursor whole = stream->records;
    Cursor fields = whole;
    if (whole.size < FILE_HEADER_SIZE)
        return fail(error, ERROR_CORRUPT, "ends at offset %zu, within its header", whole.size);
    if (!read_events(file, &fields, whole, error))
        return false;
    size_t offset = fields.position;
    uint64_t start = cursor_u64(&fields);
    uint64_t size = cursor_u64(&fields);
    if (start < FILE_HEADER_SIZE || !cursor_seek(&stream->records, start))
        return fail(error, ERROR_CORRUPT,
                    "the data that offset %zu points to is not in the file, which is cut short or "
                    "corrupt",
                    offset);
    cursor_skip(&fields, SECTION_SIZE);
    uint64_t mask[FEATURE_COUNT / 64];
    read_feature_mask(&fields, mask);
    file->header.is_directory = has_bit(mask, FEATURE_DIRECTORY);

    /* perf writes the size and the features when it ends. */
    file->is_unfinished = size == 0;
    file->is_cut = size > whole.size - start;
    file->is_data_whole = !file->is_unfinished && !file->is_cut;
    if (file->is_data_whole) {
        stream->records.size = start + size;
        Cursor table = whole;
        cursor_seek(&table, start + size);
        read_features(file, mask, table, whole);
    }
    return true;
}

static bool read_main_file(PerfFile *file, GError **error)
{
    GBytes *bytes = main_content(file->source, error);
    if (!bytes)
        return false;
    Stream *stream = add_part(file, NULL, bytes);
    uint64_t magic = cursor_u64(&stream->records);
    stream->records.swap = magic != MAGIC;
    if (magic != MAGIC && magic != __builtin_bswap64(MAGIC))
        return fail(error, ERROR_UNSUPPORTED, "is not in the format of perf 3.2 and later");
    bool is_pipe = cursor_u64(&stream->records) == PIPE_HEADER_SIZE;
    if (!(is_pipe ? read_pipe(file, stream, error) : read_sections(file, stream, error)))
        return false;
    header_finish(&file->header);
    return file->header.events->len > 0 ||
           fail(error, ERROR_CORRUPT, "has no event up to its end at offset %zu; did perf fail?",
                g_bytes_get_size(bytes));
}

/* `perf record --threads` leaves the samples in data.0, data.1, ... beside the main file. */
static bool add_thread_files(PerfFile *file, GError **error)
{
    const Source *source = file->source;
    if (source->bytes && !file->header.is_directory)
        return true;
    if (source->bytes && (!source->path || !g_str_has_suffix(source->path, "data")))
        return fail(error, ERROR_UNSUPPORTED,
                    "is only the start of a recording made with --threads; give its whole folder");
    g_autofree char *folder =
        source->bytes ? g_path_get_dirname(source->path) : g_strdup(source->path);
    g_autoptr(DIR) entries = opendir(folder);
    if (!entries)
        return fail_errno(error, "cannot list %s", folder);
    guint64 last = 0;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(entries));) {
        guint64 number;
        if (!g_str_has_prefix(entry->d_name, "data.") ||
            !g_ascii_string_to_unsigned(entry->d_name + strlen("data."), 10, 0, G_MAXINT, &number,
                                        NULL))
            continue;
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        GBytes *bytes = file_map(path, error);
        if (!bytes)
            return false;
        add_part(file, g_strdup(entry->d_name), bytes);
        last = MAX(last, number);
        count++;
    }
    if (file->header.is_directory && count != last + 1)
        monitor_warn(source->monitor, "%s: some data.N files are missing, and their samples too",
                     source->name);
    return true;
}

static int compare_parts(const void *left, const void *right)
{
    return g_strcmp0(((const Part *)left)->name, ((const Part *)right)->name);
}

PerfFile *perf_file_open(const Source *source, GError **error)
{
    g_autoptr(PerfFile) file = g_new0(PerfFile, 1);
    file->source = source;
    header_init(&file->header);
    file->parts = g_array_new(FALSE, FALSE, sizeof(Part));
    g_array_set_clear_func(file->parts, clear_part);
    file->piped_names = g_array_new(FALSE, FALSE, sizeof(PerfRecord));
    if (!read_main_file(file, error) || !add_thread_files(file, error))
        return NULL;
    g_array_sort(file->parts, compare_parts);
    return g_steal_pointer(&file);
}

void perf_file_free(PerfFile *file)
{
    header_clear(&file->header);
    g_array_unref(file->parts);
    g_array_unref(file->piped_names);
    g_free(file);
}

size_t perf_file_event_count(const PerfFile *file)
{
    return file->header.events->len;
}

const PerfEvent *perf_file_event(const PerfFile *file, size_t index)
{
    return file->header.events->pdata[index];
}

const PerfEvent *perf_file_event_by_id(const PerfFile *file, uint64_t id)
{
    uint32_t index = id_table_find(&file->header.event_index, id, 0);
    return index == ID_NONE ? NULL : perf_file_event(file, index);
}

const PerfEvent *perf_file_event_of(const PerfFile *file, const PerfRecord *record)
{
    /* perf sees to it that every event has its id in the same place. */
    const PerfEvent *first = perf_file_event(file, 0);
    uint64_t id;
    if (file->header.events->len == 1 || !record_event_id(record, &first->layout, &id) || id == 0)
        return first;
    const PerfEvent *event = perf_file_event_by_id(file, id);
    return event || record->type == PERF_RECORD_SAMPLE ? event : first;
}

const char *perf_file_build_id(const PerfFile *file, const char *path)
{
    return g_hash_table_lookup(file->header.build_ids, path);
}

/*
 * perf enables its events on exec where it samples only the command that it starts. Otherwise a
 * command says how long to record, and is mostly `sleep`.
 */
static void note_if_timed(const PerfFile *file, Profile *profile)
{
    const char *command_line = profile_fact(profile, "command");
    bool is_timed = command_line != NULL;
    for (size_t i = 0; i < perf_file_event_count(file); i++)
        is_timed &= !perf_file_event(file, i)->attr.enable_on_exec;
    if (!is_timed)
        return;
    g_autoptr(GRegex) sleep = g_regex_new("[ /]sleep ([0-9.]+[smh]?) *$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(sleep, command_line, 0, &match)) {
        profile_set_timed(profile, !strstr(command_line, " -- "));
        return;
    }
    profile_set_timed(profile, true);
    /* The samples of a process that is often idle span less than this. */
    g_autofree char *length = g_match_info_fetch(match, 1);
    double seconds;
    if (text_parse_duration(length, &seconds, NULL))
        profile_set_recorded_ns(profile, (uint64_t)(seconds * NS_PER_SECOND));
}

void perf_file_copy_facts(const PerfFile *file, Profile *profile)
{
    GHashTableIter facts;
    g_hash_table_iter_init(&facts, file->header.facts);
    for (void *name, *text; g_hash_table_iter_next(&facts, &name, &text);)
        profile_set_fact(profile, name, text);
    note_if_timed(file, profile);
}

int64_t perf_file_wall_time(const PerfFile *file, uint64_t time)
{
    uint64_t wall_time = file->header.wall_time + (time - file->header.clock_time);
    return file->header.wall_time && wall_time <= INT64_MAX ? (int64_t)wall_time : 0;
}

static void warn_of_gaps(const PerfFile *file)
{
    const Source *source = file->source;
    if (file->is_unfinished)
        monitor_warn(source->monitor,
                     "%s is unfinished: perf was killed or is still running; using what is there",
                     source->name);
    for (size_t i = 0; i < file->parts->len; i++) {
        const Part *part = &g_array_index(file->parts, Part, i);
        if (!file->is_unfinished && (part->stream.is_cut || (i == 0 && file->is_cut)))
            monitor_warn(source->monitor, "%s%s%s is cut short; using the records up to offset %zu",
                         source->name, part->name ? "/" : "", part->name ? part->name : "",
                         part->stream.end);
        if (part->stream.has_hardware_trace)
            monitor_warn(source->monitor,
                         "%s holds a hardware trace, which is left out; `perf inject --itrace` "
                         "turns it into samples",
                         source->name);
    }
}

bool perf_file_walk(PerfFile *file, PerfVisitor visit, void *data, GError **error)
{
    for (size_t i = 0; i < file->parts->len; i++) {
        Part *part = &g_array_index(file->parts, Part, i);
        if (!stream_walk(&part->stream, visit, data, error)) {
            if (part->name)
                g_prefix_error(error, "%s: ", part->name);
            return false;
        }
        if (i == 0 && file->is_data_whole && part->stream.end != part->stream.records.size)
            return fail(error, ERROR_CORRUPT,
                        "the record at offset %zu runs past the end of the data; the file is "
                        "corrupt",
                        part->stream.end);
    }
    if (!file->has_warned)
        warn_of_gaps(file);
    file->has_warned = true;
    return true;
}
