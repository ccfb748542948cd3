#include "formats/uftrace/call_tree.h"

#include "formats/uftrace/short_name.h"
#include "profile/calls.h"
#include "profile/sample_index.h"

#include <inttypes.h>

enum {
    MAX_PATHS = 1 << 19,
    MAX_DEPTH_SUM = 1 << 24,
    MAX_NODES = 1 << 23, /* with the folded ones: one for each function of each thread */
    MAX_FUNCTIONS = 1 << 22,
};

static void clear_function(void *data)
{
    TracedFunction *function = data;
    g_clear_pointer(&function->layouts[0], g_array_unref);
    g_clear_pointer(&function->layouts[1], g_array_unref);
}

CallTree *call_tree_new(Profile *profile, Tasks *tasks)
{
    CallTree *tree = g_new0(CallTree, 1);
    tree->profile = profile;
    tree->tasks = tasks;
    tree->nodes = g_array_new(FALSE, FALSE, sizeof(CallNode));
    tree->functions = g_array_new(FALSE, FALSE, sizeof(TracedFunction));
    g_array_set_clear_func(tree->functions, clear_function);
    tree->root_labels = g_hash_table_new(NULL, NULL);
    return tree;
}

void call_tree_free(CallTree *tree)
{
    g_array_unref(tree->nodes);
    g_array_unref(tree->functions);
    id_table_clear(&tree->children);
    id_table_clear(&tree->function_index);
    g_hash_table_unref(tree->root_labels);
    g_clear_pointer(&tree->times, time_log_free);
    g_free(tree);
}

NodeId call_tree_add_root(CallTree *tree)
{
    CallNode root = {.function = ID_NONE, .parent = ID_NONE, .root = tree->nodes->len};
    g_array_append_val(tree->nodes, root);
    return root.root;
}

void call_tree_label_root(CallTree *tree, NodeId root, const Labels *labels)
{
    g_hash_table_insert(tree->root_labels, GUINT_TO_POINTER(root),
                        GUINT_TO_POINTER(profile_add_labels(tree->profile, labels)));
}

static char *name_of(CodePlace place, uint64_t address)
{
    switch (address) {
    case ADDRESS_SLEEP:
        return g_strdup("linux:schedule");
    case ADDRESS_PREEMPTED:
        return g_strdup("linux:schedule (pre-empted)");
    case ADDRESS_FOLDED:
        return g_strdup("[other callers]");
    default:
        return place.symbol ? uftrace_short_name(place.symbol->name)
                            : g_strdup_printf("<%" PRIx64 ">", address);
    }
}

static TracedFunction describe_function(CallTree *tree, const AddressView *view, uint64_t address)
{
    bool is_code = address < ADDRESS_FOLDED;
    TracedFunction function = {0};
    if (is_code) {
        function.place = tasks_locate(tree->tasks, view, address);
        tree->unnamed_count += !function.place.symbol;
    }
    g_autofree char *name = name_of(function.place, address);
    function.name = profile_intern(tree->profile, name);

    const Image *image = function.place.image;
    Module module = {
        .kind = MODULE_NAMED,
        .path = image                      ? image->path
                : address > ADDRESS_FOLDED ? CALLS_SCHEDULER
                                           : "[unknown]",
        .build_id = image ? image->build_id : NULL,
    };
    function.location = profile_add_named_location(
        tree->profile, profile_add_module(tree->profile, &module), &(Frame){.function = name}, 1);
    return function;
}

uint32_t call_tree_function(CallTree *tree, const AddressView *view, uint64_t address)
{
    uint32_t next = tree->functions->len;
    if (next == MAX_FUNCTIONS)
        return ID_NONE;
    uint32_t index = id_table_intern(&tree->function_index, call_tree_key(view, address),
                                     view->session ? view->session->number : 0, next);
    if (index == next) {
        TracedFunction function = describe_function(tree, view, address);
        g_array_append_val(tree->functions, function);
    }
    return index;
}

static bool is_on_path(const CallTree *tree, NodeId id, uint64_t address)
{
    for (; id != ID_NONE; id = call_tree_node(tree, id)->parent) {
        if (call_tree_node(tree, id)->address == address)
            return true;
    }
    return false;
}

static NodeId intern_node(CallTree *tree, NodeId parent_id, const AddressView *view,
                          uint64_t address)
{
    if (parent_id == ID_NONE)
        return ID_NONE;
    uint64_t key = call_tree_key(view, address);
    NodeId known = id_table_find(&tree->children, key, parent_id);
    if (known != ID_NONE)
        return known;
    const CallNode *parent = call_tree_node(tree, parent_id);
    CallNode node = {
        .self_min = UINT64_MAX,
        .address = address,
        .function = call_tree_function(tree, view, address),
        .parent = parent_id,
        .root = parent->root,
        .depth = parent->depth + 1,
        .is_recursive = is_on_path(tree, parent_id, address),
        .is_folded = parent->address == ADDRESS_FOLDED,
    };
    if (node.function == ID_NONE || tree->nodes->len >= MAX_NODES)
        return ID_NONE;
    node.is_fork = g_strv_contains((const char *[]){"fork", "vfork", "daemon", NULL},
                                   call_tree_function_at(tree, node.function)->name);
    tree->depth_sum += node.depth;
    g_array_append_val(tree->nodes, node);
    return id_table_intern(&tree->children, key, parent_id, tree->nodes->len - 1);
}

static NodeId add_child(CallTree *tree, NodeId parent, const AddressView *view, uint64_t address)
{
    if (tree->nodes->len < MAX_PATHS && tree->depth_sum < MAX_DEPTH_SUM)
        return intern_node(tree, parent, view, address);
    tree->has_folded = true;
    NodeId fold = intern_node(tree, call_tree_node(tree, parent)->root, view, ADDRESS_FOLDED);
    return intern_node(tree, fold, view, address);
}

NodeId call_tree_child(CallTree *tree, NodeId parent, const AddressView *view, uint64_t address)
{
    NodeId child = id_table_find(&tree->children, call_tree_key(view, address), parent);
    return child != ID_NONE ? child : add_child(tree, parent, view, address);
}

/* Returns its index. */
static uint32_t add_sample(CallTree *tree, const CallNode *leaf, MetricId metric, GArray *stack)
{
    g_array_set_size(stack, leaf->depth);
    const CallNode *node = leaf;
    for (size_t i = 0; i < leaf->depth; i++, node = call_tree_node(tree, node->parent))
        g_array_index(stack, LocationId, i) = call_tree_function_at(tree, node->function)->location;
    Sample sample = {
        .stack = profile_add_stack(tree->profile, (const LocationId *)stack->data, stack->len),
        .labels =
            GPOINTER_TO_UINT(g_hash_table_lookup(tree->root_labels, GUINT_TO_POINTER(leaf->root))),
        .metric = metric,
        .count = leaf->calls,
        .value = leaf->self,
    };
    profile_add_sample(tree->profile, &sample);
    return profile_find_sample(tree->profile, &sample);
}

/* `figures` is by location. */
static void add_figures(const CallTree *tree, const CallNode *node, CallFigures *figures)
{
    const TracedFunction *function = call_tree_function_at(tree, node->function);
    ModuleId module = profile_location(tree->profile, function->location)->module;
    CallFigures *sum = &figures[function->location];
    sum->binary = profile_module(tree->profile, module)->path;
    sum->name = function->name;
    CallFigures own = {
        .calls = node->calls,
        .total = node->is_recursive && !node->is_folded ? 0 : node->total,
        .self = node->self,
        .self_min = node->self_min,
        .self_max = node->self_max,
        .is_library_call = function->place.symbol && function->place.symbol->is_library_call,
    };
    call_figures_add(sum, &own);
}

void call_tree_finish(CallTree *tree)
{
    Profile *profile = tree->profile;
    /* Calls are exact, so no view may take them for samples with their noise. */
    MetricId metric =
        profile_add_metric(profile, &(Metric){CALLS_METRIC, "nanoseconds", .without_count = true});
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(LocationId));
    g_autofree CallFigures *figures = g_new0(CallFigures, profile->locations->len + 1);
    g_autofree uint32_t *sample_of_node = g_new(uint32_t, tree->nodes->len + 1);
    for (NodeId id = 0; id < tree->nodes->len; id++) {
        sample_of_node[id] = ID_NONE;
        const CallNode *node = call_tree_node(tree, id);
        if (node->calls == 0)
            continue;
        sample_of_node[id] = add_sample(tree, node, metric, stack);
        add_figures(tree, node, figures);
    }
    for (size_t i = 0; i < tree->functions->len; i++) {
        const TracedFunction *function = call_tree_function_at(tree, i);
        figures[function->location].waiting += function->waiting;
    }
    size_t count = 0;
    for (size_t i = 0; i < profile->locations->len; i++) {
        if (figures[i].calls > 0)
            figures[count++] = figures[i];
    }
    time_log_attach(tree->times, sample_of_node, profile);
    profile_set_calls(profile, figures, count);
}
