/* What BOLT is asked to do when it lays out code. */
#pragma once

#include "rewrite/bolt/run.h"

typedef struct {
    const char *input;
    const char *profile;
    bool is_by_address; /* the profile is, and not by function and offset */
    /* Samples miss many blocks that do run, and splitting would banish those. */
    bool splits_functions;
    bool updates_debug_info;
    bool keeps_address_map;
} LayoutRun;

/* As bolt_run(), and sets the flags and the dyno-stats of `bolt`. */
char *bolt_run_layout(Bolt *bolt, const LayoutRun *run, GError **error);

/* The first of the user's flags that does more than choose an order; or NULL. */
const char *bolt_find_changing_flag(char *const *flags);
