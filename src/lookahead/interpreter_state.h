/* The inside of an interpreter, which tests compare with the processor's state. */
#pragma once

#include "lookahead/translator.h"

enum { RECENT_CODE_PAGES = 64 };

typedef struct {
    uint64_t address;
    uint64_t digest; /* 0 in an empty slot */
} CodePage;

struct Interpreter {
    Machine machine;
    CodeCache *cache;
    size_t branch_count;
    CodePage recent_pages[RECENT_CODE_PAGES]; /* of this burst */
    Translator translator;
};
