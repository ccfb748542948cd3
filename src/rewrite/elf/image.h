/*
 * A 64-bit little-endian executable or shared library, as bytes at link-time addresses. Unlike an
 * ElfFile, which makes the best of any file, an ElfImage exists only if its headers agree with each
 * other and with the file's size. Pointers that the functions return live as long as the image.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "rewrite/elf/span.h"

#include <elf.h>

/* Every address is below this, so that all code can reach all data with 32 bits. */
#define ADDRESS_LIMIT (UINT64_C(1) << 31)

typedef struct {
    Elf64_Shdr header;
    const char *name;
} Section;

typedef struct {
    GBytes *content;
    const uint8_t *bytes;
    size_t size;
    Elf64_Ehdr header;
    Elf64_Phdr *segments; /* header.e_phnum of them */
    Section *sections;    /* header.e_shnum of them */
    GPtrArray *mapped;    /* the sections with bytes in memory, by address */
    Span loaded;          /* from the first loadable segment to the end of the last */
    Span code;            /* from the first executable section to the end of the last */
} ElfImage;

/* A refusal is a phrase that starts with "it" or "its". */
ElfImage *image_parse(GBytes *content, GError **error);
ElfImage *image_open(const char *path, GError **error);
void image_close(ElfImage *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfImage, image_close)

static inline bool image_is_position_independent(const ElfImage *image)
{
    return image->header.e_type == ET_DYN;
}

static inline Span section_span(const Section *section)
{
    return (Span){section->header.sh_addr, section->header.sh_addr + section->header.sh_size};
}

static inline bool section_is_code(const Section *section)
{
    return section && (section->header.sh_flags & SHF_EXECINSTR);
}

/* Of the bytes that the file holds. */
static inline Span segment_span(const Elf64_Phdr *segment)
{
    return (Span){segment->p_vaddr, segment->p_vaddr + segment->p_filesz};
}

/* From `address` to the end of its segment; failed if the file has no byte there. */
Cursor image_cursor(const ElfImage *image, uint64_t address);

/* The address of the next byte of a cursor that reads loaded bytes of this image; else 0. */
uint64_t image_address_of(const ElfImage *image, const Cursor *cursor);

/* NULL unless the file holds all of them. */
const uint8_t *image_bytes(const ElfImage *image, uint64_t address, uint64_t size);

/* The file must hold that byte. */
static inline size_t image_offset_of(const ElfImage *image, uint64_t address)
{
    return (size_t)(image_bytes(image, address, 1) - image->bytes);
}

/* 0 where the file holds no such number. */
uint64_t image_u64(const ElfImage *image, uint64_t address);
int32_t image_s32(const ElfImage *image, uint64_t address);

/* Each gives the first one, or NULL. */
const Elf64_Phdr *image_segment(const ElfImage *image, uint32_t type);
const Section *image_section(const ElfImage *image, const char *name);
const Section *image_section_of_type(const ElfImage *image, uint32_t type);
const Section *image_section_at(const ElfImage *image, uint64_t address);

Cursor image_section_cursor(const ElfImage *image, const Section *section);

/* NULL if the section is not a string table, or has no whole string there. */
const char *image_string(const ElfImage *image, size_t section, uint64_t offset);

/* The address of the value of this tag in the dynamic section, or 0. */
uint64_t image_dynamic_field(const ElfImage *image, int64_t tag);
uint64_t image_dynamic_value(const ElfImage *image, int64_t tag);

/* Reads the next entry of a symbol table; false at its end. */
static inline bool cursor_symbol(Cursor *table, Elf64_Sym *symbol)
{
    cursor_copy(table, symbol, sizeof *symbol);
    return !table->failed;
}

typedef struct {
    uint32_t type;
    const char *owner;
    Cursor content;
} Note;

/* Reads the next note of a section that is aligned to four bytes; false at its end. */
bool cursor_note(Cursor *notes, Note *note);

/* Where the bytes of the build id are; empty if there is none in memory. */
Span image_build_id(const ElfImage *image);

/* The loader's name, and notes of the toolchain. Other notes may hold distances to data. */
bool image_segment_can_move(const ElfImage *image, const Elf64_Phdr *segment);
