#include "formats/pprof/decoder.h"

const char *decoder_string(Decoder *decoder, uint64_t index)
{
    if (index > 0 && index < decoder->strings->len)
        return decoder->strings->pdata[index];
    if (index > 0 && !decoder->is_cut)
        decoder->problem = "a string index is past the end of the string table";
    return NULL;
}
