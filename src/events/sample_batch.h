/* Holds a few samples back, to add them to a profile together: see PROFILE_BATCH. */
#pragma once

#include "symbols/function_places.h"

typedef struct SampleBatch SampleBatch;

/* `functions` may be NULL. */
SampleBatch *sample_batch_new(Profile *profile, FunctionPlaces *functions);

/* Drops what has not been flushed. */
void sample_batch_free(SampleBatch *batch);

/* Both ignore the sample's own `stack`. Of `place`, only the module and offset count. */
void sample_batch_add(SampleBatch *batch, const Sample *sample, const LocationId *leaf_first,
                      size_t depth);
void sample_batch_add_flat(SampleBatch *batch, const Sample *sample, const Location *place);

void sample_batch_flush(SampleBatch *batch);
