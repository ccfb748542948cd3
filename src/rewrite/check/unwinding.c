#include "rewrite/check/unwinding.h"

bool unwinding_has_same_handler(const Cie *old, const Cie *new)
{
    return old->is_signal_frame == new->is_signal_frame &&
           old->personality.value == new->personality.value &&
           old->personality.encoding == new->personality.encoding &&
           old->start_encoding == new->start_encoding &&
           old->exceptions_encoding == new->exceptions_encoding;
}

const UnwindRow *unwinding_row(Checker *checker, CheckedFile *file, uint64_t address)
{
    const Unwinding *unwinding = checker_unwinding(checker, file, address);
    if (!unwinding || !unwinding->has_rules || unwinding->rules.may_use_address)
        return NULL;
    return unwind_rules_at(&unwinding->rules, address);
}

static bool is_same_type(const Checker *checker, const ExceptionTable *old,
                         const ExceptionTable *new, uint64_t old_number, uint64_t new_number)
{
    return old->type_encoding ==
           new->type_encoding &&exception_table_type(checker->old.image, old, old_number) ==
           exception_table_type(checker->new.image, new, new_number);
}

static bool is_same_filter(const Checker *checker, const ExceptionTable *old,
                           const ExceptionTable *new, int64_t filter)
{
    if (filter >= 0)
        return filter == 0 || is_same_type(checker, old, new, filter, filter);
    Cursor old_list = exception_table_list(checker->old.image, old, filter);
    Cursor new_list = exception_table_list(checker->new.image, new, filter);
    for (;;) {
        uint64_t old_number = cursor_varint(&old_list);
        uint64_t new_number = cursor_varint(&new_list);
        if (old_number == 0 || new_number == 0)
            return old_number == new_number;
        if (!is_same_type(checker, old, new, old_number, new_number))
            return false;
    }
}

/* The landing pad gets the filter's number, so that must be equal too. */
static bool has_same_actions(const Checker *checker, const ExceptionTable *old,
                             const ExceptionTable *new, const CallSite *old_site,
                             const CallSite *new_site)
{
    Action before = {.next = old_site->action ? old->actions + old_site->action - 1 : 0};
    Action after = {.next = new_site->action ? new->actions + new_site->action - 1 : 0};
    while (before.next && after.next) {
        before = exception_table_action(checker->old.image, before.next);
        after = exception_table_action(checker->new.image, after.next);
        if (before.filter != after.filter || !is_same_filter(checker, old, new, before.filter))
            return false;
    }
    return !before.next && !after.next;
}

/* A call is looked up by the byte before its return address, and a fault by its first. */
static uint64_t lookup_address(const Decoded *decoded)
{
    bool is_call = decoded->kind == KIND_CALL || decoded->kind == KIND_INDIRECT_CALL;
    return is_call ? decoded->span.end - 1 : decoded->span.start;
}

static void check_call_site(Checker *checker, const Decoded *old, const Decoded *new,
                            const ExceptionTable *old_table, const ExceptionTable *new_table)
{
    uint64_t address = old->span.start;
    const CallSite *before = exception_table_site(old_table, lookup_address(old));
    const CallSite *after = exception_table_site(new_table, lookup_address(new));
    if (lookup_address(old) != address &&
        (old->span.end > old_table->known_end || new->span.end > new_table->known_end))
        checker_fault(checker, address, CHECK_ACTIONS, "its call site cannot be read");
    if (before == checker->compared_sites[0] && after == checker->compared_sites[1])
        return;
    checker->compared_sites[0] = before;
    checker->compared_sites[1] = after;
    if (!before != !after)
        checker_fault(checker, address, CHECK_TERMINATES,
                      before ? "an exception here would now end the program"
                             : "an exception here must end the program, and would not");
    else if (before && !before->landing_pad != !after->landing_pad)
        checker_fault(checker, address, CHECK_LANDING_PAD, "only one of the two has a landing pad");
    else if (before && !has_same_actions(checker, old_table, new_table, before, after))
        checker_fault(checker, address, CHECK_ACTIONS, "other exceptions would be caught here");
    else if (before && before->landing_pad)
        checker_add_edge(checker, before->landing_pad, after->landing_pad, address,
                         CHECK_LANDING_PAD);
}

static bool has_same_row(Checker *checker, uint64_t old, uint64_t new)
{
    const UnwindRow *row = unwinding_row(checker, &checker->old, old);
    return row && row == unwinding_row(checker, &checker->new, new);
}

void check_unwinding(Checker *checker, const Decoded *old, const Decoded *new)
{
    uint64_t address = old->span.start;
    const Unwinding *before = checker_unwinding(checker, &checker->old, address);
    const Unwinding *after = checker_unwinding(checker, &checker->new, new->span.start);
    bool is_same = has_same_row(checker, address, new->span.start) &&
                   new->span.end <= after->fde.code.end &&unwinding_has_same_handler(
                                        &before->fde.cie, &after->fde.cie);
    if (is_same && lookup_address(old) != address)
        is_same = has_same_row(checker, lookup_address(old), lookup_address(new));
    if (!is_same)
        checker_fault(checker, address, CHECK_UNWIND_RULES,
                      "the caller would be found differently");
    else if (!before->has_exceptions || !after->has_exceptions)
        checker_fault(checker, address, CHECK_ACTIONS, "an exception table cannot be read");
    else if (!before->exceptions.sites != !after->exceptions.sites)
        checker_fault(checker, address, CHECK_TERMINATES,
                      "only one of the two has an exception table");
    else if (before->exceptions.sites)
        check_call_site(checker, old, new, &before->exceptions, &after->exceptions);
}
