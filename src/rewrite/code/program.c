#include "rewrite/code/program.h"

#include "rewrite/elf/names.h"
#include "rewrite/elf/probes.h"
#include "rewrite/elf/relocations.h"

void function_obstruct(Function *function, Obstacle obstacle)
{
    if (function->obstacle == OBSTACLE_NONE)
        function->obstacle = obstacle;
}

static Function function_of(const ElfImage *image, const FrameRange *frame)
{
    Function function = {.code = frame->code, .record = frame->record};
    const Section *section = image_section_at(image, frame->code.start);
    if (!section_is_code(section) || frame->code.end > section_span(section).end) {
        function.obstacle = OBSTACLE_UNDECODABLE;
        return function;
    }
    /* Programs test return addresses against the bounds that the linker gives a named section. */
    if (!g_str_has_prefix(section->name, ".text"))
        function.obstacle = strstr(section->name, "plt") ? OBSTACLE_PLT : OBSTACLE_SECTION;
    else if (span_holds(frame->code, image->header.e_entry))
        function.obstacle = OBSTACLE_ENTRY_POINT;
    function.keeps_address = frame->code.start == section->header.sh_addr;
    function.is_understood = true;
    return function;
}

static void distrust_overlaps(Program *program)
{
    Function *furthest = NULL;
    for (size_t i = 0; i < program->functions->len; i++) {
        Function *function = program_function(program, i);
        if (furthest && function->code.start < furthest->code.end) {
            furthest->obstacle = function->obstacle = OBSTACLE_UNDECODABLE;
            furthest->is_understood = function->is_understood = false;
        }
        if (!furthest || function->code.end > furthest->code.end)
            furthest = function;
    }
}

Program *program_new(const ElfImage *image, GError **error)
{
    g_autoptr(Program) program = g_new0(Program, 1);
    program->image = image;
    program->rulebook = rulebook_new();
    program->functions = g_array_new(FALSE, FALSE, sizeof(Function));
    program->sites = g_array_new(FALSE, FALSE, sizeof(AddressSite));
    program->words = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    program->names = names_read(image);
    program->probes = probes_read(image);
    program->entered = address_set_over(image->code);
    program->held = address_set_over(image->code);
    program->referenced = address_set_over(image->loaded);
    program->relocations = relocations_read(image, error);
    if (!program->relocations || !frames_read(image, &program->frames, error))
        return NULL;
    for (size_t i = 0; i < program->frames.by_start->len; i++) {
        Function function =
            function_of(image, &g_array_index(program->frames.by_start, FrameRange, i));
        g_array_append_val(program->functions, function);
    }
    distrust_overlaps(program);
    return g_steal_pointer(&program);
}

void program_free(Program *program)
{
    address_set_clear(&program->entered);
    address_set_clear(&program->held);
    address_set_clear(&program->referenced);
    rulebook_free(program->rulebook);
    g_array_unref(program->words);
    frames_clear(&program->frames);
    g_clear_pointer(&program->relocations, g_array_unref);
    g_array_unref(program->probes);
    g_array_unref(program->sites);
    g_array_unref(program->functions);
    g_hash_table_unref(program->names);
    g_free(program);
}

Function *program_function_at(const Program *program, uint64_t address)
{
    const FrameRange *frame = frames_find(&program->frames, address);
    if (!frame)
        return NULL;
    return program_function(program, frame - (const FrameRange *)program->frames.by_start->data);
}

Function *program_function_starting(const Program *program, uint64_t address)
{
    Function *function = program_function_at(program, address);
    return function && function->code.start == address ? function : NULL;
}
