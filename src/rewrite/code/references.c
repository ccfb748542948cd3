#include "rewrite/code/references.h"

#include "base/order.h"
#include "rewrite/code/instruction.h"
#include "rewrite/elf/exception_table.h"
#include "rewrite/elf/names.h"
#include "rewrite/elf/probes.h"
#include "rewrite/elf/relocations.h"

enum {
    WIDEST_ACCESS = 64,
    /* A table that leads into the function that takes its address does so in its first slots. */
    TELLING_SLOTS = 8,
    /* Compilers also take addresses just outside an array, and those may lie in a table. */
    MOST_ADDRESSES_IN_A_TABLE = 8,
    FEWEST_IN_FUNCTION_TABLE = 3,
    /* Other data has words that seem to point to code too, but far fewer. */
    MOST_BYTES_FOR_A_LISTED_ADDRESS = 32,
};

/* Data whose address a lea takes. */
typedef struct {
    uint32_t address;
    bool is_table;
} Base;

typedef struct {
    Program *program;
    const ElfImage *image;
    bool is_absolute;  /* numbers may be addresses */
    AddressSet starts; /* of functions */
    GArray *bases;     /* of Base */
    uint64_t got;
} Search;

static void pin(Search *search, uint64_t address)
{
    if (address_set_has(&search->starts, address))
        program_function_at(search->program, address)->keeps_address = true;
}

static void add_site(Search *search, uint64_t field, uint64_t address, SiteKind kind)
{
    Function *function = program_function_at(search->program, address);
    if (!function)
        return;
    function->is_pointed_to = true;
    AddressSite site = {field, program_index_of(search->program, function), kind};
    g_array_append_val(search->program->sites, site);
}

static void note_address(Search *search, uint64_t address)
{
    address_set_add(&search->program->entered, address);
    address_set_add(&search->program->referenced, address);
}

/* With a label's address in hand, code can compute any address in the function. */
static void note_label(Search *search, uint64_t address)
{
    Function *owner = program_function_at(search->program, address);
    if (!owner || owner->code.start == address)
        return;
    function_obstruct(owner, OBSTACLE_LABEL);
    owner->is_understood = false;
}

static void note_base(Search *search, uint64_t address, Span user)
{
    Cursor slots = image_cursor(search->image, address);
    Base base = {.address = address};
    if (address % 4 != 0 || cursor_left(&slots) < 4)
        return;
    for (size_t i = 0; i < TELLING_SLOTS; i++)
        base.is_table |= span_holds(user, address + (int32_t)cursor_u32(&slots));
    g_array_append_val(search->bases, base);
}

static void note_lea(Search *search, const Function *function, const Instruction *lea)
{
    if (address_set_has(&search->starts, lea->target))
        add_site(search, lea->address + lea->field, lea->target, SITE_RELATIVE);
    else if (span_holds(search->image->code, lea->target))
        note_label(search, lea->target);
    note_base(search, lea->target, function->code);
}

static void note_branch(Search *search, Function *function, const Instruction *branch)
{
    address_set_add(&search->program->entered, branch->target);
    if (!span_holds(function->code, branch->target) && branch->flow != FLOW_CALL &&
        !address_set_has(&search->starts, branch->target))
        function->jumps_back_to = branch->target;
}

/* The large code model reaches a function by its distance from the GOT, in a movabs. */
static void note_distance(Search *search, const Instruction *instruction)
{
    if (instruction->length == 10 && search->got)
        pin(search, search->got + image_u64(search->image, instruction->address + 2));
}

static void note_constant(Search *search, const Function *user, const GArray *instructions,
                          uint64_t value)
{
    note_address(search, value);
    address_set_add(&search->program->held, value);
    if (span_holds(user->code, value) && instructions_find(instructions, value))
        note_label(search, value);
}

static void note_instruction(Search *search, Function *function, const GArray *instructions,
                             const Instruction *instruction)
{
    uint64_t target = instruction->target;
    if (instruction_is_direct_branch(instruction)) {
        note_branch(search, function, instruction);
        return;
    }
    if (instruction->operand == OPERAND_ADDRESS)
        note_lea(search, function, instruction);
    if (instruction->operand == OPERAND_MEMORY && span_holds(search->image->code, target))
        address_set_add_span(&search->program->entered, (Span){target, target + WIDEST_ACCESS});
    if (instruction->operand != OPERAND_ABSOLUTE)
        note_address(search, target);
    note_distance(search, instruction);
    if (!search->is_absolute)
        return;
    note_constant(search, function, instructions, instruction->immediate);
    if (instruction->operand == OPERAND_ABSOLUTE)
        note_constant(search, function, instructions, target);
}

static bool looks_like_short_branch(uint8_t opcode)
{
    return (opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0 || opcode == 0xeb;
}

/* Takes each byte for the start of an instruction. */
static void guess_references(Search *search, Span code)
{
    for (uint64_t address = code.start; address < code.end; address++) {
        Cursor bytes = image_cursor(search->image, address);
        uint8_t opcode = cursor_u8(&bytes);
        uint8_t second = cursor_u8(&bytes);
        if (looks_like_short_branch(opcode))
            address_set_add(&search->program->entered, address + 2 + (int8_t)second);
        if (search->is_absolute)
            note_address(search, (uint32_t)image_s32(search->image, address));
        if (opcode == 0xe8 || opcode == 0xe9)
            note_address(search, address + 5 + image_s32(search->image, address + 1));

        uint64_t target = address + 6 + (int32_t)cursor_u32(&bytes);
        bool is_lea = opcode == 0x8d && (second & 0xc7) == 0x05;
        if (is_lea || (opcode == 0x0f && (second & 0xf0) == 0x80))
            note_address(search, target);
        if (is_lea) {
            pin(search, target);
            note_base(search, target, code);
        }
    }
}

static void search_section(Search *search, Span section, GArray *instructions)
{
    Program *program = search->program;
    size_t count = program->functions->len;
    size_t index =
        COUNT_LEADING(i, count, program_function(program, i)->code.start < section.start);
    uint64_t searched = section.start;
    for (; index < count && program_function(program, index)->code.start < section.end; index++) {
        Function *function = program_function(program, index);
        if (function->obstacle == OBSTACLE_UNDECODABLE)
            continue;
        if (!instructions_decode(search->image, function->code, instructions)) {
            function->obstacle = OBSTACLE_UNDECODABLE;
            function->is_understood = false;
            continue;
        }
        guess_references(search, (Span){searched, function->code.start});
        for (size_t i = 0; i < instructions->len; i++)
            note_instruction(search, function, instructions,
                             &g_array_index(instructions, Instruction, i));
        searched = function->code.end;
    }
    guess_references(search, (Span){searched, section.end});
}

static int by_address(const void *left, const void *right)
{
    const Base *first = left;
    const Base *second = right;
    return larger_first(second->address, first->address) ?: second->is_table - first->is_table;
}

static void note_table(Search *search, const Base *base, const Base *end)
{
    const Base *next = base + 1;
    for (size_t passed = 0; next < end && passed < MOST_ADDRESSES_IN_A_TABLE; next++) {
        if (next->address == next[-1].address)
            continue;
        if (next->is_table)
            break;
        passed++;
    }
    uint64_t limit = next < end ? next->address : ADDRESS_LIMIT;
    Cursor slots = image_cursor(search->image, base->address);
    while (base->address + slots.position < limit) {
        uint64_t target = base->address + (int32_t)cursor_u32(&slots);
        if (slots.failed || !span_holds(search->image->code, target))
            return;
        address_set_add(&search->program->entered, target);
        pin(search, target);
    }
}

/* Any data whose address is taken may be a table of distances from itself to code. */
static void search_tables(Search *search)
{
    g_array_sort(search->bases, by_address);
    const Base *bases = (const Base *)search->bases->data;
    for (size_t i = 0; i < search->bases->len; i++) {
        if (i == 0 || bases[i].address != bases[i - 1].address)
            note_table(search, &bases[i], bases + search->bases->len);
    }
}

static void note_pointer(Search *search, const Relocation *relocation)
{
    note_address(search, relocation->addend);
    Function *owner = program_function_at(search->program, relocation->addend);
    if (owner && owner->code.start == relocation->addend)
        add_site(search, relocation->addend_field, relocation->addend, SITE_ABSOLUTE);
    else if (owner)
        owner->inner_pointers++;
}

static void search_relocations(Search *search)
{
    const GArray *relocations = search->program->relocations;
    for (size_t i = 0; i < relocations->len; i++) {
        const Relocation *relocation = &g_array_index(relocations, Relocation, i);
        Elf64_Sym symbol;
        if (relocation_is_pointer(relocation)) {
            note_pointer(search, relocation);
        } else if (relocation->type == R_X86_64_64 && relocation->addend != 0 &&
                   dynamic_symbol_read(search->image, relocation->symbol, &symbol) &&
                   symbol.st_value != 0) {
            pin(search, symbol.st_value);
            pin(search, symbol.st_value + relocation->addend);
            note_address(search, symbol.st_value + relocation->addend);
            note_label(search, symbol.st_value + relocation->addend);
        }
    }
}

static void search_symbols(Search *search)
{
    const Section *section = image_section_of_type(search->image, SHT_DYNSYM);
    Cursor table = image_section_cursor(search->image, section);
    for (Elf64_Sym symbol; section && cursor_symbol(&table, &symbol);) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_TLS)
            continue;
        address_set_add(&search->program->entered, symbol.st_value);
        uint64_t entry = section->header.sh_addr + table.position - sizeof symbol;
        if (symbol_is_function(&symbol) && address_set_has(&search->starts, symbol.st_value))
            add_site(search, entry + offsetof(Elf64_Sym, st_value), symbol.st_value, SITE_SYMBOL);
        else
            pin(search, symbol.st_value);
    }
}

static void search_frames(Search *search)
{
    Program *program = search->program;
    for (size_t i = 0; i < program->functions->len; i++) {
        Fde fde;
        g_auto(ExceptionTable) table = {0};
        fde_read(search->image, program_function(program, i)->record, &fde);
        address_set_add(&program->entered, fde.code.start);
        if (!exception_table_read(search->image, &fde, &table))
            function_obstruct(program_function(program, i), OBSTACLE_EXCEPTION_TABLE);
        for (size_t j = 0; table.sites && j < table.sites->len; j++)
            address_set_add(&program->entered, g_array_index(table.sites, CallSite, j).landing_pad);
    }
}

/* A tracer writes over a probe, so no jump may cover it, even with its first byte. */
static void search_probes(Search *search)
{
    const GArray *probes = search->program->probes;
    for (size_t i = 0; i < probes->len; i++) {
        uint64_t address = g_array_index(probes, Probe, i).address;
        address_set_add_span(&search->program->entered, (Span){address, address + 2});
    }
}

static bool is_programs_data(const Section *section)
{
    uint32_t type = section->header.sh_type;
    bool is_data = type == SHT_PROGBITS || type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY ||
                   type == SHT_PREINIT_ARRAY;
    return is_data && !section_is_code(section) && !g_str_has_prefix(section->name, ".eh_frame");
}

static uint64_t word_at(const Search *search, const Section *section, uint64_t address)
{
    Span span = section_span(section);
    uint64_t word = 0;
    memcpy(&word, search->image->bytes + section->header.sh_offset + (address - span.start),
           MIN(sizeof word, span.end - address));
    return word;
}

static void search_data(Search *search, const Section *section)
{
    Span span = section_span(section);
    for (uint64_t address = align_up(span.start, 4); address + 4 <= span.end; address += 4) {
        uint64_t word = word_at(search, section, address);
        pin(search, address + (int32_t)word);
        if (!search->is_absolute || address % 8 != 0)
            continue;
        note_address(search, word);
        if (!span_holds(search->image->code, word))
            continue;
        uint32_t value = (uint32_t)word;
        address_set_add(&search->program->held, value);
        g_array_append_val(search->program->words, value);
    }
}

static bool has_usual_name(const Section *section)
{
    return g_regex_match_simple(
        "^\\.(l?(ro)?data|tdata|got|gcc_except_table|(pre)?init_array|fini_array)", section->name,
        G_REGEX_RAW, 0);
}

/* Fault handlers and the kernel's restartable sequences list code in sections of their own. */
static void search_code_list(Search *search, const Section *section)
{
    Span span = section_span(section);
    g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (uint64_t address = align_up(span.start, 4); address + 4 <= span.end; address += 4) {
        uint64_t word = word_at(search, section, address);
        uint64_t target = search->is_absolute && span_holds(search->image->code, word)
                              ? word
                              : address + (int32_t)word;
        if (span_holds(search->image->code, target))
            g_array_append_val(listed, target);
    }
    bool is_list = listed->len * MOST_BYTES_FOR_A_LISTED_ADDRESS >= span_size(span);
    for (size_t i = 0; is_list && i < listed->len; i++) {
        note_address(search, g_array_index(listed, uint64_t, i));
        note_label(search, g_array_index(listed, uint64_t, i));
    }
}

static bool is_code_address(const Search *search, uint64_t word)
{
    return span_holds(search->image->code, word);
}

static bool is_callable(const Search *search, uint64_t word)
{
    return address_set_has(&search->starts, word) || plt_entry_slot(search->image, word);
}

static bool is_function_table(const Search *search, Span run)
{
    uint64_t seen[FEWEST_IN_FUNCTION_TABLE] = {0};
    size_t different = 0;
    for (uint64_t slot = run.start; slot < run.end; slot += 8) {
        uint64_t word = image_u64(search->image, slot);
        if (!is_callable(search, word))
            return false;
        if (different < G_N_ELEMENTS(seen) && word != seen[0] && word != seen[1])
            seen[different++] = word;
    }
    return different == G_N_ELEMENTS(seen);
}

/*
 * Without relocations, a word that equals a function's address may be any number. But numbers do
 * not come in runs of which each one within the code is the start of a function, as vtables do.
 */
static void list_function_tables(const Search *search, const Section *section, AddressSet *listed)
{
    Cursor words = image_section_cursor(search->image, section);
    uint64_t slot = align_up(section->header.sh_addr, 8);
    cursor_skip(&words, slot - section->header.sh_addr);
    for (Span run = {slot, slot}; !words.failed; slot += 8) {
        if (is_code_address(search, cursor_u64(&words))) {
            run.end = slot + 8;
            continue;
        }
        bool is_table = is_function_table(search, run);
        for (; is_table && run.start < run.end; run.start += 8)
            address_set_add(listed, run.start);
        run = (Span){slot + 8, slot + 8};
    }
}

/* Any four bytes that equal a function's address must be known to be that address. */
static void search_absolute(Search *search, const Section *section, const AddressSet *listed)
{
    Span span = section_span(section);
    const uint8_t *bytes = image_bytes(search->image, span.start, span_size(span));
    bool may_patch = is_programs_data(section) || section_is_code(section);
    for (uint64_t field = span.start; field + 4 <= span.end; field++) {
        uint32_t value;
        memcpy(&value, bytes + (field - span.start), sizeof value);
        if (!address_set_has(&search->starts, value))
            continue;
        if (may_patch && address_set_has(listed, field))
            add_site(search, field, value, SITE_ABSOLUTE);
        else
            pin(search, value);
    }
}

static void search_addresses(Search *search)
{
    const ElfImage *image = search->image;
    g_auto(AddressSet) listed = address_set_over(search->is_absolute ? image->loaded : (Span){0});
    if (search->is_absolute)
        relocations_find_absolute(image, &listed);
    for (size_t i = 0; i < image->mapped->len; i++) {
        const Section *section = image->mapped->pdata[i];
        if (is_programs_data(section))
            search_data(search, section);
        if (is_programs_data(section) && !has_usual_name(section))
            search_code_list(search, section);
        if (!search->is_absolute || section->header.sh_type == SHT_DYNSYM)
            continue;
        if (is_programs_data(section) && !image_section(image, ".rela.text"))
            list_function_tables(search, section, &listed);
        search_absolute(search, section, &listed);
    }
}

/*
 * Only now is it known which functions are instructions throughout. A function's own address may
 * be a label to it, to which it adds a distance: the large code model finds the GOT so.
 */
static void pin_doubtful_sites(Program *program)
{
    for (size_t i = 0; i < program->sites->len; i++) {
        const AddressSite *site = &g_array_index(program->sites, AddressSite, i);
        if (!section_is_code(image_section_at(program->image, site->field)))
            continue;
        const Function *holder = program_function_at(program, site->field);
        Function *function = program_function(program, site->function);
        if (!holder || !holder->is_understood || holder == function)
            function->keeps_address = true;
    }
}

static int by_value(const void *left, const void *right)
{
    return larger_first(*(const uint32_t *)right, *(const uint32_t *)left);
}

static void find_references(Program *program)
{
    const ElfImage *image = program->image;
    g_auto(AddressSet) starts = address_set_over(image->code);
    g_autoptr(GArray) bases = g_array_new(FALSE, FALSE, sizeof(Base));
    g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(Instruction));
    for (size_t i = 0; i < program->functions->len; i++)
        address_set_add(&starts, program_function(program, i)->code.start);
    Search search = {
        .program = program,
        .image = image,
        .is_absolute = !image_is_position_independent(image),
        .starts = starts,
        .bases = bases,
        .got = image_dynamic_value(image, DT_PLTGOT),
    };
    for (size_t i = 0; i < image->mapped->len; i++) {
        if (section_is_code(image->mapped->pdata[i]))
            search_section(&search, section_span(image->mapped->pdata[i]), instructions);
    }
    address_set_add(&program->entered, image->header.e_entry);
    search_tables(&search);
    search_relocations(&search);
    search_symbols(&search);
    search_frames(&search);
    search_probes(&search);
    search_addresses(&search);
    pin_doubtful_sites(program);
    g_array_sort(program->words, by_value);
}

Program *program_read(const ElfImage *image, GError **error)
{
    Program *program = program_new(image, error);
    if (program)
        find_references(program);
    return program;
}
