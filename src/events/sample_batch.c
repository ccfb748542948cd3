#include "events/sample_batch.h"

struct SampleBatch {
    Profile *profile;
    FunctionPlaces *functions;

    size_t flat_count;
    Sample flat[PROFILE_BATCH];
    Location places[PROFILE_BATCH];
    GArray *leaf_stacks; /* by location: one more than the id of the stack of it alone, or 0 */

    size_t deep_count;
    Sample deep[PROFILE_BATCH];
    StackView stacks[PROFILE_BATCH];
    GArray *locations; /* of the deep samples' stacks, one after another */
};

SampleBatch *sample_batch_new(Profile *profile, FunctionPlaces *functions)
{
    SampleBatch *batch = g_new0(SampleBatch, 1);
    batch->profile = profile;
    batch->functions = functions;
    batch->leaf_stacks = g_array_new(FALSE, TRUE, sizeof(StackId));
    batch->locations = g_array_new(FALSE, FALSE, sizeof(LocationId));
    return batch;
}

void sample_batch_free(SampleBatch *batch)
{
    g_array_unref(batch->leaf_stacks);
    g_array_unref(batch->locations);
    g_free(batch);
}

static void flush_flat(SampleBatch *batch)
{
    size_t count = batch->flat_count;
    LocationId leaves[PROFILE_BATCH];
    if (batch->functions)
        function_places_add_all(batch->functions, batch->places, count, leaves);
    else
        profile_add_locations(batch->profile, batch->places, count, leaves);
    g_array_set_size(batch->leaf_stacks, batch->profile->locations->len);
    StackId *ids_plus_one = (StackId *)batch->leaf_stacks->data;

    StackView unknown[PROFILE_BATCH];
    size_t unknown_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (ids_plus_one[leaves[i]] == 0)
            unknown[unknown_count++] = (StackView){&leaves[i], 1};
    }
    StackId ids[PROFILE_BATCH];
    if (unknown_count)
        profile_add_stacks(batch->profile, unknown, unknown_count, ids);
    for (size_t i = 0; i < unknown_count; i++)
        ids_plus_one[*unknown[i].leaf_first] = ids[i] + 1;

    for (size_t i = 0; i < count; i++)
        batch->flat[i].stack = ids_plus_one[leaves[i]] - 1;
    profile_add_samples(batch->profile, batch->flat, count);
    batch->flat_count = 0;
}

static void flush_deep(SampleBatch *batch)
{
    size_t count = batch->deep_count;
    const LocationId *next = (const LocationId *)batch->locations->data;
    for (size_t i = 0; i < count; i++) {
        batch->stacks[i].leaf_first = next;
        next += batch->stacks[i].depth;
    }
    StackId ids[PROFILE_BATCH];
    profile_add_stacks(batch->profile, batch->stacks, count, ids);
    for (size_t i = 0; i < count; i++)
        batch->deep[i].stack = ids[i];
    profile_add_samples(batch->profile, batch->deep, count);
    g_array_set_size(batch->locations, 0);
    batch->deep_count = 0;
}

/* One by one: a wider copy of what was only just stored stalls the processor. */
static void copy_fields(Sample *to, const Sample *from)
{
    to->labels = from->labels;
    to->metric = from->metric;
    to->count = from->count;
    to->value = from->value;
}

void sample_batch_add(SampleBatch *batch, const Sample *sample, const LocationId *leaf_first,
                      size_t depth)
{
    g_array_append_vals(batch->locations, leaf_first, depth);
    batch->stacks[batch->deep_count].depth = depth;
    copy_fields(&batch->deep[batch->deep_count++], sample);
    if (batch->deep_count == PROFILE_BATCH)
        flush_deep(batch);
}

void sample_batch_add_flat(SampleBatch *batch, const Sample *sample, const Location *place)
{
    batch->places[batch->flat_count].module = place->module;
    batch->places[batch->flat_count].offset = place->offset;
    copy_fields(&batch->flat[batch->flat_count++], sample);
    if (batch->flat_count == PROFILE_BATCH)
        flush_flat(batch);
}

void sample_batch_flush(SampleBatch *batch)
{
    if (batch->flat_count)
        flush_flat(batch);
    if (batch->deep_count)
        flush_deep(batch);
}
