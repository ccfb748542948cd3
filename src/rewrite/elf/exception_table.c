#include "rewrite/elf/exception_table.h"

#include "base/id_table.h"
#include "base/order.h"
#include "rewrite/elf/encoded.h"

/* Far above what a function has. They bound what a damaged table can cost. */
enum { MOST_TYPES = 1 << 14, MOST_TABLE_BYTES = 1 << 18, LONGEST_CHAIN = 1 << 10 };

Action exception_table_action(const ElfImage *image, uint64_t address)
{
    Cursor cursor = image_cursor(image, address);
    Action action = {.filter = cursor_signed_varint(&cursor)};
    uint64_t field = address + cursor.position;
    int64_t distance = cursor_signed_varint(&cursor);
    action.next = distance ? field + (uint64_t)distance : 0;
    action.end = cursor.failed ? 0 : address + cursor.position;
    return action;
}

Cursor exception_table_list(const ElfImage *image, const ExceptionTable *table, int64_t filter)
{
    return image_cursor(image, table->types + ~(uint64_t)filter);
}

uint64_t exception_table_type(const ElfImage *image, const ExceptionTable *table, uint64_t number)
{
    Cursor entry = image_cursor(image, table->types - number * encoded_size(table->type_encoding));
    return encoded_read(image, &entry, table->type_encoding);
}

static bool measure_filter(const ElfImage *image, ExceptionTable *table, int64_t filter)
{
    if (filter >= 0) {
        table->type_count = MAX(table->type_count, (uint64_t)filter);
        return true;
    }
    if (!table->types || filter < -MOST_TABLE_BYTES)
        return false;
    Cursor list = exception_table_list(image, table, filter);
    for (uint64_t number; list.position < LONGEST_CHAIN && (number = cursor_varint(&list));)
        table->type_count = MAX(table->type_count, number);
    table->lists_size = MAX(table->lists_size, ~(uint64_t)filter + list.position);
    return !list.failed && list.position < LONGEST_CHAIN;
}

static bool measure_chain(const ElfImage *image, ExceptionTable *table, uint64_t address)
{
    for (size_t length = 0; address; length++) {
        Action action = exception_table_action(image, address);
        if (!action.end || address - table->actions > MOST_TABLE_BYTES || length == LONGEST_CHAIN ||
            !measure_filter(image, table, action.filter))
            return false;
        table->actions_size = MAX(table->actions_size, action.end - table->actions);
        address = action.next;
    }
    return true;
}

static bool measure_actions(const ElfImage *image, ExceptionTable *table)
{
    g_auto(IdTable) measured = {0};
    for (uint32_t i = 0; i < table->sites->len; i++) {
        uint64_t action = g_array_index(table->sites, CallSite, i).action;
        if (action && id_table_intern(&measured, action, 0, i) == i &&
            !measure_chain(image, table, table->actions + action - 1))
            return false;
    }
    if (table->actions_size > 0 && !image_bytes(image, table->actions, table->actions_size))
        return false;
    if (table->type_count == 0 && table->lists_size == 0)
        return true;
    uint64_t types_size = table->type_count * encoded_size(table->type_encoding);
    /* Where the loader would have to relocate them, the file does not hold the addresses. */
    bool is_absolute = !(table->type_encoding & 0x70) && !image_is_position_independent(image);
    bool is_known = encoded_size(table->type_encoding) >= 4 &&
                    (encoded_is_relative(table->type_encoding) || is_absolute);
    return table->types && is_known && table->type_count <= MOST_TYPES &&
           image_bytes(image, table->types - types_size, types_size + table->lists_size);
}

/*
 * Where clang has split a function, each part's table runs on over the headers of the others. So
 * the first entry that makes no sense ends the table. Returns how far the code is covered.
 */
static uint64_t read_sites(const ElfImage *image, Cursor entries, uint8_t encoding, Span code,
                           uint64_t pad_base, GArray *sites)
{
    for (uint64_t previous_end = code.start; cursor_left(&entries) > 0;) {
        uint64_t start = code.start + encoded_read(image, &entries, encoding);
        uint64_t end = start + encoded_read(image, &entries, encoding);
        uint64_t pad = encoded_read(image, &entries, encoding);
        CallSite site = {{start, end}, pad ? pad_base + pad : 0, cursor_varint(&entries)};
        if (entries.failed || start < previous_end || end < start || start > code.end ||
            (pad && !span_holds(image->code, site.landing_pad)))
            return previous_end;
        g_array_append_val(sites, site);
        previous_end = end;
    }
    return code.end;
}

bool exception_table_read(const ElfImage *image, const Fde *fde, ExceptionTable *table)
{
    *table = (ExceptionTable){0};
    if (!fde->exceptions.value)
        return true;
    table->sites = g_array_new(FALSE, FALSE, sizeof(CallSite));
    Cursor cursor = image_cursor(image, fde->exceptions.value);
    uint8_t base_encoding = cursor_u8(&cursor);
    uint64_t pad_base = fde->code.start;
    if (base_encoding != DW_EH_PE_omit) {
        bool needs_relocation =
            image_is_position_independent(image) && !encoded_is_relative(base_encoding);
        cursor.failed |= needs_relocation || (base_encoding & DW_EH_PE_indirect);
        pad_base = encoded_read(image, &cursor, base_encoding);
    }
    table->type_encoding = cursor_u8(&cursor);
    if (table->type_encoding != DW_EH_PE_omit) {
        uint64_t distance = cursor_varint(&cursor);
        table->types = fde->exceptions.value + cursor.position + distance;
    }
    uint8_t site_encoding = cursor_u8(&cursor);
    Cursor entries = cursor_slice(&cursor, cursor_varint(&cursor));
    table->actions = fde->exceptions.value + cursor.position;
    bool is_known = site_encoding == DW_EH_PE_uleb128 || site_encoding == DW_EH_PE_udata4;
    if (cursor.failed || !is_known || (fde->exceptions.encoding & DW_EH_PE_indirect))
        return false;
    table->known_end = read_sites(image, entries, site_encoding, fde->code, pad_base, table->sites);
    return measure_actions(image, table);
}

void exception_table_clear(ExceptionTable *table)
{
    g_clear_pointer(&table->sites, g_array_unref);
}

const CallSite *exception_table_site(const ExceptionTable *table, uint64_t address)
{
    const CallSite *sites = (const CallSite *)table->sites->data;
    size_t before = COUNT_LEADING(i, table->sites->len, sites[i].code.start <= address);
    return before > 0 && span_holds(sites[before - 1].code, address) ? &sites[before - 1] : NULL;
}
