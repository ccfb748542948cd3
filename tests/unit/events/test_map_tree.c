#include "events/map_tree.h"

#include "support/test.h"

enum { ADDRESSES = 200, VERSIONS = 300, IMAGES = 5 };

typedef struct {
    MapTree *tree;
    const Image *images[ADDRESSES];
    uint64_t offsets[ADDRESSES];
} Version;

static void assert_matches_model(const Version *version)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const Mapping *found = map_tree_find(version->tree, address);
        g_assert_true((found ? found->image : NULL) == version->images[address]);
        if (found)
            g_assert_cmpuint(address - found->start + found->file_offset, ==,
                             version->offsets[address]);
    }
}

TEST(every_version_stays_as_it_was_made)
{
    Image images[IMAGES] = {0};
    g_autofree Version *versions = g_new0(Version, VERSIONS);
    for (int i = 1; i < VERSIONS; i++) {
        Version *version = &versions[i];
        *version = versions[g_test_rand_int_range(MAX(i - 3, 0), i)];
        Mapping mapping = {.start = g_test_rand_int_range(0, ADDRESSES)};
        uint64_t length = g_test_rand_int_range(0, 40);
        mapping.end = MIN(mapping.start + length, ADDRESSES);
        mapping.file_offset = g_test_rand_int_range(0, 1000);
        mapping.image = i % 7 ? &images[g_test_rand_int_range(0, IMAGES)] : NULL;
        version->tree = map_tree_replace(map_tree_ref(version->tree), &mapping);
        for (uint64_t address = mapping.start; address < mapping.end; address++) {
            version->images[address] = mapping.image;
            version->offsets[address] = address - mapping.start + mapping.file_offset;
        }
    }
    for (int i = 0; i < VERSIONS; i++) {
        assert_matches_model(&versions[i]);
        map_tree_unref(versions[i].tree);
    }
    for (int i = 0; i < IMAGES; i++)
        g_assert_cmpuint(images[i].users, ==, 0);
}
