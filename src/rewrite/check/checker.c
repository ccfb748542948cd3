#include "rewrite/check/checker.h"

#include "rewrite/check/decode.h"
#include "rewrite/elf/probes.h"
#include "rewrite/elf/relocations.h"

/* Programs keep flags in the low bits of a function's address. */
enum { KEPT_ALIGNMENT = 16 };

/* In different functions. */
enum { SMALLEST_FUNCTION_TABLE = 3 };

static void unwinding_free(void *data)
{
    Unwinding *unwinding = data;
    if (!unwinding)
        return;
    unwind_rules_clear(&unwinding->rules);
    exception_table_clear(&unwinding->exceptions);
    g_free(unwinding);
}

static bool open_file(const ElfImage *image, CheckedFile *file, GError **error)
{
    file->image = image;
    file->probes = probes_read(image);
    file->unwindings = g_ptr_array_new_with_free_func(unwinding_free);
    if (!frames_read(image, &file->frames, error))
        return false;
    g_ptr_array_set_size(file->unwindings, (int)file->frames.by_start->len);
    return true;
}

static void close_file(CheckedFile *file)
{
    frames_clear(&file->frames);
    g_clear_pointer(&file->unwindings, g_ptr_array_unref);
    g_clear_pointer(&file->probes, g_array_unref);
}

/* False if the function decodes, and `field` is no instruction's distance in it. */
static bool may_be_distance(const CheckedFile *file, uint64_t field)
{
    const FrameRange *frame = frames_find(&file->frames, field);
    g_autoptr(GArray) function = frame ? decode_whole(file->image, frame->code) : NULL;
    return !function || decoded_over(function, field)->distance.start == field;
}

/*
 * Bytes of other instructions can look like a lea, and would cut a table short. Decoding is slow,
 * so it is left out after a REX.W prefix, which nearly every true one has and few false ones do.
 */
static void find_lea_targets(const CheckedFile *file, const Section *section, AddressSet *targets)
{
    enum { REX_W = 0x48, REX_W_MASK = 0xf8 };
    Cursor code = image_section_cursor(file->image, section);
    for (size_t skipped; cursor_until(&code, '\x8d', &skipped);) {
        Cursor rest = code;
        bool is_relative = (cursor_u8(&rest) & 0xc7) == 0x05;
        uint64_t field = section->header.sh_addr + rest.position;
        uint64_t target = field + sizeof(int32_t) + (int32_t)cursor_u32(&rest);
        if (!is_relative || rest.failed || !span_holds(file->image->loaded, target))
            continue;
        bool is_wide = skipped > 0 && (code.data[code.position - 2] & REX_W_MASK) == REX_W;
        if (is_wide || may_be_distance(file, field))
            address_set_add(targets, target);
    }
}

/* Returns how many words from `slot` on lie within the code. */
static size_t take_function_table(Checker *checker, uint64_t slot, Cursor words)
{
    const ElfImage *image = checker->old.image;
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    bool is_table = true;
    size_t count = 0;
    for (uint64_t word; span_holds(image->code, word = cursor_u64(&words)); count++) {
        const FrameRange *frame = frames_find(&checker->old.frames, word);
        const Section *section = image_section_at(image, word);
        is_table &= (frame && frame->code.start == word) ||
                    (section && g_str_has_prefix(section->name, ".plt"));
        g_hash_table_add(functions, GSIZE_TO_POINTER(word));
    }
    for (size_t i = 0;
         is_table && g_hash_table_size(functions) >= SMALLEST_FUNCTION_TABLE && i < count; i++)
        address_set_add(&checker->absolute_fields, slot + 8 * i);
    return count;
}

/* Words in a row that all are starts of functions, beside others that are not code, are pointers.
 */
static void find_function_tables(Checker *checker)
{
    const ElfImage *image = checker->old.image;
    for (size_t i = 0; i < image->mapped->len; i++) {
        const Section *section = image->mapped->pdata[i];
        Span data = section_span(section);
        for (uint64_t slot = align_up(data.start, 8);
             !section_is_code(section) && slot + 8 <= data.end; slot += 8) {
            Cursor words = image_section_cursor(image, section);
            cursor_skip(&words, slot - data.start);
            Cursor first = words;
            if (span_holds(image->code, cursor_u64(&first)))
                slot += 8 * take_function_table(checker, slot, words);
        }
    }
}

Checker *checker_new(const ElfImage *original, const ElfImage *rewritten, CheckReport *report,
                     GError **error)
{
    g_autoptr(Checker) checker = g_new(Checker, 1);
    *checker = (Checker){
        .report = report,
        .book = rulebook_new(),
        .absolute_fields = address_set_over(original->loaded),
        .edges = g_array_new(FALSE, FALSE, sizeof(CheckEdge)),
        .moved = address_set_over(original->code),
        .explained = address_set_over(original->loaded),
        .entry_jumps = address_set_over(original->code),
        .lost = address_set_over(original->loaded),
        .dispatchers = address_set_over(original->code),
        .lea_targets = address_set_over(original->loaded),
    };
    checker->relocations = relocations_read(original, error);
    if (!checker->relocations || !open_file(original, &checker->old, error)) {
        g_prefix_error(error, "the original cannot be read: ");
        return NULL;
    }
    if (!open_file(rewritten, &checker->new, error)) {
        g_prefix_error(error, "the rewritten file cannot be read: ");
        return NULL;
    }
    for (size_t i = 0; i < original->mapped->len; i++) {
        if (section_is_code(original->mapped->pdata[i]))
            find_lea_targets(&checker->old, original->mapped->pdata[i], &checker->lea_targets);
    }
    if (!image_is_position_independent(original)) {
        relocations_find_absolute(original, &checker->absolute_fields);
        find_function_tables(checker);
    }
    return g_steal_pointer(&checker);
}

void checker_free(Checker *checker)
{
    close_file(&checker->old);
    close_file(&checker->new);
    rulebook_free(checker->book);
    g_clear_pointer(&checker->relocations, g_array_unref);
    g_array_unref(checker->edges);
    g_free(checker->pairs);
    address_set_clear(&checker->absolute_fields);
    address_set_clear(&checker->moved);
    address_set_clear(&checker->explained);
    address_set_clear(&checker->entry_jumps);
    address_set_clear(&checker->lost);
    address_set_clear(&checker->dispatchers);
    address_set_clear(&checker->lea_targets);
    id_table_clear(&checker->addresses);
    id_table_clear(&checker->table_owners);
    id_table_clear(&checker->faulty);
    g_free(checker);
}

bool checker_fault(Checker *checker, uint64_t address, CheckRule rule, const char *detail)
{
    const FrameRange *frame = frames_find(&checker->old.frames, address);
    CheckFault fault = {rule, detail, address, frame ? frame->code.start : 0};
    GArray *faults = checker->report->faults;
    uint32_t key = frame ? 0 : 1 + rule;
    if (id_table_intern(&checker->faulty, fault.function, key, faults->len) == faults->len)
        g_array_append_val(faults, fault);
    return false;
}

void checker_add_edge(Checker *checker, uint64_t old, uint64_t new, uint64_t source, CheckRule rule)
{
    /* An address outside both files, such as that of a weak function that is missing. */
    if (old >= ADDRESS_LIMIT || new >= ADDRESS_LIMIT) {
        if (old != new)
            checker_fault(checker, source, rule, "it leads out of the file");
        return;
    }
    CheckEdge edge = {old, new, source, rule};
    g_array_append_val(checker->edges, edge);
}

void checker_note_address(Checker *checker, uint64_t old, uint64_t new)
{
    if (new >= ADDRESS_LIMIT || id_table_intern(&checker->addresses, old, 0, new) != new) {
        checker_fault(checker, old, CHECK_ADDRESS,
                      "this address has two values, which compare unequal");
        return;
    }
    if (old == new || address_set_has(&checker->moved, old))
        return;
    address_set_add(&checker->moved, old);
    if (!span_holds(checker->new_code, new) ||
        id_table_intern(&checker->addresses, new, 1, old) != old)
        checker_fault(checker, old, CHECK_ADDRESS, "it would compare equal to another address");
    checker_add_edge(checker, old, new, old, CHECK_ADDRESS);
    const FrameRange *frame = frames_find(&checker->old.frames, old);
    uint64_t alignment = (old | KEPT_ALIGNMENT) & -(old | KEPT_ALIGNMENT);
    if (frame && frame->code.start == old && new % alignment != 0)
        checker_fault(checker, old, CHECK_ADDRESS, "its new address is less aligned");
}

void checker_explain(Checker *checker, Span bytes, PatchKind kind)
{
    address_set_add_span(&checker->explained, bytes);
    checker->report->patches[kind]++;
}

bool checker_bytes_differ(const Checker *checker, Span bytes)
{
    const uint8_t *old = image_bytes(checker->old.image, bytes.start, span_size(bytes));
    const uint8_t *new = image_bytes(checker->new.image, bytes.start, span_size(bytes));
    return old && new &&memcmp(old, new, span_size(bytes)) != 0;
}

const Unwinding *checker_unwinding(Checker *checker, CheckedFile *file, uint64_t address)
{
    if (file->recent && span_holds(file->recent->fde.code, address))
        return file->recent;
    const FrameRange *frame = frames_find(&file->frames, address);
    if (!frame)
        return NULL;
    void **slot = &file->unwindings->pdata[frame - (const FrameRange *)file->frames.by_start->data];
    if (!*slot) {
        Unwinding *unwinding = *slot = g_new0(Unwinding, 1);
        fde_read(file->image, frame->record, &unwinding->fde);
        unwinding->has_rules = unwind_rules_read(checker->book, &unwinding->fde, &unwinding->rules);
        unwinding->has_exceptions =
            exception_table_read(file->image, &unwinding->fde, &unwinding->exceptions);
    }
    file->recent = *slot;
    return file->recent;
}
