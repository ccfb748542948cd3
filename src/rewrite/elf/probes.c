#include "rewrite/elf/probes.h"

#include "base/order.h"

DEFINE_ASCENDING(by_address, Probe, address)

GArray *probes_read(const ElfImage *image)
{
    GArray *probes = g_array_new(FALSE, FALSE, sizeof(Probe));
    Cursor notes = image_section_cursor(image, image_section(image, PROBES_SECTION));
    for (Note note; cursor_note(&notes, &note);) {
        Probe probe = {.address = cursor_u64(&note.content)};
        probe.details = cursor_slice(&note.content, cursor_left(&note.content));
        if (note.type == PROBE_NOTE_TYPE && !note.content.failed)
            g_array_append_val(probes, probe);
    }
    g_array_sort(probes, by_address);
    return probes;
}

const Probe *probes_find(const GArray *probes, uint64_t address)
{
    const Probe *all = (const Probe *)probes->data;
    size_t before = COUNT_LEADING(i, probes->len, all[i].address < address);
    return before < probes->len && all[before].address == address ? &all[before] : NULL;
}
