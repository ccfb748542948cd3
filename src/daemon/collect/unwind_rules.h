/*
 * Unwind rules for the sampler, which is root and so reads no binary itself. A sandbox finds each
 * rule, and it is kept here with the span of code that it holds for.
 */
#pragma once

#include "profile/profile.h"
#include "sandbox/sandbox.h"
#include "symbols/unwind/frame_rule.h"

typedef struct UnwindRules UnwindRules;

/* `parser` is one of parser_new(), and must outlive the result. */
UnwindRules *unwind_rules_new(Sandbox *parser);
void unwind_rules_free(UnwindRules *rules);

/*
 * `fd` is the module's file, or -1 for the vdso. Release the result with g_free(). NULL without an
 * error means that the file has no rule there.
 */
FrameRule *unwind_rules_find(UnwindRules *rules, const Module *module, int fd, uint64_t offset,
                             GError **error);
