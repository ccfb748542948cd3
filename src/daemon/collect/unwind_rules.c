#include "daemon/collect/unwind_rules.h"

#include "daemon/collect/parser_service.h"

enum { MAX_SPANS = 80000, MAX_SPANS_IN_REPLY = 1024 };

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

/* Takes over the span's rule. */
static void keep_span(GTree *spans, const RuleSpan *span)
{
    while (g_tree_remove(spans, span))
        continue;
    RuleSpan *kept = g_memdup2(span, sizeof *span);
    g_tree_insert(spans, kept, kept);
}

/* A file that breaks the sandbox gets one span without a rule, and so is not asked about again. */
static void ask_sandbox(UnwindRules *rules, const RuleSpan *place, int fd, GError **error)
{
    if (g_tree_nnodes(rules->spans) >= MAX_SPANS)
        g_tree_remove_all(rules->spans);
    SandboxRequest request = {g_variant_new("(tt)", place->file, place->first), &fd, fd >= 0};
    g_autoptr(GVariant) reply = sandbox_call(rules->sandbox, PARSE_FIND_RULE, &request, error);
    if (!reply)
        keep_span(rules->spans, &(RuleSpan){place->file, 0, UINT64_MAX, g_bytes_new(NULL, 0)});
    size_t count = reply ? MIN(g_variant_n_children(reply), MAX_SPANS_IN_REPLY) : 0;
    for (size_t i = 0; i < count; i++) {
        RuleSpan span = {place->file};
        g_autoptr(GVariant) rule = NULL;
        g_variant_get_child(reply, i, "(tt@ay)", &span.first, &span.last, &rule);
        span.last = MAX(span.last, span.first);
        span.rule = g_bytes_new(g_variant_get_data(rule), g_variant_get_size(rule));
        keep_span(rules->spans, &span);
    }
}

FrameRule *unwind_rules_find(UnwindRules *rules, const Module *module, int fd, uint64_t offset,
                             GError **error)
{
    uint64_t file = (uint64_t)g_str_hash(module->build_id) << 32 | g_str_hash(module->path);
    const RuleSpan place = {file, offset, offset};
    const RuleSpan *span = g_tree_lookup(rules->spans, &place);
    if (!span) {
        ask_sandbox(rules, &place, fd, error);
        span = g_tree_lookup(rules->spans, &place);
    }
    return span ? frame_rule_from_bytes(span->rule) : NULL;
}
