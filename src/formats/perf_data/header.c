#include "formats/perf_data/header.h"

#include "base/text.h"
#include "events/image.h"
#include "formats/perf_data/event_name.h"
#include "symbols/symbolizer.h"

enum {
    MAX_EVENTS = 16384,
    MAX_EVENT_IDS = 1 << 24,
    MISC_BUILD_ID_HAS_SIZE = 1 << 15,
    BUILD_ID_FIELD_SIZE = 24,
    EVENT_UPDATE_NAME = 2,
};

static void free_event(void *item)
{
    PerfEvent *event = item;
    g_free(event->name);
    g_free(event);
}

void header_init(Header *header)
{
    *header = (Header){
        .events = g_ptr_array_new_with_free_func(free_event),
        .build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .facts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
    };
}

void header_clear(Header *header)
{
    g_ptr_array_unref(header->events);
    id_table_clear(&header->event_index);
    g_hash_table_unref(header->build_ids);
    g_hash_table_unref(header->facts);
}

/* A machine of the other byte order fills its bit-fields from the other end. */
static void set_flags(struct perf_event_attr *attr, uint64_t flags, bool swap)
{
    uint64_t ours = swap ? 0 : flags;
    for (unsigned bit = 0; swap && bit < 64; bit++)
        ours |= (flags >> bit & 1) << (63 - bit);
    memcpy((uint8_t *)attr + offsetof(struct perf_event_attr, read_format) + sizeof ours, &ours,
           sizeof ours);
    if (swap)
        attr->precise_ip = attr->precise_ip >> 1 | (attr->precise_ip & 1) << 1;
}

/* Fields past the end of an older, shorter attr read as zero, and a newer one's are left. */
static struct perf_event_attr read_attr(Cursor fields)
{
    struct perf_event_attr attr = {0};
    attr.type = cursor_u32(&fields);
    attr.size = cursor_u32(&fields);
    attr.config = cursor_u64(&fields);
    attr.sample_period = cursor_u64(&fields);
    attr.sample_type = cursor_u64(&fields);
    attr.read_format = cursor_u64(&fields);
    set_flags(&attr, cursor_u64(&fields), fields.swap);
    cursor_seek(&fields, offsetof(struct perf_event_attr, branch_sample_type));
    attr.branch_sample_type = cursor_u64(&fields);
    attr.sample_regs_user = cursor_u64(&fields);
    attr.sample_stack_user = cursor_u32(&fields);
    attr.clockid = (int32_t)cursor_u32(&fields);
    attr.sample_regs_intr = cursor_u64(&fields);
    return attr;
}

bool header_add_event(Header *header, Cursor attr, Cursor ids, GError **error)
{
    header->id_count += cursor_left(&ids) / sizeof(uint64_t);
    if (header->events->len == MAX_EVENTS || header->id_count > MAX_EVENT_IDS)
        return fail(error, ERROR_LIMIT, "has more than the limit of %d events or %d event ids",
                    MAX_EVENTS, MAX_EVENT_IDS);
    PerfEvent *event = g_new0(PerfEvent, 1);
    event->attr = read_attr(attr);
    event->layout = event_layout_of(&event->attr);
    event->index = header->events->len;
    g_ptr_array_add(header->events, event);
    while (cursor_left(&ids) >= sizeof(uint64_t))
        id_table_intern(&header->event_index, cursor_u64(&ids), 0, event->index);
    return true;
}

/* What is left, up to its first NUL. */
static char *rest_as_text(Cursor *body)
{
    size_t size = cursor_left(body);
    return g_strndup((const char *)cursor_take(body, size), size);
}

/* NULL if it is cut short. */
static char *read_text(Cursor *body)
{
    Cursor text = cursor_slice(body, cursor_u32(body));
    return rest_as_text(&text);
}

static bool read_fact(Header *header, const char *name, Cursor *body)
{
    g_autofree char *text = read_text(body);
    if (text && *text)
        g_hash_table_insert(header->facts, (void *)name, g_steal_pointer(&text));
    return !body->failed;
}

static bool read_command(Header *header, Cursor *body)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t count = cursor_u32(body); count > 0 && !body->failed; count--)
        g_ptr_array_add(words, read_text(body));
    g_ptr_array_add(words, NULL);
    if (!body->failed)
        g_hash_table_insert(header->facts, "command", text_join_command((char **)words->pdata));
    return !body->failed;
}

static bool read_event_names(Header *header, Cursor *body)
{
    uint32_t count = cursor_u32(body);
    uint32_t attr_size = cursor_u32(body);
    for (uint32_t position = 0; position < count && !body->failed; position++) {
        cursor_skip(body, attr_size);
        uint64_t id_count = cursor_u32(body);
        g_autofree char *name = read_text(body);
        Cursor ids = cursor_slice(body, id_count * sizeof(uint64_t));
        uint32_t index =
            id_count ? id_table_find(&header->event_index, cursor_u64(&ids), 0) : ID_NONE;
        index = index == ID_NONE ? position : index;
        if (body->failed || index >= header->events->len || !*name)
            continue;
        PerfEvent *event = header->events->pdata[index];
        g_free(event->name);
        event->name = g_steal_pointer(&name);
        event->is_described = true;
    }
    return !body->failed;
}

/* Of an id that is padded to 20 bytes: lld's short ids have 8, and MD5 and UUID ones 16. */
static size_t unpadded_size(const uint8_t *id)
{
    static const uint8_t zeros[MAX_BUILD_ID_SIZE];
    for (size_t size = 0; size < MAX_BUILD_ID_SIZE; size += 8) {
        if (memcmp(id + size, zeros, MAX_BUILD_ID_SIZE - size) == 0)
            return size;
    }
    return MAX_BUILD_ID_SIZE;
}

/* Containers may have different files at one path, and nothing says which id is whose. */
static void add_build_id(Header *header, const char *path, char *build_id)
{
    void *known;
    if (path[0] == '/' && g_hash_table_lookup_extended(header->build_ids, path, NULL, &known) &&
        !build_ids_equal(known, build_id))
        g_clear_pointer(&build_id, g_free);
    g_hash_table_insert(header->build_ids, g_strdup(path), build_id);
}

bool header_read_build_id(Header *header, uint16_t misc, Cursor body)
{
    cursor_u32(&body);
    const uint8_t *id = cursor_take(&body, BUILD_ID_FIELD_SIZE);
    const char *path = cursor_string(&body);
    if (body.failed)
        return false;
    size_t size = misc & MISC_BUILD_ID_HAS_SIZE ? id[MAX_BUILD_ID_SIZE] : unpadded_size(id);
    uint8_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL && path[0] != '[' && strstr(path, "vmlinux"))
        path = KERNEL_IMAGE_NAME;
    bool is_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
    if (size > 0 && size <= MAX_BUILD_ID_SIZE && !is_guest)
        add_build_id(header, path, text_hex(id, size));
    return size <= MAX_BUILD_ID_SIZE;
}

static bool read_build_ids(Header *header, Cursor *body)
{
    bool is_sound = true;
    while (cursor_left(body)) {
        cursor_u32(body);
        uint16_t misc = cursor_u16(body);
        uint64_t size = cursor_u16(body);
        is_sound &=
            header_read_build_id(header, misc, cursor_slice(body, size - RECORD_HEADER_SIZE));
    }
    return is_sound;
}

static bool read_clock(Header *header, Cursor *body)
{
    uint32_t version = cursor_u32(body);
    cursor_u32(body);
    uint64_t wall_time = cursor_u64(body);
    header->clock_time = cursor_u64(body);
    header->wall_time = version == 1 && !body->failed ? wall_time : 0;
    return !body->failed;
}

bool header_read_feature(Header *header, uint64_t feature, Cursor body)
{
    switch (feature) {
    case FEATURE_BUILD_IDS:
        return read_build_ids(header, &body);
    case FEATURE_HOST:
        return read_fact(header, FACT_HOST, &body);
    case FEATURE_KERNEL:
        return read_fact(header, FACT_KERNEL_RELEASE, &body);
    case FEATURE_VERSION:
        return read_fact(header, "perf", &body);
    case FEATURE_MACHINE:
        return read_fact(header, "machine", &body);
    case FEATURE_CPU:
        return read_fact(header, "cpu", &body);
    case FEATURE_COMMAND:
        return read_command(header, &body);
    case FEATURE_EVENT_NAMES:
        return read_event_names(header, &body);
    case FEATURE_CLOCK:
        return read_clock(header, &body);
    case FEATURE_DIRECTORY:
        header->is_directory = true;
        return true;
    default:
        return true;
    }
}

static void name_if_unnamed(PerfEvent *event, Cursor text)
{
    if (!event->name && cursor_left(&text) && text.data[text.position])
        event->name = rest_as_text(&text);
}

void header_read_event_type(Header *header, Cursor body)
{
    uint64_t config = cursor_u64(&body);
    for (size_t i = 0; i < header->events->len; i++) {
        PerfEvent *event = header->events->pdata[i];
        if (event->attr.config == config && !event->name) {
            name_if_unnamed(event, body);
            return;
        }
    }
}

void header_read_event_update(Header *header, Cursor body)
{
    uint64_t what = cursor_u64(&body);
    uint32_t index = id_table_find(&header->event_index, cursor_u64(&body), 0);
    if (what == EVENT_UPDATE_NAME && index != ID_NONE)
        name_if_unnamed(header->events->pdata[index], body);
}

void header_finish(Header *header)
{
    for (size_t i = 0; i < header->events->len; i++) {
        PerfEvent *event = header->events->pdata[i];
        if (!event->name)
            event->name = event_name_from_attr(&event->attr);
    }
}
