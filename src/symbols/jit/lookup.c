#include "symbols/jit/lookup.h"

#include "sandbox/sandbox.h"
#include "symbols/jit/description.h"

/* Two clock pairs; files of (format, until, marks); questions. */
#define REQUEST_TYPE "(tttta(uta(tt))a(tt))"
/* The fields of a JitDescription. */
#define DESCRIPTION_TYPE "(tayayuqaya(uuu)aay)"
/* An error's message or ""; the pieces; for each question the index of its piece, or ID_NONE. */
#define ANSWER_TYPE "(aya" DESCRIPTION_TYPE "au)"

enum { TIME_LIMIT_SECONDS = 10 };

static GVariant *array_of_pairs(const void *pairs, size_t count)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE("(tt)"), pairs, count, 2 * sizeof(uint64_t));
}

static GVariant *make_request(const JitLookup *lookup)
{
    GVariantBuilder files;
    g_variant_builder_init(&files, G_VARIANT_TYPE("a(uta(tt))"));
    for (size_t i = 0; i < lookup->file_count; i++) {
        const JitFile *file = &lookup->files[i];
        g_variant_builder_add(&files, "(ut@a(tt))", file->format, file->until,
                              array_of_pairs(file->marks, file->mark_count));
    }
    return g_variant_new("(tttta(uta(tt))@a(tt))", lookup->earlier.time, lookup->earlier.ticks,
                         lookup->later.time, lookup->later.ticks, &files,
                         array_of_pairs(lookup->questions, lookup->question_count));
}

static GVariant *encode_description(const JitCode *code, const JitPiece *piece)
{
    g_autoptr(JitDescription) description = jit_code_describe(code, piece);
    const GByteArray *bytes = description->bytes;
    const GArray *lines = description->lines;
    const GPtrArray *files = description->files;
    return g_variant_new(
        "(t^ay^ayuq@ay@a(uuu)@aay)", description->start, description->name, description->source,
        description->line, description->machine,
        g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes->data, bytes->len, 1),
        g_variant_new_fixed_array(G_VARIANT_TYPE("(uuu)"), lines->data, lines->len,
                                  sizeof(JitLine)),
        g_variant_new_bytestring_array((const char *const *)files->pdata, files->len));
}

static JitDescription *decode_description(GVariant *pieces, size_t index)
{
    uint64_t start;
    uint32_t line;
    uint16_t machine;
    g_autofree char *name = NULL, *source = NULL;
    g_autofree char **files = NULL;
    g_autoptr(GVariant) bytes = NULL, lines = NULL;
    g_variant_get_child(pieces, index, "(t^ay^ayuq@ay@a(uuu)^aay)", &start, &name, &source, &line,
                        &machine, &bytes, &lines, &files);
    JitDescription *description = jit_description_new(start, name, source, line);
    description->machine = machine;
    size_t count;
    const void *items = g_variant_get_fixed_array(bytes, &count, 1);
    g_byte_array_append(description->bytes, items, count);
    items = g_variant_get_fixed_array(lines, &count, sizeof(JitLine));
    g_array_append_vals(description->lines, items, count);
    for (char **file = files; *file; file++)
        g_ptr_array_add(description->files, *file);
    return description;
}

static void read_files(JitCode *code, GVariant *files, const SandboxRequest *request,
                       GError **error)
{
    for (size_t i = 0; i < MIN(g_variant_n_children(files), request->file_count); i++) {
        JitFile file = {.fd = request->files[i]};
        uint32_t format;
        g_autoptr(GVariant) marks = NULL;
        g_variant_get_child(files, i, "(ut@a(tt))", &format, &file.until, &marks);
        file.format = format;
        file.marks = g_variant_get_fixed_array(marks, &file.mark_count, sizeof(SizeMark));
        jit_code_read(code, &file, *error ? NULL : error);
    }
}

/* A file that cannot be read to its end still gives answers, so that error is part of the reply. */
static GVariant *answer_questions(void *state G_GNUC_UNUSED, const SandboxRequest *request,
                                  GError **unused G_GNUC_UNUSED)
{
    ClockPair earlier, later;
    g_autoptr(GVariant) files = NULL, asked = NULL;
    g_variant_get(request->arguments, "(tttt@a(uta(tt))@a(tt))", &earlier.time, &earlier.ticks,
                  &later.time, &later.ticks, &files, &asked);
    g_autoptr(JitCode) code = jit_code_new(&earlier, &later);
    g_autoptr(GError) error = NULL;
    read_files(code, files, request, &error);

    size_t count;
    const JitQuestion *questions = g_variant_get_fixed_array(asked, &count, sizeof(JitQuestion));
    g_autofree uint32_t *indexes = g_new(uint32_t, count + 1);
    g_auto(IdTable) described = {0};
    GVariantBuilder pieces;
    g_variant_builder_init(&pieces, G_VARIANT_TYPE("a" DESCRIPTION_TYPE));
    for (size_t i = 0; i < count; i++) {
        const JitPiece *piece = jit_code_find(code, questions[i].address, questions[i].time).piece;
        uint32_t next = described.count;
        indexes[i] = piece ? id_table_intern(&described, piece->order, 0, next) : ID_NONE;
        if (indexes[i] == next)
            g_variant_builder_add_value(&pieces, encode_description(code, piece));
    }
    return g_variant_new(
        "(^aya" DESCRIPTION_TYPE "@au)", error ? error->message : "", &pieces,
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, indexes, count, sizeof *indexes));
}

static const SandboxOperation operation = {REQUEST_TYPE, ANSWER_TYPE, answer_questions};

static const SandboxService jit_service = {
    .name = "JIT files",
    .operations = &operation,
    .operation_count = 1,
    .memory_limit = UINT64_C(2) << 30,
};
REGISTER_SANDBOX_SERVICE(jit_service);

static GVariant *ask(const JitLookup *lookup, GError **error)
{
    g_autofree int *files = g_new(int, lookup->file_count + 1);
    for (size_t i = 0; i < lookup->file_count; i++)
        files[i] = lookup->files[i].fd;
    g_autoptr(GVariant) arguments = g_variant_ref_sink(make_request(lookup));
    const SandboxRequest request = {arguments, files, lookup->file_count};
    if (!lookup->is_sandboxed)
        return g_variant_ref_sink(answer_questions(NULL, &request, error));
    g_autoptr(Sandbox) sandbox = sandbox_new(&jit_service, TIME_LIMIT_SECONDS);
    return sandbox_call(sandbox, 0, &request, error);
}

static bool apply_answer(const JitLookup *lookup, GVariant *answer, Profile *profile,
                         LocationId *locations, GError **error)
{
    g_autofree char *message = NULL;
    g_autoptr(GVariant) pieces = NULL, chosen = NULL;
    g_variant_get(answer, "(^ay@a" DESCRIPTION_TYPE "@au)", &message, &pieces, &chosen);
    size_t piece_count = MIN(g_variant_n_children(pieces), lookup->question_count);
    g_autofree PlacedPiece *placed = g_new(PlacedPiece, piece_count + 1);
    for (size_t i = 0; i < piece_count; i++) {
        g_autoptr(JitDescription) description = decode_description(pieces, i);
        placed[i] = jit_description_place(description, profile);
    }
    size_t count;
    const uint32_t *indexes = g_variant_get_fixed_array(chosen, &count, sizeof *indexes);
    for (size_t i = 0; i < MIN(count, lookup->question_count); i++) {
        if (indexes[i] < piece_count)
            locations[i] =
                placed_piece_locate(&placed[indexes[i]], profile, lookup->questions[i].address);
    }
    return !*message || fail(error, ERROR_CORRUPT, "%s", message);
}

bool jit_look_up(const JitLookup *lookup, Profile *profile, LocationId *locations, GError **error)
{
    for (size_t i = 0; i < lookup->question_count; i++)
        locations[i] = ID_NONE;
    g_autoptr(GVariant) answer = ask(lookup, error);
    return answer && apply_answer(lookup, answer, profile, locations, error);
}
