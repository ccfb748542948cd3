#include "formats/pprof/pprof.h"
#include "store/history/content.h"
#include "store/history/packing.h"

typedef struct {
    const Profile *profile;
    GString *arrays;
    GString *strings;
    IdTable string_numbers; /* by address, since a profile's strings are interned */
    ModuleId *modules;      /* the head's, which has no module twice */
} Packer;

static uint32_t string_number(Packer *packer, const char *text)
{
    if (!text)
        return 0;
    uint32_t next = packer->string_numbers.count + 1;
    uint32_t number = id_table_intern(&packer->string_numbers, (uintptr_t)text, 0, next);
    if (number == next)
        pack_string(packer->strings, text);
    return number;
}

/* All that is small or rare stays a pprof file. */
static GBytes *encode_head(Packer *packer)
{
    const Profile *profile = packer->profile;
    g_autoptr(Profile) own = profile_new();
    for (ModuleId id = 0; id < profile->modules->len; id++)
        packer->modules[id] = profile_add_module(own, profile_module(profile, id));
    for (size_t i = 0; i < profile->code->len; i++) {
        FunctionCode code = g_array_index(profile->code, FunctionCode, i);
        code.module = packer->modules[code.module];
        profile_add_code(own, &code);
    }
    Profile head = *own;
    head.metrics = profile->metrics;
    head.facts = profile->facts;
    head.parts = profile->parts;
    head.start_ns = profile->start_ns;
    head.duration_ns = profile->duration_ns;
    head.lost_samples = profile->lost_samples;
    return pprof_encode(&head);
}

static void pack_labels(Packer *packer)
{
    const Profile *profile = packer->profile;
    varint_append(packer->arrays, profile->labels->len - 1);
    for (LabelsId id = 1; id < profile->labels->len; id++) {
        const Labels *labels = profile_labels(profile, id);
        varint_append(packer->arrays, labels->pid);
        varint_append(packer->arrays, labels->tid);
        varint_append(packer->arrays, string_number(packer, labels->command));
        varint_append(packer->arrays, string_number(packer, labels->cgroup));
    }
}

static void pack_locations(Packer *packer)
{
    const Profile *profile = packer->profile;
    GString *out = packer->arrays;
    uint32_t last_function = 0;
    varint_append(out, profile->locations->len);
    for (LocationId id = 0; id < profile->locations->len; id++) {
        size_t count;
        const Frame *frames = profile_frames(profile, id, &count);
        varint_append(out, packer->modules[profile_location(profile, id)->module]);
        varint_append(out, profile_location(profile, id)->offset);
        varint_append(out, count);
        for (size_t i = 0; i < count; i++) {
            pack_step(out, &last_function, string_number(packer, frames[i].function));
            varint_append(out, string_number(packer, frames[i].file));
            varint_append(out, frames[i].line);
        }
    }
}

static void pack_stacks(GString *out, const Profile *profile)
{
    varint_append(out, profile->stacks->len);
    for (StackId id = 0; id < profile->stacks->len; id++)
        varint_append(out, g_array_index(profile->stacks, Stack, id).depth);
    for (StackId id = 0; id < profile->stacks->len; id++) {
        size_t depth;
        const LocationId *stack = profile_stack(profile, id, &depth);
        for (size_t i = 0; i < depth; i++)
            varint_append(out, stack[i]);
    }
}

static void pack_samples(GString *out, const Profile *profile)
{
    uint32_t last_stack = 0;
    varint_append(out, profile->samples->len);
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        pack_step(out, &last_stack, sample->stack);
        varint_append(out, sample->labels);
        varint_append(out, sample->metric);
        varint_append(out, sample->count);
        varint_append(out, sample->value);
    }
}

static void pack_edges(GString *out, const GArray *edges)
{
    uint32_t last_end = 0;
    varint_append(out, edges->len);
    for (size_t i = 0; i < edges->len; i++) {
        const Edge *edge = &g_array_index(edges, Edge, i);
        pack_step(out, &last_end, edge->from);
        pack_step(out, &last_end, edge->to);
        varint_append(out, edge->count);
        varint_append(out, edge->mispredicts);
    }
}

GBytes *content_pack(const Profile *profile)
{
    g_autoptr(GString) arrays = g_string_new(NULL);
    g_autoptr(GString) strings = g_string_new(NULL);
    g_autofree ModuleId *modules = g_new(ModuleId, profile->modules->len + 1);
    Packer packer = {.profile = profile, .arrays = arrays, .strings = strings, .modules = modules};
    g_autoptr(GBytes) head = encode_head(&packer);
    pack_labels(&packer);
    pack_locations(&packer);
    pack_stacks(arrays, profile);
    pack_samples(arrays, profile);
    pack_edges(arrays, profile->branches.edges);
    pack_edges(arrays, profile->ranges.edges);
    id_table_clear(&packer.string_numbers);

    GString *out = pack_begin();
    pack_section(out, g_bytes_get_data(head, NULL), g_bytes_get_size(head));
    pack_section(out, strings->str, strings->len);
    return pack_end(g_string_append_len(out, arrays->str, (gssize)arrays->len));
}
