#include "store/history/code.h"

#include "store/history/packing.h"
#include "store/internal.h"

enum { MAX_KNOWN_FUNCTIONS = 20000 };

static GBytes *pack_code(const FunctionCode *code)
{
    GString *out = pack_begin();
    DbValue bytes = db_bytes(code->bytes);
    pack_string(out, code->function);
    varint_append(out, code->address);
    varint_append(out, code->machine);
    pack_section(out, bytes.data, bytes.size);
    for (size_t i = 0; code->source && i < code->source->len; i++) {
        const SourceLine *line = &g_array_index(code->source, SourceLine, i);
        varint_append(out, line->offset);
        pack_string(out, line->file);
        varint_append(out, line->line);
    }
    return pack_end(out);
}

static bool add_packed_code(Profile *profile, FunctionCode code, const void *packed, size_t size,
                            GError **error)
{
    Cursor fields;
    g_autofree void *memory = unpack(NULL, packed, size, &fields, error);
    if (!memory)
        return false;
    code.function = unpack_optional_string(&fields);
    code.address = cursor_varint(&fields);
    code.machine = cursor_varint(&fields);
    Cursor instructions = unpack_section(&fields);
    g_autoptr(GArray) source = g_array_new(FALSE, FALSE, sizeof(SourceLine));
    while (cursor_left(&fields) > 0) {
        SourceLine line = {.offset = cursor_varint(&fields)};
        line.file = unpack_optional_string(&fields);
        line.line = cursor_varint(&fields);
        g_array_append_val(source, line);
    }
    if (fields.failed)
        return fail_damaged(error);
    g_autoptr(GBytes) bytes = g_bytes_new(instructions.data, instructions.size);
    code.bytes = bytes;
    code.source = source->len > 0 ? source : NULL;
    profile_add_code(profile, &code);
    return true;
}

static bool is_a_build(const Module *module)
{
    return module->build_id && (module->kind == MODULE_ELF || module->kind == MODULE_VDSO);
}

/* What is remembered is forgotten every hour, as another process may have swept it since. */
static void refresh_known_code(Store *store)
{
    int64_t hour = clock_ns(CLOCK_MONOTONIC) / NS_PER_HOUR;
    if (hour != store->known_code_hour ||
        g_hash_table_size(store->known_code) > MAX_KNOWN_FUNCTIONS)
        g_hash_table_remove_all(store->known_code);
    store->known_code_hour = hour;
}

/* A function that the store is not known to have. */
typedef struct {
    char *key;
    const char *build_id;
    const FunctionCode *code;
} NewCode;

static void new_code_clear(void *item)
{
    g_free(((NewCode *)item)->key);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(((const NewCode *)left)->key, ((const NewCode *)right)->key);
}

static bool insert_code(Store *store, GArray *added, GError **error)
{
    /* Two hosts that insert the same functions in one order cannot deadlock. */
    g_array_sort(added, compare_keys);
    g_autoptr(Transaction) transaction = db_begin_write(store->db, NULL, error);
    for (size_t i = 0; transaction && i < added->len; i++) {
        const NewCode *item = &g_array_index(added, NewCode, i);
        g_autoptr(GBytes) packed = pack_code(item->code);
        if (!db_run(store->db, "INSERT INTO code VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                    DB_ARGS(db_text(item->build_id), db_int((int64_t)item->code->offset),
                            db_bytes(packed)),
                    error))
            return false;
    }
    if (!transaction || !transaction_commit(transaction, error))
        return false;
    for (size_t i = 0; i < added->len; i++)
        g_hash_table_add(store->known_code, g_strdup(g_array_index(added, NewCode, i).key));
    return true;
}

GArray *code_store(Store *store, const Profile *profile, GError **error)
{
    refresh_known_code(store);
    g_autoptr(GArray) rest = g_array_new(FALSE, FALSE, sizeof(FunctionCode));
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(NewCode));
    g_array_set_clear_func(added, new_code_clear);
    for (size_t i = 0; i < profile->code->len; i++) {
        const FunctionCode *code = &g_array_index(profile->code, FunctionCode, i);
        const Module *module = profile_module(profile, code->module);
        if (!is_a_build(module) || !code->bytes || code->text) {
            g_array_append_vals(rest, code, 1);
            continue;
        }
        g_autofree char *key =
            g_strdup_printf("%s+%" G_GINT64_MODIFIER "x", module->build_id, code->offset);
        if (!g_hash_table_contains(store->known_code, key))
            g_array_append_vals(added, &(NewCode){g_steal_pointer(&key), module->build_id, code},
                                1);
    }
    return added->len == 0 || insert_code(store, added, error) ? g_steal_pointer(&rest) : NULL;
}

static bool attach_build(Store *store, Profile *profile, ModuleId module, GError **error)
{
    g_autoptr(Rows) rows =
        db_query(store->db, "SELECT start, content FROM code WHERE build_id = ? ORDER BY start",
                 DB_ARGS(db_text(profile_module(profile, module)->build_id)), error);
    for (size_t row = 0; rows && row < rows->count; row++) {
        size_t size;
        const void *packed = rows_data(rows, row, 1, &size);
        FunctionCode code = {.module = module, .offset = rows_int(rows, row, 0)};
        if (!add_packed_code(profile, code, packed, size, error))
            return false;
    }
    return rows != NULL;
}

bool code_attach(Store *store, Profile *profile, GError **error)
{
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        if (is_a_build(profile_module(profile, id)) && !attach_build(store, profile, id, error))
            return false;
    }
    return true;
}

bool code_sweep(Store *store, GError **error)
{
    g_hash_table_remove_all(store->known_code);
    return db_run(store->db,
                  "DELETE FROM code WHERE build_id IN (SELECT build_id FROM code"
                  " EXCEPT SELECT DISTINCT build_id FROM binary_totals)",
                  NULL, error);
}
