#include "rewrite/code/layout.h"

static void part_clear(void *part)
{
    g_array_unref(((Part *)part)->blocks);
}

GArray *layout_new(void)
{
    GArray *layout = g_array_new(FALSE, FALSE, sizeof(Part));
    g_array_set_clear_func(layout, part_clear);
    return layout;
}

Part *layout_add_part(GArray *layout, uint32_t function)
{
    Part part = {function, g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_array_append_val(layout, part);
    return &g_array_index(layout, Part, layout->len - 1);
}

GArray *layout_unchanged(const GPtrArray *bodies)
{
    GArray *layout = layout_new();
    for (uint32_t i = 0; i < bodies->len; i++) {
        const Body *body = bodies->pdata[i];
        if (!body)
            continue;
        Part *part = layout_add_part(layout, i);
        for (uint32_t block = 0; block < body->blocks->len; block++)
            g_array_append_val(part->blocks, block);
    }
    return layout;
}
