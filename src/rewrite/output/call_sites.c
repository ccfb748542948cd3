#include "rewrite/output/call_sites.h"

#include "rewrite/elf/buffer.h"
#include "rewrite/elf/encoded.h"

/* The unwinder looks up the byte before a return address, or else the instruction that faulted. */
static const CallSite *site_of(const Body *body, const Piece *piece)
{
    const Instruction *origin = piece->origin;
    uint64_t address = instruction_is_call(origin) ? instruction_end(origin) - 1 : origin->address;
    return exception_table_site(&body->exceptions, address);
}

static GArray *translate_sites(const NewCode *code, const CodePart *part)
{
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(CallSite));
    const CallSite *previous = NULL;
    for (size_t i = 0; i < part->piece_count; i++) {
        const Piece *piece = &part->pieces[i];
        const CallSite *old = site_of(part->body, piece);
        bool goes_on = old && previous && old->landing_pad == previous->landing_pad &&
                       old->action == previous->action;
        previous = old;
        if (!old)
            continue;
        if (!goes_on) {
            CallSite site = {
                {piece->address}, new_code_address(code, old->landing_pad), old->action};
            g_array_append_val(sites, site);
        }
        g_array_index(sites, CallSite, sites->len - 1).code.end = piece->address + piece->size;
    }
    return sites;
}

/* Landing pads are given by their distance from a base, which must be above 0. */
static uint64_t choose_pad_base(const GArray *sites, uint64_t start)
{
    uint64_t base = start;
    for (size_t i = 0; i < sites->len; i++) {
        uint64_t pad = g_array_index(sites, CallSite, i).landing_pad;
        if (pad && pad <= base)
            base = pad - 1;
    }
    return base;
}

/* From the encoding of the call sites to the end of the actions. */
static GByteArray *encode_sites_and_actions(const ElfImage *image, const CodePart *part,
                                            const GArray *sites, uint64_t pad_base)
{
    g_autoptr(GByteArray) entries = g_byte_array_new();
    for (size_t i = 0; i < sites->len; i++) {
        const CallSite *site = &g_array_index(sites, CallSite, i);
        put_varint(entries, site->code.start - part->code.start);
        put_varint(entries, span_size(site->code));
        put_varint(entries, site->landing_pad ? site->landing_pad - pad_base : 0);
        put_varint(entries, site->action);
    }
    const ExceptionTable *old = &part->body->exceptions;
    GByteArray *out = g_byte_array_new();
    put_u8(out, DW_EH_PE_uleb128);
    put_varint(out, entries->len);
    put_bytes(out, entries->data, entries->len);
    put_bytes(out, image_bytes(image, old->actions, old->actions_size), old->actions_size);
    return out;
}

static void write_types(const ElfImage *image, const ExceptionTable *old, uint64_t base,
                        GByteArray *out)
{
    for (uint64_t number = old->type_count; number > 0; number--) {
        uint64_t type = exception_table_type(image, old, number);
        put_encoded(out, base, old->type_encoding, type);
    }
    put_bytes(out, image_bytes(image, old->types, old->lists_size), old->lists_size);
}

uint64_t call_sites_write(const NewCode *code, const CodePart *part, uint64_t base, GByteArray *out)
{
    const ExceptionTable *old = &part->body->exceptions;
    if (!old->sites)
        return 0;
    const ElfImage *image = code->program->image;
    g_autoptr(GArray) sites = translate_sites(code, part);
    uint64_t pad_base = choose_pad_base(sites, part->code.start);
    g_autoptr(GByteArray) middle = encode_sites_and_actions(image, part, sites, pad_base);

    uint64_t address = base + out->len;
    if (pad_base == part->code.start) {
        put_u8(out, DW_EH_PE_omit);
    } else {
        put_u8(out, DW_EH_PE_pcrel | DW_EH_PE_sdata4);
        put_encoded(out, base, DW_EH_PE_pcrel | DW_EH_PE_sdata4, pad_base);
    }
    bool has_types = old->type_count > 0 || old->lists_size > 0;
    put_u8(out, has_types ? old->type_encoding : DW_EH_PE_omit);
    if (has_types)
        put_varint(out, middle->len + old->type_count * encoded_size(old->type_encoding));
    put_bytes(out, middle->data, middle->len);
    write_types(image, old, base, out);
    return address;
}
