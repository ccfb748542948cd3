#include "symbols/listing/objdump.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>

enum { TIME_LIMIT_SECONDS = 600 };

typedef struct {
    uint16_t machine;
    uint8_t elf_class;
    uint8_t byte_order;
    uint32_t flags;
    const char *program; /* as Debian's cross binutils call it */
} Target;

static const Target TARGETS[] = {
    {EM_X86_64, ELFCLASS64, ELFDATA2LSB, 0, "x86_64-linux-gnu-objdump"},
    {EM_386, ELFCLASS32, ELFDATA2LSB, 0, "i686-linux-gnu-objdump"},
    {EM_AARCH64, ELFCLASS64, ELFDATA2LSB, 0, "aarch64-linux-gnu-objdump"},
    {EM_ARM, ELFCLASS32, ELFDATA2LSB, EF_ARM_EABI_VER5, "arm-linux-gnueabihf-objdump"},
    {EM_RISCV, ELFCLASS64, ELFDATA2LSB, EF_RISCV_RVC, "riscv64-linux-gnu-objdump"},
    {EM_PPC64, ELFCLASS64, ELFDATA2LSB, 0, "powerpc64le-linux-gnu-objdump"},
    {EM_S390, ELFCLASS64, ELFDATA2MSB, 0, "s390x-linux-gnu-objdump"},
};

static Target target_of(uint16_t machine)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TARGETS); i++) {
        if (TARGETS[i].machine == machine)
            return TARGETS[i];
    }
    return (Target){machine, ELFCLASS64, ELFDATA2LSB, 0, "objdump"};
}

static bool add_section(Elf *elf, GElf_Shdr header, const void *bytes, size_t size)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);
    if (!data)
        return false;
    *data = (Elf_Data){(void *)bytes, ELF_T_BYTE, EV_CURRENT, size, .d_align = 1};
    return gelf_update_shdr(section, &header);
}

/* The smallest ELF file that holds the code: llvm-objdump takes no bare bytes. */
static bool write_object(const char *path, const FunctionCode *code, GError **error)
{
    static const char NAMES[] = "\0.text\0.shstrtab";
    enum { TEXT_NAME = 1, NAMES_NAME = 7, NAMES_SECTION = 2 };
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", path);
    Target target = target_of(code->machine);
    GElf_Ehdr header = {
        .e_ident = {[EI_CLASS] = target.elf_class, [EI_DATA] = target.byte_order},
        .e_type = ET_EXEC,
        .e_machine = code->machine,
        .e_version = EV_CURRENT,
        .e_flags = target.flags,
        .e_shstrndx = NAMES_SECTION,
    };
    GElf_Shdr text = {TEXT_NAME, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, code->address};
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    bool is_written = gelf_newehdr(elf, target.elf_class) && gelf_update_ehdr(elf, &header) &&
                      add_section(elf, text, g_bytes_get_data(code->bytes, NULL),
                                  g_bytes_get_size(code->bytes)) &&
                      add_section(elf, (GElf_Shdr){NAMES_NAME, SHT_STRTAB}, NAMES, sizeof NAMES) &&
                      elf_update(elf, ELF_C_WRITE) >= 0;
    elf_end(elf);
    return is_written || fail(error, ERROR_FAILED, "cannot write %s: %s", path, elf_errmsg(-1));
}

/* Its lines of interest are "  4006c8:\tstp\tx29, x30, [sp, #-32]!". */
static void parse_output(Listing *listing, const FunctionCode *code, GBytes *output)
{
    g_autofree char *text = g_strndup(g_bytes_get_data(output, NULL), g_bytes_get_size(output));
    uint64_t size = g_bytes_get_size(code->bytes), next = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *colon;
        uint64_t address = g_ascii_strtoull(line, &colon, 16);
        uint64_t into = address - code->address;
        if (colon == line || colon[0] != ':' || !g_ascii_isspace(colon[1]) || into >= size ||
            into < next)
            continue;
        const char *words = g_strdelimit(g_strstrip(colon + 1), "\t", ' ');
        GArray *all = listing->instructions;
        if (all->len > 0)
            g_array_index(all, ListedInstruction, all->len - 1).size -= size - into;
        ListedInstruction instruction = {address, code->offset + into, size - into,
                                         .text = g_string_chunk_insert(listing->strings, words)};
        g_array_append_val(all, instruction);
        next = into + 1;
    }
}

GBytes *objdump_capture(char *const *command, const char *const *arguments, const char *path,
                        const Monitor *monitor, ChildResult *result, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)command);
    g_strv_builder_addv(words, (const char **)arguments);
    g_strv_builder_add(words, path);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    ChildOptions options = {.argv = argv, .time_limit = TIME_LIMIT_SECONDS};
    g_autoptr(GBytes) output = child_capture(&options, monitor, result, error);
    if (!output || !result->timed_out)
        return g_steal_pointer(&output);
    g_autofree char *shown = text_join_command(argv);
    set_error(error, ERROR_LIMIT, "%s did not end in %d s", shown, TIME_LIMIT_SECONDS);
    return NULL;
}

static bool run(Listing *listing, const FunctionCode *code, char *const *command, const char *path,
                const Monitor *monitor, GError **error)
{
    g_autofree char *start = g_strdup_printf("--start-address=0x%" PRIx64, code->address);
    g_autofree char *stop =
        g_strdup_printf("--stop-address=0x%" PRIx64, code->address + g_bytes_get_size(code->bytes));
    const char *arguments[] = {"-d", "-z", "-C", "--no-show-raw-insn", start, stop, NULL};
    ChildResult result;
    g_autoptr(GBytes) output = objdump_capture(command, arguments, path, monitor, &result, error);
    if (!output)
        return false;
    if (child_succeeded(&result))
        parse_output(listing, code, output);
    if (listing->instructions->len > 0)
        return true;
    g_autofree char *ending = child_describe(&result);
    return fail(error, ERROR_UNSUPPORTED, "%s gave no instructions for %s and %s", command[0],
                code->function, ending);
}

bool objdump_list(Listing *listing, const FunctionCode *code, const ElfFile *binary,
                  const ListingOptions *options, GError **error)
{
    /* The whole binary tells objdump more: the names of targets, and which code is Thumb. */
    g_autoptr(Scratch) scratch = NULL;
    g_autofree char *path = binary ? g_canonicalize_filename(elf_file_path(binary), NULL) : NULL;
    g_autoptr(ElfFile) on_disk = path ? elf_file_open(path, NULL) : NULL;
    g_autoptr(GBytes) bytes =
        on_disk ? elf_file_bytes(on_disk, code->address, g_bytes_get_size(code->bytes)) : NULL;
    if (!bytes || !g_bytes_equal(bytes, code->bytes)) {
        if (!(scratch = scratch_new(NULL, error)))
            return false;
        g_free(path);
        path = scratch_path(scratch, "function.elf");
        if (!write_object(path, code, error))
            return false;
    }
    if (options->objdump)
        return run(listing, code, options->objdump, path, options->monitor, error);
    const char *programs[] = {target_of(code->machine).program, "objdump", "llvm-objdump"};
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        if (run(listing, code, (char *[]){(char *)programs[i], NULL}, path, options->monitor, NULL))
            return true;
    }
    return monitor_keep_going(options->monitor, error) &&
           fail(error, ERROR_UNSUPPORTED,
                "cannot list %s, which is code for another machine; install llvm-objdump or %s",
                code->function, programs[0]);
}
