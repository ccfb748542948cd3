/*
 * The mappings of one address space at one moment: a treap whose versions share their nodes. So a
 * fork costs nothing, and keeping the version from before a change costs a few nodes. NULL is the
 * empty tree.
 */
#pragma once

#include "events/image.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    Image *image;
} Mapping;

typedef struct MapTree MapTree;

MapTree *map_tree_ref(MapTree *tree);
void map_tree_unref(MapTree *tree);

/*
 * Gives up one reference to `tree` for a tree in which `mapping` has replaced whatever it overlaps.
 * A mapping without an image leaves a hole.
 */
MapTree *map_tree_replace(MapTree *tree, const Mapping *mapping);

/* The mapping that holds `address`, or NULL. */
const Mapping *map_tree_find(const MapTree *tree, uint64_t address);
