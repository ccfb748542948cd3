/*
 * numaprof's format has one address space, and a recording may have many processes. So each binary
 * is given a load address of its own, and an instruction's key is that plus its link-time address.
 */
#include "record/numa/output.h"

#include <inttypes.h>

#define FIRST_BASE (UINT64_C(1) << 48) /* above all real addresses, and exact in JavaScript */
#define BASE_STRIDE (UINT64_C(1) << 36)

enum { MAX_KEY = sizeof "0xffffffffffffffff" };

/* The addresses of one binary that share one distance from their file offsets. */
typedef struct {
    ModuleId module;
    uint64_t lower;
    uint64_t upper;
    uint64_t bias; /* an address minus this is a file offset */
} Segment;

typedef struct {
    uint64_t address;
    LocationId location; /* that names it */
    LocationCounts counts;
} Entry;

typedef struct {
    const NumaOutput *output;
    Json *json;
    ElfFile **files; /* by module */
    GArray *segments;
    IdTable segment_index;
    GArray *entries;
    IdTable entry_index;
    GPtrArray *strings;
    IdTable string_index;
} Tables;

static uint64_t base_of(ModuleId module)
{
    return FIRST_BASE + module * BASE_STRIDE;
}

static uint64_t address_of(Tables *tables, LocationId id)
{
    const Location *location = profile_location(tables->output->places, id);
    if (profile_module(tables->output->places, location->module)->kind != MODULE_ELF)
        return location->offset;
    const ElfFile *file = tables->files[location->module];
    uint64_t address;
    if (!file || !elf_file_offset_to_address(file, location->offset, &address))
        address = location->offset;
    address += base_of(location->module);
    Segment added = {location->module, address, address, address - location->offset};
    GArray *segments = tables->segments;
    uint32_t index =
        id_table_intern(&tables->segment_index, added.bias, added.module, segments->len);
    if (index == segments->len)
        g_array_append_val(segments, added);
    Segment *segment = &g_array_index(segments, Segment, index);
    segment->lower = MIN(segment->lower, address);
    segment->upper = MAX(segment->upper, address + 2); /* a return address is one further */
    return address;
}

static Entry *entry_at(Tables *tables, uint64_t address, LocationId location)
{
    uint32_t index = id_table_intern(&tables->entry_index, address, 0, tables->entries->len);
    if (index == tables->entries->len)
        g_array_append_vals(tables->entries, &(Entry){address, location}, 1);
    return &g_array_index(tables->entries, Entry, index);
}

static bool is_zero(const NumaStats *stats)
{
    return memcmp(stats, &(NumaStats){0}, sizeof *stats) == 0;
}

static void gather_entries(Tables *tables)
{
    const GArray *locations = tables->output->tally->locations;
    for (LocationId id = 0; id < locations->len; id++) {
        const LocationCounts *counts = &g_array_index(locations, LocationCounts, id);
        if (!is_zero(&counts->sides[NUMA_ACCESS_SIDE]) || counts->without_address > 0) {
            LocationCounts *sum = &entry_at(tables, address_of(tables, id), id)->counts;
            numa_stats_add(&sum->sides[NUMA_ACCESS_SIDE], &counts->sides[NUMA_ACCESS_SIDE]);
            sum->without_address += counts->without_address;
        }
        /* A site's key is its return address, and its line is the call's. */
        if (!is_zero(&counts->sides[NUMA_ALLOC_SIDE])) {
            Entry *entry = entry_at(tables, address_of(tables, id) + 1, id);
            entry->location = id;
            numa_stats_add(&entry->counts.sides[NUMA_ALLOC_SIDE], &counts->sides[NUMA_ALLOC_SIDE]);
        }
    }
}

static const char *hex(char *text, uint64_t value)
{
    g_snprintf(text, MAX_KEY, "0x%" PRIx64, value);
    return text;
}

static void write_mapping(Json *json, const char *path, uint64_t lower, uint64_t upper,
                          uint64_t offset)
{
    char text[MAX_KEY];
    json_begin_object(json, NULL);
    json_string(json, "lower", hex(text, lower));
    json_string(json, "upper", hex(text, upper));
    json_string(json, "offset", hex(text, offset));
    json_string(json, "file", path);
    json_end_object(json);
}

/* Each binary's map starts with an entry at its load address, as a real one does. */
static void write_map(const Tables *tables)
{
    const Profile *places = tables->output->places;
    Json *json = tables->json;
    json_begin_array(json, "map");
    for (ModuleId id = 0; id < places->modules->len; id++) {
        if (profile_module(places, id)->kind == MODULE_ELF)
            write_mapping(json, profile_module(places, id)->path, base_of(id), base_of(id) + 1, 0);
    }
    for (size_t i = 0; i < tables->segments->len; i++) {
        const Segment *segment = &g_array_index(tables->segments, Segment, i);
        write_mapping(json, profile_module(places, segment->module)->path, segment->lower,
                      segment->upper, segment->lower - segment->bias);
    }
    json_end_array(json);
}

static void write_binaries(const Tables *tables)
{
    const Profile *places = tables->output->places;
    json_begin_object(tables->json, "lowAddrMap");
    for (ModuleId id = 0; id < places->modules->len; id++) {
        if (profile_module(places, id)->kind == MODULE_ELF)
            json_uint(tables->json, profile_module(places, id)->path, base_of(id));
    }
    json_end_object(tables->json);
    json_begin_object(tables->json, "buildIds");
    for (ModuleId id = 0; id < places->modules->len; id++) {
        const Module *module = profile_module(places, id);
        if (module->kind == MODULE_ELF && module->build_id)
            json_string(tables->json, module->path, module->build_id);
    }
    json_end_object(tables->json);
}

static uint32_t string_index(Tables *tables, const char *text)
{
    if (!text)
        return 0;
    uint32_t index =
        id_table_intern(&tables->string_index, (uintptr_t)text, 0, tables->strings->len);
    if (index == tables->strings->len)
        g_ptr_array_add(tables->strings, (char *)text);
    return index;
}

/* The innermost frame that is the program's own: a vector's inlined code says little. */
static Frame frame_of(const Profile *places, LocationId location)
{
    size_t count;
    const Frame *frames = profile_frames(places, location, &count);
    for (size_t i = 0; i < count; i++) {
        const char *file = frames[i].file ? frames[i].file : "";
        if (i + 1 == count || !(g_str_has_prefix(file, "/usr/") && strstr(file, "/include/")))
            return frames[i];
    }
    return (Frame){0};
}

static void write_symbols(Tables *tables)
{
    const Profile *places = tables->output->places;
    Json *json = tables->json;
    json_begin_object(json, "symbols");
    write_binaries(tables);
    write_map(tables);
    json_begin_object(json, "instr");
    for (size_t i = 0; i < tables->entries->len; i++) {
        const Entry *entry = &g_array_index(tables->entries, Entry, i);
        Frame frame = frame_of(places, entry->location);
        ModuleId module = profile_location(places, entry->location)->module;
        char key[MAX_KEY];
        json_begin_object(json, hex(key, entry->address));
        json_uint(json, "file", string_index(tables, frame.file));
        json_uint(json, "function", string_index(tables, frame.function));
        if (frame.line > 0)
            json_uint(json, "line", frame.line);
        json_uint(json, "binary", string_index(tables, profile_module(places, module)->path));
        json_end_object(json);
    }
    json_end_object(json);
    json_strings(json, "strings", tables->strings);
    json_end_object(json);
}

static void write_counts(const Tables *tables)
{
    static const char *const names[NUMA_SIDES] = {"instructions", "allocs"};
    const Entry *entries = (const Entry *)tables->entries->data;
    char key[MAX_KEY];
    for (NumaSide side = 0; side < NUMA_SIDES; side++) {
        json_begin_object(tables->json, names[side]);
        for (size_t i = 0; i < tables->entries->len; i++) {
            if (!is_zero(&entries[i].counts.sides[side]))
                numa_stats_write(tables->json, hex(key, entries[i].address),
                                 &entries[i].counts.sides[side]);
        }
        json_end_object(tables->json);
    }
    json_begin_object(tables->json, "unrecovered");
    for (size_t i = 0; i < tables->entries->len; i++) {
        if (entries[i].counts.without_address > 0)
            json_uint(tables->json, hex(key, entries[i].address),
                      entries[i].counts.without_address);
    }
    json_end_object(tables->json);
}

void numa_output_code(const NumaOutput *output, Json *json)
{
    const Profile *places = output->places;
    g_autofree ElfFile **files = g_new0(ElfFile *, places->modules->len + 1);
    for (ModuleId id = 0; id < places->modules->len; id++) {
        if (profile_module(places, id)->kind == MODULE_ELF)
            files[id] = symbolizer_find_binary(output->symbolizer, profile_module(places, id));
    }
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GPtrArray) strings = g_ptr_array_new();
    g_ptr_array_add(strings, NUMA_UNKNOWN);
    Tables tables = {output, json, files, segments, .entries = entries, .strings = strings};
    gather_entries(&tables);
    write_symbols(&tables);
    write_counts(&tables);
    for (ModuleId id = 0; id < places->modules->len; id++)
        g_clear_pointer(&files[id], elf_file_unref);
    id_table_clear(&tables.segment_index);
    id_table_clear(&tables.entry_index);
    id_table_clear(&tables.string_index);
}
