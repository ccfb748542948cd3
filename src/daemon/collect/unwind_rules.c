#include "daemon/collect/unwind_rules.h"

#include "daemon/collect/parser_service.h"

enum { MAX_SPANS = 40000 };

typedef struct {
    uint64_t file;
    uint64_t first;
    uint64_t last;
    GBytes *rule; /* empty where there is none */
} RuleSpan;

struct UnwindRules {
    Sandbox *sandbox;
    GTree *spans; /* a set of RuleSpan, none of which overlap */
};

static int compare_spans(const void *left_item, const void *right_item, void *data G_GNUC_UNUSED)
{
    const RuleSpan *left = left_item;
    const RuleSpan *right = right_item;
    if (left->file != right->file)
        return left->file < right->file ? -1 : 1;
    return (left->first > right->last) - (left->last < right->first);
}

static void free_span(void *item)
{
    g_bytes_unref(((RuleSpan *)item)->rule);
    g_free(item);
}

UnwindRules *unwind_rules_new(Sandbox *parser)
{
    UnwindRules *rules = g_new(UnwindRules, 1);
    rules->sandbox = parser;
    rules->spans = g_tree_new_full(compare_spans, NULL, NULL, free_span);
    return rules;
}

void unwind_rules_free(UnwindRules *rules)
{
    g_tree_unref(rules->spans);
    g_free(rules);
}

/* A file that breaks the sandbox gets one span without a rule, and so is not asked about again. */
static RuleSpan ask_sandbox(Sandbox *sandbox, const RuleSpan *place, int fd, GError **error)
{
    SandboxRequest request = {g_variant_new("(tt)", place->file, place->first), &fd, fd >= 0};
    g_autoptr(GVariant) reply = sandbox_call(sandbox, PARSE_FIND_RULE, &request, error);
    if (!reply)
        return (RuleSpan){place->file, 0, UINT64_MAX, g_bytes_new(NULL, 0)};
    RuleSpan span = {place->file};
    g_autoptr(GVariant) rule = NULL;
    g_variant_get(reply, "(tt@ay)", &span.first, &span.last, &rule);
    span.first = MIN(span.first, place->first);
    span.last = MAX(span.last, place->last);
    span.rule = g_bytes_new(g_variant_get_data(rule), g_variant_get_size(rule));
    return span;
}

static RuleSpan *keep_span(GTree *spans, const RuleSpan *span)
{
    if (g_tree_nnodes(spans) >= MAX_SPANS)
        g_tree_remove_all(spans);
    while (g_tree_remove(spans, span))
        continue;
    RuleSpan *kept = g_memdup2(span, sizeof *span);
    g_tree_insert(spans, kept, kept);
    return kept;
}

FrameRule *unwind_rules_find(UnwindRules *rules, const Module *module, int fd, uint64_t offset,
                             GError **error)
{
    uint64_t file = (uint64_t)g_str_hash(module->build_id) << 32 | g_str_hash(module->path);
    const RuleSpan place = {file, offset, offset};
    const RuleSpan *span = g_tree_lookup(rules->spans, &place);
    if (!span) {
        RuleSpan found = ask_sandbox(rules->sandbox, &place, fd, error);
        span = keep_span(rules->spans, &found);
    }
    return frame_rule_from_bytes(span->rule);
}
