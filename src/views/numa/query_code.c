#include "views/numa/query_code.h"

#include "views/moved_binaries.h"
#include "views/numa/disassembly.h"

#include <inttypes.h>

enum { MAX_KEY = sizeof "18446744073709551615", FIRST_INSTRUCTION_LINE = 2 };

typedef struct {
    const char *binary; /* as recorded */
    const char *path;   /* on disk, or NULL to look for it */
    const char *function;
} Subject;

static Subject subject_of(const QueryCall *call)
{
    const char *const *words = call->arguments;
    return words[2] ? (Subject){words[0], words[1], words[2]} : (Subject){words[0], NULL, words[1]};
}

static uint64_t relative_address(const NumaQueries *queries, uint64_t address)
{
    const NumaMapping *mapping = numa_find_mapping(queries->numa, address);
    if (!mapping)
        return address;
    return address - (queries->options.stored_bases ? mapping->stored_base : mapping->base);
}

/* An array of NumaPlace, or NULL. */
static const GArray *places_of(const NumaQueries *queries, const Subject *subject)
{
    g_autofree char *binary = numa_normalise_path(subject->binary);
    GHashTable *functions = g_hash_table_lookup(queries->index->binaries, binary);
    return functions ? g_hash_table_lookup(functions, subject->function) : NULL;
}

static const NumaSymbol *symbol_of(const GArray *places, size_t index)
{
    return g_array_index(places, NumaPlace, index).symbol;
}

static GArray *addresses_of(const NumaQueries *queries, const GArray *places)
{
    GArray *addresses = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), places->len);
    for (size_t i = 0; i < places->len; i++) {
        uint64_t address = relative_address(queries, symbol_of(places, i)->address);
        g_array_append_val(addresses, address);
    }
    return addresses;
}

static Disassembly *disassemble(NumaQueries *queries, const Subject *subject, GError **error)
{
    const GArray *places = places_of(queries, subject);
    if (!places) {
        set_error(error, ERROR_NOT_FOUND,
                  "the profile has no function '%s' in %s; getAsmFuncList lists them",
                  subject->function, subject->binary);
        return NULL;
    }
    const char *binary = symbol_of(places, 0)->binary;
    Module recorded = {MODULE_ELF, binary, g_hash_table_lookup(queries->numa->build_ids, binary)};
    /* The user's own objdump may run on the recorded machine. */
    RecordedRun run =
        queries->options.objdump ? (RecordedRun){0} : numa_recorded_run(queries->numa);
    g_autofree char *found =
        subject->path ? g_strdup(subject->path)
                      : moved_binary_path(queries->options.sources, &recorded, &run, error);
    if (!found)
        return NULL;
    g_autofree char *path = g_canonicalize_filename(found, NULL);
    DisassemblySource source = {
        .symbolizer = queries->symbolizer,
        .module = {MODULE_ELF, path, recorded.build_id},
        .objdump = queries->options.objdump,
        .monitor = queries->options.monitor,
    };
    g_autoptr(GArray) addresses = addresses_of(queries, places);
    return disassembly_new(&source, addresses, error);
}

void answer_relative_address(QueryCall *call)
{
    const char *text = call->arguments[0];
    uint64_t address;
    if (!g_ascii_string_to_unsigned(text + (g_ascii_strncasecmp(text, "0x", 2) == 0 ? 2 : 0), 16, 0,
                                    UINT64_MAX, &address, NULL)) {
        set_error(&call->error, ERROR_USAGE, "'%s' is not an address such as 0x4005d0", text);
        return;
    }
    g_autofree char *relative =
        g_strdup_printf("%" PRIx64, relative_address(call->queries, address));
    json_string(call->json, NULL, relative);
}

void answer_address_of_symbol(QueryCall *call)
{
    const NumaQueries *queries = call->queries;
    Subject subject = subject_of(call);
    const GArray *places = places_of(queries, &subject);
    g_autofree char *text = NULL;
    if (places)
        text =
            g_strdup_printf("0x%" PRIx64, relative_address(queries, symbol_of(places, 0)->address));
    json_string(call->json, NULL, text);
}

char *numa_disassemble(NumaQueries *queries, const char *binary, const char *function,
                       GError **error)
{
    g_autoptr(Disassembly) disassembly =
        disassemble(queries, &(Subject){binary, NULL, function}, error);
    return disassembly ? g_strdup(disassembly->text->str) : NULL;
}

void answer_disassembly(QueryCall *call)
{
    Subject subject = subject_of(call);
    g_autoptr(Disassembly) disassembly = disassemble(call->queries, &subject, &call->error);
    if (disassembly)
        json_string(call->json, NULL, disassembly->text->str);
}

void answer_disassembly_map(QueryCall *call)
{
    Subject subject = subject_of(call);
    g_autoptr(Disassembly) disassembly = disassemble(call->queries, &subject, &call->error);
    json_begin_object(call->json, NULL);
    for (size_t i = 0; disassembly && i < disassembly->lines->len; i++) {
        const DisassembledLine *line = &g_array_index(disassembly->lines, DisassembledLine, i);
        char key[MAX_KEY];
        g_snprintf(key, sizeof key, "%" PRIx64, line->address);
        json_uint(call->json, key, line->line);
    }
    json_end_object(call->json);
}

/* An instruction that the listing lacks keeps its figures, on a line after the listing's last. */
static void write_instructions(QueryCall *call, const GArray *places,
                               const Disassembly *disassembly)
{
    uint32_t spare_line = FIRST_INSTRUCTION_LINE;
    for (const char *at = disassembly ? disassembly->text->str : ""; *at; at++)
        spare_line += *at == '\n';
    g_autoptr(GArray) addresses = addresses_of(call->queries, places);
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(NumaSum));
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(DisassembledLine));
    g_auto(IdTable) keys = {0};
    for (size_t i = 0; i < places->len; i++) {
        DisassembledLine line = {g_array_index(addresses, uint64_t, i), spare_line};
        const DisassembledLine *listed =
            disassembly ? disassembly_find(disassembly, line.address) : NULL;
        line = listed ? *listed : line;
        if (numa_sum_add(sums, &keys, (void *)line.address, 0,
                         &g_array_index(places, NumaPlace, i))) {
            g_array_append_val(lines, line);
            spare_line += !listed;
        }
    }
    for (size_t i = 0; i < sums->len; i++) {
        const NumaSum *sum = &g_array_index(sums, NumaSum, i);
        char text[MAX_KEY];
        g_snprintf(text, sizeof text, "%u", g_array_index(lines, DisassembledLine, i).line);
        numa_begin_pair(call->json, text, sum);
        json_string(call->json, "func", sum->first->function);
        g_snprintf(text, sizeof text, "%" PRIx64,
                   g_array_index(lines, DisassembledLine, i).address);
        json_string(call->json, "addr", text);
        json_end_object(call->json);
    }
}

void answer_instruction_stats(QueryCall *call)
{
    Subject subject = subject_of(call);
    const GArray *places = places_of(call->queries, &subject);
    json_begin_object(call->json, NULL);
    if (places) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Disassembly) disassembly = disassemble(call->queries, &subject, &error);
        if (error)
            monitor_warn(call->queries->options.monitor,
                         "%s. The keys are not lines of a listing; go by \"addr\"", error->message);
        write_instructions(call, places, disassembly);
    }
    json_end_object(call->json);
}
