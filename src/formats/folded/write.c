/* Stacks are merged as lists of small numbers, and their text is written once. */
#include "base/text.h"
#include "formats/format.h"
#include "profile/grouping.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    MAX_COUNT_TEXT = sizeof " 18446744073709551615\n",
    SHORT_NAME = 32,
    HUGE_PAGE = 2 << 20,
    PIECE_BYTES = 1 << 20,
};

typedef struct {
    const char *text; /* ends in ';' */
    size_t length;
    char start[SHORT_NAME]; /* a copy of a fixed size needs no call */
} Name;

typedef struct {
    const Sample *example;
    uint64_t value;
} Row;

typedef struct {
    Grouping *grouping;
    GStringChunk *texts;
    GArray *names;      /* of Name, all different */
    uint32_t *name_ids; /* by group */
    GArray *rows;       /* of Row */
    IdTable row_index;
    GArray *path;
    GArray *other_path;
    size_t size; /* the most that the text can take */
    size_t longest_row;
} Folder;

static void folder_clear(Folder *folder)
{
    grouping_free(folder->grouping);
    g_string_chunk_free(folder->texts);
    g_array_unref(folder->names);
    g_free(folder->name_ids);
    g_array_unref(folder->rows);
    id_table_clear(&folder->row_index);
    g_array_unref(folder->path);
    g_array_unref(folder->other_path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Folder, folder_clear)

/* Code without a name goes by its binary's, in brackets, as in stackcollapse-perf.pl. */
static void spell_name(GString *text, const Group *group)
{
    bool by_binary = group->binary && g_str_equal(group->name, UNKNOWN_NAME);
    const char *name = by_binary ? path_last_part(group->binary) : group->name;
    bool needs_brackets = by_binary && name[0] != '[';
    g_string_assign(text, needs_brackets ? "[" : "");
    text_append_printable(text, *name ? name : UNKNOWN_NAME);
    g_strdelimit(text->str, ";", ':');
    g_string_append(text, needs_brackets ? "];" : ";");
}

static void name_groups(Folder *folder)
{
    g_auto(IdTable) index = {0};
    g_autoptr(GString) text = g_string_new(NULL);
    folder->name_ids = g_new(uint32_t, folder->grouping->groups->len);
    for (GroupId id = 0; id < folder->grouping->groups->len; id++) {
        spell_name(text, grouping_group(folder->grouping, id));
        Name name = {g_string_chunk_insert_const(folder->texts, text->str), text->len};
        memcpy(name.start, text->str, MIN(text->len, SHORT_NAME));
        folder->name_ids[id] = id_table_intern(&index, (uintptr_t)name.text, 0, folder->names->len);
        if (folder->name_ids[id] == folder->names->len)
            g_array_append_val(folder->names, name);
    }
}

/* Fills `path` with the ids of the sample's names, leaf first. */
static const uint32_t *name_path(const Folder *folder, const Sample *sample, GArray *path)
{
    grouping_path(folder->grouping, sample, path);
    uint32_t *ids = (uint32_t *)path->data;
    for (size_t i = 0, depth = path->len; i < depth; i++)
        ids[i] = folder->name_ids[ids[i]];
    return ids;
}

static bool row_has_path(Folder *folder, const Row *row)
{
    const uint32_t *ids = name_path(folder, row->example, folder->other_path);
    return folder->other_path->len == folder->path->len &&
           memcmp(ids, folder->path->data, folder->path->len * sizeof *ids) == 0;
}

static void add_sample(Folder *folder, const Sample *sample)
{
    const uint32_t *ids = name_path(folder, sample, folder->path);
    uint64_t hash = 0;
    size_t length = MAX_COUNT_TEXT;
    for (size_t i = 0; i < folder->path->len; i++) {
        hash = hash_mix(hash, ids[i]);
        length += g_array_index(folder->names, Name, ids[i]).length;
    }
    for (uint32_t round = 0;; round++) {
        uint32_t index = id_table_intern(&folder->row_index, hash, round, folder->rows->len);
        if (index == folder->rows->len) {
            g_array_append_vals(folder->rows, &(Row){sample, sample->value}, 1);
            folder->size += length;
            folder->longest_row = MAX(folder->longest_row, length);
            return;
        }
        Row *row = &g_array_index(folder->rows, Row, index);
        if (row_has_path(folder, row)) {
            row->value = saturating_add(row->value, sample->value);
            return;
        }
    }
}

static char *write_row(Folder *folder, const Row *row, char *out)
{
    const uint32_t *ids = name_path(folder, row->example, folder->path);
    const Name *names = (const Name *)folder->names->data;
    for (size_t i = folder->path->len; i-- > 0;) {
        const Name *name = &names[ids[i]];
        if (name->length <= SHORT_NAME)
            memcpy(out, name->start, SHORT_NAME);
        else
            memcpy(out, name->text, name->length);
        out += name->length;
    }
    out--;
    return out + snprintf(out, MAX_COUNT_TEXT, " %" PRIu64 "\n", row->value);
}

/* Faulting in a large text page by page would take as long as writing it. */
static char *allocate_text(size_t size)
{
    char *text = g_malloc(size);
    size_t skipped = HUGE_PAGE - (uintptr_t)text % HUGE_PAGE;
    if (size > skipped + HUGE_PAGE)
        madvise(text + skipped, size - skipped, MADV_HUGEPAGE);
    return text;
}

static GBytes *write_rows(Folder *folder, const Export *export, GError **error)
{
    size_t capacity = export->take_piece ? PIECE_BYTES + folder->longest_row : folder->size;
    g_autofree char *text = allocate_text(capacity + SHORT_NAME);
    size_t size = 0;
    for (size_t i = 0; i < folder->rows->len; i++) {
        if (export->take_piece && size > PIECE_BYTES) {
            if (!export->take_piece(text, size, error))
                return NULL;
            size = 0;
        }
        size = write_row(folder, &g_array_index(folder->rows, Row, i), text + size) - text;
    }
    return g_bytes_new_take(g_steal_pointer(&text), size);
}

static GBytes *write_folded(const Export *export, GError **error)
{
    const Profile *profile = export->profile;
    GroupingOptions options = {.by = GROUP_BY_FUNCTION, .inlined = true, .merge_unnamed = true};
    g_auto(Folder) folder = {
        .grouping = grouping_new(profile, &options),
        .texts = g_string_chunk_new(1 << 14),
        .names = g_array_new(FALSE, FALSE, sizeof(Name)),
        .rows = g_array_new(FALSE, FALSE, sizeof(Row)),
        .path = g_array_new(FALSE, FALSE, sizeof(GroupId)),
        .other_path = g_array_new(FALSE, FALSE, sizeof(GroupId)),
    };
    name_groups(&folder);
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        if (sample->metric == export->metric && sample->value > 0)
            add_sample(&folder, sample);
    }
    return write_rows(&folder, export, error);
}

static const Writer folded_writer = {
    .name = "folded", .shows_only_names = true, .write = write_folded};
REGISTER_WRITER(folded_writer);
