/* Writes version 2 with the same bytes as LNT. */
#include "base/id_table.h"
#include "base/varint.h"
#include "formats/compress.h"
#include "formats/lnt/versions.h"

#include <math.h>

typedef struct {
    GString *sections[SECTION_COUNT];
    GString **code; /* the four of them that are compressed */
    IdTable counter_indexes;
    IdTable pool_offsets;
    const char *problem;
    bool has_backward_step;
} V2Writer;

static void writer_clear(V2Writer *writer)
{
    for (size_t i = 0; i < SECTION_COUNT; i++)
        g_string_free(writer->sections[i], TRUE);
    id_table_clear(&writer->counter_indexes);
    id_table_clear(&writer->pool_offsets);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(V2Writer, writer_clear)

static void put_string(V2Writer *writer, GString *out, const char *text)
{
    if (strchr(text, '\n'))
        writer->problem = "text with a line break";
    g_string_append(out, text);
    g_string_append_c(out, '\n');
}

static void put_float(V2Writer *writer, GString *out, double value)
{
    if (value < 0)
        writer->problem = "a negative value";
    float narrow = fabsf((float)value);
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    varint_append(out, bits);
}

static void put_counter_index(const V2Writer *writer, GString *out, const LntCounter *counter)
{
    varint_append(out, id_table_find(&writer->counter_indexes, (uintptr_t)counter->name, 0));
}

static void put_counter_names(V2Writer *writer, const LntProfile *profile)
{
    g_autoptr(GArray) all = g_array_copy(profile->counters);
    for (size_t i = 0; i < profile->functions->len; i++) {
        const GArray *counters = ((const LntFunction *)profile->functions->pdata[i])->counters;
        g_array_append_vals(all, counters->data, counters->len);
    }
    g_autoptr(GArray) sorted = lnt_sorted_counters(all);
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < sorted->len; i++) {
        const char *name = lnt_counter(sorted, i)->name;
        uint32_t next = writer->counter_indexes.count;
        if (id_table_intern(&writer->counter_indexes, (uintptr_t)name, 0, next) == next)
            put_string(writer, names, name);
    }
    varint_append(writer->sections[SECTION_COUNTER_NAMES], writer->counter_indexes.count);
    g_string_append(writer->sections[SECTION_COUNTER_NAMES], names->str);
}

static void put_totals(V2Writer *writer, const LntProfile *profile)
{
    GString *out = writer->sections[SECTION_TOTALS];
    g_autoptr(GArray) totals = lnt_sorted_counters(profile->counters);
    varint_append(out, totals->len);
    for (size_t i = 0; i < totals->len; i++) {
        LntNumber total = lnt_counter(totals, i)->number;
        put_counter_index(writer, out, lnt_counter(totals, i));
        if (total.value >= 0 && (total.is_integer || total.value < (double)UINT64_MAX))
            varint_append(out, total.is_integer ? total.magnitude : (uint64_t)total.value);
        else
            writer->problem = "a total that is negative or past 64 bits";
    }
}

static uint32_t pool_offset(V2Writer *writer, const char *text)
{
    GString *pool = writer->code[LNT_TEXT_POOL];
    uint32_t offset = id_table_intern(&writer->pool_offsets, (uintptr_t)text, 0, pool->len);
    if (offset == pool->len)
        put_string(writer, pool, text);
    return offset;
}

/* Each instruction has a value for exactly the counters that its function has. */
static void put_code(V2Writer *writer, const LntFunction *function, const GArray *counters)
{
    g_auto(IdTable) columns = {0};
    for (size_t i = 0; i < counters->len; i++)
        id_table_intern(&columns, (uintptr_t)lnt_counter(counters, i)->name, 0, i);
    g_autofree double *values = g_new0(double, counters->len + 1);
    uint64_t previous = 0;
    for (size_t i = 0; i < function->instructions->len; i++) {
        const LntInstruction *instruction = lnt_instruction(function, i);
        for (size_t j = 0; j < instruction->counter_count; j++) {
            const LntCounter *counter = lnt_line_counter(function, instruction, j);
            uint32_t column = id_table_find(&columns, (uintptr_t)counter->name, 0);
            if (column != ID_NONE)
                values[column] = counter->number.value;
        }
        for (size_t j = 0; j < counters->len; j++) {
            put_float(writer, writer->code[LNT_LINE_COUNTERS], values[j]);
            values[j] = 0;
        }
        writer->has_backward_step |= instruction->address < previous;
        varint_append(writer->code[LNT_LINE_ADDRESSES],
                      instruction->address - MIN(previous, instruction->address));
        previous = instruction->address;
        varint_append(writer->code[LNT_LINE_TEXT], pool_offset(writer, instruction->text));
    }
    varint_append(writer->code[LNT_LINE_TEXT], 0);
}

static void put_function(V2Writer *writer, const LntFunction *function)
{
    GString *out = writer->sections[SECTION_FUNCTIONS];
    put_string(writer, out, function->name);
    varint_append(out, function->instructions->len);
    for (size_t i = 0; i < LNT_TEXT_POOL; i++)
        varint_append(out, writer->code[i]->len);
    g_autoptr(GArray) counters = lnt_sorted_counters(function->counters);
    varint_append(out, counters->len);
    for (size_t i = 0; i < counters->len; i++) {
        put_counter_index(writer, out, lnt_counter(counters, i));
        put_float(writer, out, lnt_counter(counters, i)->number.value);
    }
    put_code(writer, function, counters);
}

static GBytes *join_sections(V2Writer *writer)
{
    if (writer->code[LNT_TEXT_POOL]->len == 0)
        g_string_append_c(writer->code[LNT_TEXT_POOL], '\n');
    for (size_t i = 0; i < LNT_CODE_SECTIONS; i++) {
        g_autoptr(GBytes) packed = bzip2_compress(writer->code[i]->str, writer->code[i]->len);
        g_string_truncate(writer->code[i], 0);
        g_string_append_len(writer->code[i], g_bytes_get_data(packed, NULL),
                            g_bytes_get_size(packed));
    }
    GString *out = g_string_new(NULL);
    varint_append(out, 2);
    for (size_t i = 0, offset = 0; i < SECTION_COUNT; offset += writer->sections[i++]->len) {
        varint_append(out, offset);
        varint_append(out, writer->sections[i]->len);
        if (i == SECTION_TEXT_POOL)
            put_string(writer, out, "");
    }
    for (size_t i = 0; i < SECTION_COUNT; i++)
        g_string_append_len(out, writer->sections[i]->str, writer->sections[i]->len);
    return g_string_free_to_bytes(out);
}

/* Version 2 stores every counter of every instruction, so it can be far larger than version 1. */
static bool fits(const LntProfile *profile, GError **error)
{
    LntSize size = {0};
    for (size_t i = 0; i < profile->functions->len; i++) {
        const LntFunction *function = profile->functions->pdata[i];
        size.instructions += function->length;
        size.counters += (function->length + 1) * function->counters->len;
    }
    return lnt_size_within_limits(&size, error);
}

GBytes *lnt_v2_write(const LntProfile *profile, const Monitor *monitor, GError **error)
{
    if (!fits(profile, error))
        return NULL;
    g_auto(V2Writer) writer = {0};
    for (size_t i = 0; i < SECTION_COUNT; i++)
        writer.sections[i] = g_string_new(NULL);
    writer.code = &writer.sections[SECTION_FIRST_OF_CODE];
    put_string(&writer, writer.sections[SECTION_HEADER],
               profile->disassembly_format ? profile->disassembly_format : LNT_DEFAULT_DISASSEMBLY);
    put_counter_names(&writer, profile);
    put_totals(&writer, profile);
    g_autoptr(GPtrArray) functions = lnt_sorted_functions(profile);
    varint_append(writer.sections[SECTION_FUNCTIONS], functions->len);
    for (size_t i = 0; i < functions->len; i++)
        put_function(&writer, functions->pdata[i]);
    if (writer.problem) {
        set_error(error, ERROR_UNSUPPORTED, "version 2 cannot store %s; keep it as version 1",
                  writer.problem);
        return NULL;
    }
    if (writer.has_backward_step)
        monitor_warn(monitor, "version 2 cannot store an address below the one before it, so "
                              "some addresses will read back too high");
    return join_sections(&writer);
}
