/* The records of .eh_frame. Each FDE describes one function, or one part of a function. */
#pragma once

#include "rewrite/elf/image.h"

/* A pointer in a record, and where it stands, so that the record can be copied elsewhere. */
typedef struct {
    uint64_t value; /* 0 if there is none */
    uint64_t field;
    uint8_t encoding; /* DW_EH_PE_omit if the record has no such field */
} FramePointer;

typedef struct {
    uint64_t address;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    FramePointer personality;
    uint8_t start_encoding;
    uint8_t exceptions_encoding;
    bool has_augmentation;
    bool is_signal_frame;
    Cursor program;
} Cie;

typedef struct {
    Cie cie;
    Span code;
    FramePointer start;
    FramePointer exceptions; /* the function's exception table */
    Cursor program;
} Fde;

/* Both are false if the record is damaged, or of a kind that compilers do not write. */
bool cie_read(const ElfImage *image, uint64_t address, Cie *cie);
bool fde_read(const ElfImage *image, uint64_t address, Fde *fde);

typedef struct {
    Span code;
    uint64_t record; /* the address of its FDE */
} FrameRange;

typedef struct {
    GArray *by_start; /* of FrameRange, without those of no code */
    GArray *records;  /* of uint64_t: the address of every CIE and FDE, in order */
    Span bytes;       /* of those records */
} Frames;

/* From the section .eh_frame. A refusal is a phrase that starts with "it" or "its". */
bool frames_read(const ElfImage *image, Frames *frames, GError **error);
void frames_clear(Frames *frames);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Frames, frames_clear)

/* The last frame that starts at or before `address`, if it holds it; as an unwinder looks. */
const FrameRange *frames_find(const Frames *frames, uint64_t address);

static inline bool record_is_cie(const ElfImage *image, uint64_t record)
{
    return image_s32(image, record + 4) == 0;
}
