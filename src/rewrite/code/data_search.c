#include "rewrite/code/data_search.h"

#include "base/order.h"
#include "rewrite/code/instruction.h"
#include "rewrite/elf/relocations.h"

enum {
    FEWEST_IN_FUNCTION_TABLE = 3,
    /* Other data has words that seem to point to code too, but far fewer. */
    MOST_BYTES_FOR_A_LISTED_ADDRESS = 32,
};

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
        search_pin(search, address + (int32_t)word);
        if (!search->is_absolute || address % 8 != 0)
            continue;
        search_note_address(search, word);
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
        search_note_address(search, g_array_index(listed, uint64_t, i));
        search_note_label(search, g_array_index(listed, uint64_t, i));
    }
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
        if (span_holds(search->image->code, cursor_u64(&words))) {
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
            search_add_site(search, field, value, SITE_ABSOLUTE);
        else
            search_pin(search, value);
    }
}

void data_search_run(Search *search)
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
    g_array_sort(search->program->words, compare_u32);
}
