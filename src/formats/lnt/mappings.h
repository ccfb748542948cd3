/*
 * LNT's way of finding a sample's mapping, on which its totals depend: processes play no part, and
 * the newest mapping that holds the address wins.
 */
#pragma once

#include "base/id_table.h"

typedef struct {
    uint64_t time;
    uint64_t start;
    uint64_t end; /* counts as inside */
    uint32_t id;
} TimedMapping;

typedef struct TimedMappings TimedMappings;

TimedMappings *timed_mappings_new(void);
void timed_mappings_free(TimedMappings *mappings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TimedMappings, timed_mappings_free)

void timed_mappings_add(TimedMappings *mappings, const TimedMapping *mapping);

/* The id of the mapping, or ID_NONE. */
uint32_t timed_mappings_find(const TimedMappings *mappings, uint64_t time, uint64_t address);
