/* The rewriter and the check read unwind rules with the same code, so elfutils checks that. */
#include "support/test.h"

#include "rewrite/elf/unwind_rules.h"
#include "rewrite/eligibility.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

static void compare_cfa(Dwarf_Frame *frame, const UnwindRow *row)
{
    Dwarf_Op *operations;
    size_t count;
    g_assert_cmpint(dwarf_frame_cfa(frame, &operations, &count), ==, 0);
    g_assert_true((operations[0].atom != DW_OP_bregx) == (row->cfa_expression != 0));
    if (row->cfa_expression)
        return;
    g_assert_cmpint(operations[0].number, ==, row->cfa_register);
    g_assert_cmpint(operations[0].number2, ==, row->cfa_offset);
}

static void compare_register(Dwarf_Frame *frame, int number, RegisterRule rule)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;
    g_assert_cmpint(dwarf_frame_register(frame, number, room, &operations, &count), ==, 0);
    bool is_at_offset = count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
                        operations[1].atom == DW_OP_plus_uconst;
    g_assert_true(is_at_offset == (rule.kind == RULE_AT_OFFSET && rule.value != 0));
    if (is_at_offset)
        g_assert_cmpint((int64_t)operations[1].number, ==, rule.value);
}

static size_t compare_function(Dwarf_CFI *tables, const Fde *fde, const UnwindRules *rules)
{
    size_t rows = 0;
    for (Dwarf_Addr address = fde->code.start, end; address < fde->code.end;
         address = end, rows++) {
        Dwarf_Frame *frame;
        g_assert_cmpint(dwarf_cfi_addrframe(tables, address, &frame), ==, 0);
        dwarf_frame_info(frame, NULL, &end, NULL);
        const UnwindRow *row = unwind_rules_at(rules, address);
        g_assert_true(row == unwind_rules_at(rules, end - 1));
        compare_cfa(frame, row);
        for (int number = 0; number <= 16; number++)
            compare_register(frame, number, row->registers[number]);
        free(frame);
    }
    return rows;
}

static void compare_file(const char *path)
{
    g_autoptr(ElfImage) image = image_open(path, NULL);
    g_autoptr(ElfFile) file = elf_file_open(path, NULL);
    g_autoptr(Rulebook) book = rulebook_new();
    g_auto(Frames) frames = {0};
    g_assert_true(frames_read(image, &frames, NULL));
    Dwarf_CFI *tables = dwarf_getcfi_elf(elf_file_handle(file));
    size_t rows = 0;
    size_t unread = 0;
    for (size_t i = 0; i < frames.by_start->len; i++) {
        Fde fde;
        g_auto(UnwindRules) rules = {0};
        g_assert_true(fde_read(image, g_array_index(frames.by_start, FrameRange, i).record, &fde));
        if (unwind_rules_read(book, &fde, &rules))
            rows += compare_function(tables, &fde, &rules);
        else
            unread++;
    }
    dwarf_cfi_end(tables);
    g_assert_cmpuint(rows, >, 5000);
    g_assert_cmpuint(unread, <, 10);
}

TEST(every_row_of_real_files_is_as_elfutils_reads_it)
{
    if (HOST_MACHINE != EM_X86_64) {
        g_test_skip("only x86-64 code is moved");
        return;
    }
    compare_file("/proc/self/exe");
    Dl_info c_library;
    g_assert_true(dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &c_library));
    compare_file(c_library.dli_fname);
}
