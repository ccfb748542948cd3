#include "rewrite/check/references.h"

#include "rewrite/check/decode.h"
#include "rewrite/elf/probes.h"
#include "rewrite/elf/relocations.h"

/* An immediate may follow an operand's distance, and the access has a width. */
enum { OPERAND_REACH = 12, JUMP_REST = 4 };

typedef struct {
    Checker *checker;
    const FrameRange *frame; /* the last that was decoded */
    GArray *instructions;    /* of that frame; NULL if it does not decode */
} Scan;

static void scan_clear(Scan *scan)
{
    g_clear_pointer(&scan->instructions, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scan, scan_clear)

/* The instruction that holds the byte; NULL if that is not known. */
static const Decoded *instruction_over(Scan *scan, uint64_t address)
{
    const FrameRange *frame = frames_find(&scan->checker->old.frames, address);
    if (frame != scan->frame) {
        g_clear_pointer(&scan->instructions, g_array_unref);
        scan->instructions = frame ? decode_whole(scan->checker->old.image, frame->code) : NULL;
        scan->frame = frame;
    }
    return scan->instructions ? decoded_over(scan->instructions, address) : NULL;
}

/* The start of the entry jump that covers the byte, or 0. */
static uint64_t entry_jump_over(const Checker *checker, uint64_t address)
{
    for (uint64_t back = 0; back <= JUMP_REST; back++) {
        if (address_set_has(&checker->entry_jumps, address - back))
            return address - back;
    }
    return 0;
}

static void refer_to(Checker *checker, uint64_t target)
{
    if (!address_set_has(&checker->lost, target))
        return;
    uint64_t jump = entry_jump_over(checker, target);
    uint32_t owner = id_table_find(&checker->table_owners, target / 4, 0);
    if (jump)
        checker_fault(checker, jump, CHECK_ENTRY_JUMP, "something refers to bytes that it covers");
    else if (owner != ID_NONE)
        checker_fault(checker, owner, CHECK_TABLE_SLOT, "a patched slot may be other data");
    else
        checker_fault(checker, target, CHECK_HEADERS, "the program refers to a section that moved");
}

/* `field` looks like the distance of a branch or a lea to `target`. */
static bool may_be_distance(Scan *scan, uint64_t field, uint64_t target)
{
    const Decoded *decoded = instruction_over(scan, field - 1);
    return !decoded || (decoded->distance.start == field && decoded->target == target);
}

static void try_lea(Scan *scan, uint64_t field, uint64_t target)
{
    Checker *checker = scan->checker;
    if (!address_set_has(&checker->moved, target) ||
        address_set_has(&checker->explained, field + 3) || !may_be_distance(scan, field, target))
        return;
    const Decoded *lea = instruction_over(scan, field);
    if (!lea || !entry_jump_over(checker, lea->span.start))
        checker_note_address(checker, target, target);
}

static void try_operand(Scan *scan, uint64_t field, uint64_t target)
{
    Checker *checker = scan->checker;
    if (!address_set_meets(&checker->lost, (Span){target, target + OPERAND_REACH}))
        return;
    const Decoded *decoded = instruction_over(scan, field);
    if (!decoded || decoded->distance.start != field || decoded->is_branch ||
        decoded->kind == KIND_NOP)
        return;
    refer_to(checker, decoded->target);
    /* It would read a jump where it read the function. */
    for (size_t i = 0; span_holds(checker->old.image->code, decoded->target) && i < 8; i++)
        refer_to(checker, decoded->target + i + 1);
}

static void try_branch(Scan *scan, uint64_t field, uint64_t target)
{
    if (address_set_has(&scan->checker->lost, target) && may_be_distance(scan, field, target))
        refer_to(scan->checker, target);
}

static void try_distances(Scan *scan, Span code, const uint8_t *bytes)
{
    for (size_t i = 1; i < span_size(code); i++) {
        uint64_t field = code.start + i;
        uint8_t last = bytes[i - 1];
        if (last == 0xeb || (last >= 0x70 && last <= 0x7f) || (last >= 0xe0 && last <= 0xe3))
            try_branch(scan, field, field + 1 + (int8_t)bytes[i]);
        if (i + 4 > span_size(code))
            continue;
        int32_t distance;
        memcpy(&distance, bytes + i, sizeof distance);
        uint64_t target = field + 4 + distance;
        if (!span_holds(scan->checker->old.image->loaded, target))
            continue;
        uint8_t before = i > 1 ? bytes[i - 2] : 0;
        bool is_operand = (last & 0xc7) == 0x05;
        bool is_lea = is_operand && before == 0x8d;
        if (is_lea || last == 0xe8 || last == 0xe9 || (before == 0x0f && last >> 4 == 8))
            try_branch(scan, field, target);
        if (is_lea)
            try_lea(scan, field, target);
        else if (is_operand)
            try_operand(scan, field, target);
    }
}

static void try_constant(Scan *scan, uint64_t field, uint32_t value)
{
    const Decoded *decoded = instruction_over(scan, field);
    if (!decoded || decoded->constants[0].start == field || decoded->constants[1].start == field)
        refer_to(scan->checker, value);
}

static bool is_under_entry_jump(Scan *scan, uint64_t field)
{
    const Decoded *decoded = instruction_over(scan, field);
    return decoded && entry_jump_over(scan->checker, decoded->span.start);
}

/* The loader's tables are large, and many numbers fall within them. No program refers to them. */
static bool is_programs_own(const ElfImage *image, uint64_t address)
{
    const Section *section = image_section_at(image, address);
    return section &&
           (section->header.sh_type == SHT_PROGBITS || section->header.sh_type == SHT_NOTE);
}

/* A function's address may stand anywhere, and a label's in a word of data. */
static void try_moved_number(Scan *scan, uint64_t field, uint32_t value, bool is_word)
{
    Checker *checker = scan->checker;
    const FrameRange *frame = frames_find(&checker->old.frames, value);
    if ((is_word || (frame && frame->code.start == value)) &&
        !checker_bytes_differ(checker, (Span){field, field + 4}) &&
        !is_under_entry_jump(scan, field))
        checker_note_address(checker, value, value);
}

/* Without relocations, any number may be an address. */
static void try_numbers(Scan *scan, const Section *section, const uint8_t *bytes)
{
    Checker *checker = scan->checker;
    const ElfImage *image = checker->old.image;
    Span span = section_span(section);
    bool is_data = !section_is_code(section) && section->header.sh_type == SHT_PROGBITS &&
                   !g_str_has_prefix(section->name, ".eh_");
    for (uint64_t field = span.start; field + 4 <= span.end; field++) {
        uint32_t value;
        memcpy(&value, bytes + (field - span.start), sizeof value);
        bool has_moved = address_set_has(&checker->moved, value);
        if (!has_moved && !address_set_has(&checker->lost, value))
            continue;
        bool is_word = is_data && field % 8 == 0 && image_u64(image, field) == value;
        if (has_moved)
            try_moved_number(scan, field, value, is_word);
        else if (section_is_code(section) && is_programs_own(image, value))
            try_constant(scan, field, value);
        else if (is_word && is_programs_own(image, value))
            refer_to(checker, value);
    }
}

static void try_tables(Scan *scan, Span data, const uint8_t *bytes)
{
    uint64_t table = 0;
    for (uint64_t slot = align_up(data.start, 4); slot + 4 <= data.end; slot += 4) {
        if (address_set_has(&scan->checker->lea_targets, slot))
            table = slot;
        if (!table)
            continue;
        int32_t distance;
        memcpy(&distance, bytes + (slot - data.start), sizeof distance);
        if (span_holds(scan->checker->old.image->code, table + distance))
            refer_to(scan->checker, table + distance);
        else
            table = 0;
    }
}

static void try_relocations(Checker *checker)
{
    for (size_t i = 0; i < checker->relocations->len; i++) {
        const Relocation *relocation = &g_array_index(checker->relocations, Relocation, i);
        Elf64_Sym symbol;
        if (span_holds(checker->old.image->code, relocation->slot))
            checker_fault(checker, 0, CHECK_HEADERS, "the loader changes the original's code");
        if (relocation_is_pointer(relocation)) {
            refer_to(checker, relocation->addend);
        } else if (relocation->type == R_X86_64_64 && relocation->addend != 0 &&
                   dynamic_symbol_read(checker->old.image, relocation->symbol, &symbol) &&
                   span_holds(checker->old.image->code, symbol.st_value)) {
            checker_note_address(checker, symbol.st_value, symbol.st_value);
            refer_to(checker, symbol.st_value + relocation->addend);
        }
    }
}

static void try_entries(Checker *checker)
{
    const ElfImage *image = checker->old.image;
    refer_to(checker, image->header.e_entry);
    Cursor symbols = image_section_cursor(image, image_section_of_type(image, SHT_DYNSYM));
    for (Elf64_Sym symbol; cursor_symbol(&symbols, &symbol);) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_TLS && span_holds(image->code, symbol.st_value))
            refer_to(checker, symbol.st_value);
    }
    for (size_t i = 0; i < checker->old.probes->len; i++) {
        uint64_t jump =
            entry_jump_over(checker, g_array_index(checker->old.probes, Probe, i).address);
        if (jump)
            checker_fault(checker, jump, CHECK_PROBE, "its entry jump covers a probe");
    }
    for (size_t i = 0; i < checker->old.frames.by_start->len; i++) {
        Fde fde;
        g_auto(ExceptionTable) table = {0};
        fde_read(image, g_array_index(checker->old.frames.by_start, FrameRange, i).record, &fde);
        exception_table_read(image, &fde, &table);
        refer_to(checker, fde.code.start);
        for (size_t j = 0; table.sites && j < table.sites->len; j++)
            refer_to(checker, g_array_index(table.sites, CallSite, j).landing_pad);
    }
}

void check_references(Checker *checker)
{
    const ElfImage *image = checker->old.image;
    g_auto(Scan) scan = {checker};
    for (size_t i = 0; i < image->mapped->len; i++) {
        const Section *section = image->mapped->pdata[i];
        const uint8_t *bytes = image_section_cursor(image, section).data;
        if (section_is_code(section))
            try_distances(&scan, section_span(section), bytes);
        if (!image_is_position_independent(image) && section->header.sh_type != SHT_DYNSYM)
            try_numbers(&scan, section, bytes);
        try_tables(&scan, section_span(section), bytes);
    }
    try_relocations(checker);
    try_entries(checker);
}
