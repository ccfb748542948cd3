#include "optimize/eligibility.h"

#if defined(__x86_64__)
#define HOST_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_NONE
#endif

static bool has_section(const ElfFile *file, const char *name)
{
    GElf_Shdr header;
    return elf_file_section(file, name, &header) != NULL;
}

Eligibility eligibility_of(const ElfFile *file)
{
    const GElf_Ehdr *header = elf_file_header(file);
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return INELIGIBLE_NOT_A_PROGRAM;
    if (header->e_machine != HOST_MACHINE || header->e_ident[EI_CLASS] != ELFCLASS64)
        return INELIGIBLE_MACHINE;
    if (has_section(file, ".note.go.buildid") || has_section(file, ".go.buildinfo") ||
        has_section(file, ".gopclntab"))
        return INELIGIBLE_GO;
    if (has_section(file, ".note.bolt_info") || has_section(file, ".bolt.org.text"))
        return INELIGIBLE_OPTIMIZED;

    GElf_Shdr section;
    /* A separate debug file has the symbols and none of the code. */
    if (elf_file_section(file, ".text", &section) && section.sh_type == SHT_NOBITS)
        return INELIGIBLE_NOT_A_PROGRAM;
    if (!elf_file_section_of_type(file, SHT_SYMTAB, &section))
        return INELIGIBLE_STRIPPED;
    if (!has_section(file, ".rela.text"))
        return INELIGIBLE_NO_RELOCATIONS;
    /*
     * Only the index leads the unwinder to the moved code. Without it the result aborts at its
     * first exception, which the workload may never throw. gcc -static leaves the index out.
     */
    if (has_section(file, ".gcc_except_table") && !has_section(file, ".eh_frame_hdr"))
        return INELIGIBLE_NO_UNWIND_INDEX;
    return ELIGIBLE;
}

bool eligibility_of_path(const char *path, Eligibility *eligibility, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(ElfFile) file = elf_file_open(path, &cause);
    if (!file && !error_is(cause, ERROR_UNSUPPORTED)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    *eligibility = file ? eligibility_of(file) : INELIGIBLE_NOT_A_PROGRAM;
    return true;
}

const char *eligibility_reason(Eligibility eligibility)
{
    static const char *const reasons[] = {
        [ELIGIBLE] = "it has symbols and relocations",
        [INELIGIBLE_NOT_A_PROGRAM] = "it is not an ELF executable or shared library; for a script, "
                                     "name the program that it starts with --binary",
        [INELIGIBLE_MACHINE] = "it is for another machine; optimize 64-bit x86 or Arm code on a "
                               "machine of its own kind",
        [INELIGIBLE_GO] = "it is a Go program, which BOLT would break; use go build -pgo",
        [INELIGIBLE_OPTIMIZED] = "it is already optimized by BOLT; start from its original",
        [INELIGIBLE_STRIPPED] = "it is stripped of its symbols; link it with -Wl,--emit-relocs "
                                "and do not strip it",
        [INELIGIBLE_NO_RELOCATIONS] = "it has no relocations; link it with -Wl,--emit-relocs",
        [INELIGIBLE_NO_UNWIND_INDEX] = "it has no unwind index, so BOLT would break its exceptions "
                                       "and thread exits; link it with -Wl,--eh-frame-hdr too",
    };
    return reasons[eligibility];
}

const LinkAdvice *eligibility_advice(Eligibility eligibility)
{
    static const LinkAdvice for_relocations[] = {
        {"gcc", "gcc ... -Wl,--emit-relocs"},
        {"clang", "clang ... -Wl,--emit-relocs"},
        {"CMake", "target_link_options(TARGET PRIVATE LINKER:--emit-relocs)"},
        {"cargo", "RUSTFLAGS='-C link-arg=-Wl,--emit-relocs' CARGO_PROFILE_RELEASE_STRIP=false "
                  "cargo build --release"},
        {0},
    };
    bool relinking_helps =
        eligibility == INELIGIBLE_STRIPPED || eligibility == INELIGIBLE_NO_RELOCATIONS;
    return relinking_helps ? for_relocations : NULL;
}
