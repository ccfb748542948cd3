#include "rewrite/code/references.h"

#include "rewrite/code/code_search.h"
#include "rewrite/code/data_search.h"
#include "rewrite/elf/exception_table.h"
#include "rewrite/elf/names.h"
#include "rewrite/elf/probes.h"
#include "rewrite/elf/relocations.h"

static void note_pointer(Search *search, const Relocation *relocation)
{
    search_note_address(search, relocation->addend);
    Function *owner = program_function_at(search->program, relocation->addend);
    if (owner && owner->code.start == relocation->addend)
        search_add_site(search, relocation->addend_field, relocation->addend, SITE_ABSOLUTE);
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
            search_pin(search, symbol.st_value);
            search_pin(search, symbol.st_value + relocation->addend);
            search_note_address(search, symbol.st_value + relocation->addend);
            search_note_label(search, symbol.st_value + relocation->addend);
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
            search_add_site(search, entry + offsetof(Elf64_Sym, st_value), symbol.st_value,
                            SITE_SYMBOL);
        else
            search_pin(search, symbol.st_value);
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

static void find_references(Program *program)
{
    const ElfImage *image = program->image;
    g_auto(AddressSet) starts = address_set_over(image->code);
    for (size_t i = 0; i < program->functions->len; i++)
        address_set_add(&starts, program_function(program, i)->code.start);
    Search search = {program, image, !image_is_position_independent(image), starts};
    code_search_run(&search);
    address_set_add(&program->entered, image->header.e_entry);
    search_relocations(&search);
    search_symbols(&search);
    search_frames(&search);
    search_probes(&search);
    data_search_run(&search);
    pin_doubtful_sites(program);
}

Program *program_read(const ElfImage *image, GError **error)
{
    Program *program = program_new(image, error);
    if (program)
        find_references(program);
    return program;
}
