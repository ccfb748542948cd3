#include "symbols/function_places.h"

#include "symbols/symbolizer_private.h"

enum {
    /* Compilers start functions at such boundaries. */
    GRANULE_BYTES = 16,
    BLOCK_GRANULES = 32,
    BLOCK_BYTES = BLOCK_GRANULES * GRANULE_BYTES,
    MAX_OFFSET = 1 << 30,
    MAX_MARKED_BYTES = 1 << 10, /* around an address, since a symbol may claim any size */
    MAX_LOCATIONS = (1 << 28) - 1,
    /* Binaries past these keep their exact addresses. */
    MAX_OPEN_BINARIES = 128,
    MAX_OPEN_WEIGHT = 256 << 20,
};

/* The function that the first byte of a granule of the file belongs to. */
typedef struct {
    uint32_t location_plus_one : 28; /* zero while that is not known */
    uint32_t last_byte : 4;          /* of those in the granule that belong to it */
} Granule;

typedef struct {
    Granule granules[BLOCK_GRANULES];
} Block;

typedef struct {
    bool was_opened;
    Binary *binary;      /* or NULL */
    uint32_t *block_ids; /* by offset in the file */
    size_t block_count;
} Code;

struct FunctionPlaces {
    Symbolizer *symbolizer;
    Profile *profile;
    GArray *code;   /* by module */
    GArray *blocks; /* the first stays empty, and stands for all that were never marked */
    size_t open_count;
    uint64_t open_weight;
};

static void clear_code(void *item)
{
    Code *code = item;
    g_clear_pointer(&code->binary, binary_unref);
    g_free(code->block_ids);
}

FunctionPlaces *function_places_new(Symbolizer *symbolizer, Profile *profile)
{
    FunctionPlaces *places = g_new0(FunctionPlaces, 1);
    places->symbolizer = symbolizer;
    places->profile = profile;
    places->code = g_array_new(FALSE, TRUE, sizeof(Code));
    g_array_set_clear_func(places->code, clear_code);
    places->blocks = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Block)), 1);
    return places;
}

void function_places_free(FunctionPlaces *places)
{
    g_array_unref(places->code);
    g_array_unref(places->blocks);
    g_free(places);
}

static Code open_code(FunctionPlaces *places, ModuleId module)
{
    Code code = {.was_opened = true};
    if (profile_module(places->profile, module)->kind != MODULE_ELF ||
        places->open_count == MAX_OPEN_BINARIES || places->open_weight > MAX_OPEN_WEIGHT)
        return code;
    g_autoptr(Binary) binary = symbolizer_binary_of(places->symbolizer, places->profile, module);
    if (!binary)
        return code;
    size_t count = MIN(elf_file_size(binary_file(binary)), MAX_OFFSET) / BLOCK_BYTES + 1;
    places->open_count++;
    return (Code){true, g_steal_pointer(&binary), g_new0(uint32_t, count), count};
}

static const Code *code_of(FunctionPlaces *places, ModuleId module)
{
    if (module >= places->code->len)
        g_array_set_size(places->code, module + 1);
    Code *code = &g_array_index(places->code, Code, module);
    if (!code->was_opened)
        *code = open_code(places, module);
    return code;
}

static Granule *granule_in(const FunctionPlaces *places, uint32_t block, uint64_t offset)
{
    return &g_array_index(places->blocks, Block, block)
                .granules[offset % BLOCK_BYTES / GRANULE_BYTES];
}

/* Marks the granules that start from `first` to `last`, which are file offsets. */
static void mark_granules(FunctionPlaces *places, const Code *code, uint64_t first, uint64_t last,
                          LocationId location)
{
    uint64_t at = (first + GRANULE_BYTES - 1) / GRANULE_BYTES * GRANULE_BYTES;
    for (; at <= last && at / BLOCK_BYTES < code->block_count; at += GRANULE_BYTES) {
        uint32_t *block = &code->block_ids[at / BLOCK_BYTES];
        if (*block == 0) {
            *block = places->blocks->len;
            g_array_set_size(places->blocks, *block + 1);
        }
        *granule_in(places, *block, at) =
            (Granule){location + 1, MIN(last - at, GRANULE_BYTES - 1)};
    }
}

static bool lies_at(const Binary *binary, uint64_t offset, uint64_t address)
{
    uint64_t found;
    return elf_file_offset_to_address(binary_file(binary), offset, &found) && found == address;
}

G_GNUC_NO_INLINE
static LocationId look_up(FunctionPlaces *places, ModuleId module, uint64_t offset)
{
    const Code *code = code_of(places, module);
    uint64_t address;
    if (!code->binary || !elf_file_offset_to_address(binary_file(code->binary), offset, &address))
        return profile_add_location(places->profile, module, offset);
    uint64_t weight = binary_weight(code->binary);
    AddressSpan span;
    const NamedFunction *function = binary_function_span(code->binary, address, &span);
    places->open_weight += binary_weight(code->binary) - weight;

    uint64_t first = offset - (address - span.first);
    uint64_t last = offset + (span.last - address);
    if (!lies_at(code->binary, first, span.first) || !lies_at(code->binary, last, span.last))
        first = last = offset;
    LocationId location = profile_add_location(places->profile, module, first);
    if (function && profile_location(places->profile, location)->frame_count == 0)
        profile_set_frames(places->profile, location, &(Frame){function->name}, 1);
    /* The bytes of a function before its first granule are looked up each time. */
    bool can_mark = offset - first >= offset % GRANULE_BYTES && location < MAX_LOCATIONS;
    if (can_mark)
        mark_granules(places, code, offset - MIN(offset - first, MAX_MARKED_BYTES),
                      offset + MIN(last - offset, MAX_MARKED_BYTES), location);
    return location;
}

static inline const Granule *granule_at(const FunctionPlaces *places, ModuleId module,
                                        uint64_t offset)
{
    if (module >= places->code->len)
        return NULL;
    const Code *code = &g_array_index(places->code, Code, module);
    size_t block = offset / BLOCK_BYTES;
    return block < code->block_count ? granule_in(places, code->block_ids[block], offset) : NULL;
}

LocationId function_places_add(FunctionPlaces *places, ModuleId module, uint64_t offset)
{
    const Granule *granule = granule_at(places, module, offset);
    if (granule && granule->location_plus_one && offset % GRANULE_BYTES <= granule->last_byte)
        return granule->location_plus_one - 1;
    return look_up(places, module, offset);
}

void function_places_add_all(FunctionPlaces *places, const Location *locations, size_t count,
                             LocationId *ids)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(granule_at(places, locations[i].module, locations[i].offset));
    for (size_t i = 0; i < count; i++)
        ids[i] = function_places_add(places, locations[i].module, locations[i].offset);
}
