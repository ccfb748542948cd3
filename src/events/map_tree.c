#include "events/map_tree.h"

struct MapTree {
    Mapping mapping;
    MapTree *left;
    MapTree *right;
    uint32_t priority; /* random, so that no input can make the tree deep */
    uint32_t references;
};

static MapTree *new_node(const Mapping *mapping, uint32_t priority)
{
    MapTree *node = g_new(MapTree, 1);
    *node = (MapTree){.mapping = *mapping, .priority = priority, .references = 1};
    mapping->image->users++;
    return node;
}

MapTree *map_tree_ref(MapTree *tree)
{
    if (tree)
        tree->references++;
    return tree;
}

void map_tree_unref(MapTree *tree)
{
    if (!tree || --tree->references > 0)
        return;
    map_tree_unref(tree->left);
    map_tree_unref(tree->right);
    tree->mapping.image->users--;
    g_free(tree);
}

/* The node itself if no other version shares it, and else a copy. */
static MapTree *make_private(MapTree *node)
{
    if (node->references == 1)
        return node;
    MapTree *copy = new_node(&node->mapping, node->priority);
    copy->left = map_tree_ref(node->left);
    copy->right = map_tree_ref(node->right);
    node->references--;
    return copy;
}

/* All of `low` lies below all of `high`. Takes both references. */
static MapTree *join(MapTree *low, MapTree *high)
{
    if (!low || !high)
        return low ? low : high;
    if (low->priority > high->priority) {
        low = make_private(low);
        low->right = join(low->right, high);
        return low;
    }
    high = make_private(high);
    high->left = join(low, high->left);
    return high;
}

/* Parts the mappings by their start. One that straddles `address` ends there in `low`. */
static void split_nodes(MapTree *tree, uint64_t address, MapTree **low, MapTree **high)
{
    if (!tree) {
        *low = *high = NULL;
        return;
    }
    tree = make_private(tree);
    if (tree->mapping.start < address) {
        tree->mapping.end = MIN(tree->mapping.end, address);
        *low = tree;
        split_nodes(tree->right, address, &tree->right, high);
    } else {
        *high = tree;
        split_nodes(tree->left, address, low, &tree->left);
    }
}

/* Parts the memory at `address`, cutting a mapping in two if need be. Takes the reference. */
static void split(MapTree *tree, uint64_t address, MapTree **low, MapTree **high)
{
    const Mapping *cut = map_tree_find(tree, address);
    MapTree *upper_piece = NULL;
    if (cut && cut->start < address) {
        Mapping piece = *cut;
        piece.file_offset += address - cut->start;
        piece.start = address;
        upper_piece = new_node(&piece, g_random_int());
    }
    split_nodes(tree, address, low, high);
    *high = join(upper_piece, *high);
}

MapTree *map_tree_replace(MapTree *tree, const Mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return tree;
    MapTree *below;
    MapTree *rest;
    MapTree *replaced;
    MapTree *above;
    split(tree, mapping->start, &below, &rest);
    split(rest, mapping->end, &replaced, &above);
    map_tree_unref(replaced);
    MapTree *added = mapping->image ? new_node(mapping, g_random_int()) : NULL;
    return join(join(below, added), above);
}

const Mapping *map_tree_find(const MapTree *tree, uint64_t address)
{
    while (tree) {
        if (address < tree->mapping.start)
            tree = tree->left;
        else if (address >= tree->mapping.end)
            tree = tree->right;
        else
            return &tree->mapping;
    }
    return NULL;
}
