#include "rewrite/code/search.h"

void search_pin(Search *search, uint64_t address)
{
    if (address_set_has(&search->starts, address))
        program_function_at(search->program, address)->keeps_address = true;
}

void search_add_site(Search *search, uint64_t field, uint64_t address, SiteKind kind)
{
    Function *function = program_function_at(search->program, address);
    if (!function)
        return;
    function->is_pointed_to = true;
    AddressSite site = {field, program_index_of(search->program, function), kind};
    g_array_append_val(search->program->sites, site);
}

void search_note_address(Search *search, uint64_t address)
{
    address_set_add(&search->program->entered, address);
    address_set_add(&search->program->referenced, address);
}

void search_note_label(Search *search, uint64_t address)
{
    Function *owner = program_function_at(search->program, address);
    if (!owner || owner->code.start == address)
        return;
    function_obstruct(owner, OBSTACLE_LABEL);
    owner->is_understood = false;
}
