#include "record/numa/output.h"

#include "base/clock.h"
#include "base/text.h"

enum { FORMAT_VERSION = 2, MAX_KEY = 24 };

static void write_ints(Json *json, const char *key, const GArray *values)
{
    json_begin_array(json, key);
    for (size_t i = 0; values && i < values->len; i++)
        json_int(json, NULL, g_array_index(values, int, i));
    json_end_array(json);
}

static void write_sampling(Json *json, const NumaSampling *sampling)
{
    json_begin_object(json, "sampling");
    json_uint(json, "frequency", sampling->frequency);
    json_uint(json, "samples", sampling->samples);
    json_uint(json, "withoutAddress", sampling->without_address);
    json_uint(json, "withoutNode", sampling->without_node);
    json_uint(json, "onStack", sampling->on_stack);
    json_uint(json, "lostRecords", sampling->lost_records);
    json_uint(json, "lostAllocations", sampling->lost_allocations);
    json_end_object(json);
}

static void write_infos(const NumaOutput *output, Json *json)
{
    g_autofree char *program = g_path_get_basename(output->command[0]);
    g_autofree char *command = text_join_command(output->command);
    g_autoptr(GDateTime) start =
        g_date_time_new_from_unix_local(output->places->start_ns / NS_PER_SECOND);
    g_autofree char *date = g_date_time_format(start, "%Y-%m-%d %H:%M");
    json_begin_object(json, "infos");
    json_uint(json, "formatVersion", FORMAT_VERSION);
    json_string(json, "tool", "perfsmith");
    json_string(json, "exe", program);
    json_string(json, "command", command);
    json_string(json, "hostname", profile_fact(output->places, FACT_HOST));
    json_string(json, "date", date);
    json_int(json, "duration", output->places->duration_ns);
    json_string(json, "tickUnit", "nanoseconds");
    json_string(json, "accessUnit", "samples of CPU time");
    write_sampling(json, &output->tally->sampling);
    json_end_object(json);
}

static void write_topology(Json *json, const Topology *topology)
{
    json_begin_object(json, "topo");
    for (size_t node = 0; node < topology->node_count; node++) {
        char key[MAX_KEY];
        g_snprintf(key, sizeof key, "%zu", node);
        json_begin_object(json, key);
        json_bool(json, "isMcdram", topology->cpus[node]->len == 0);
        write_ints(json, "cpus", topology->cpus[node]);
        json_begin_array(json, "distance");
        for (size_t other = 0; other < topology->node_count; other++)
            json_uint(json, NULL, topology_rank(topology, node, other));
        json_end_array(json);
        json_bool(json, "emulated", false);
        json_end_object(json);
    }
    json_end_object(json);
}

static void write_policy(Json *json, const char *key, const PolicyChange *policy)
{
    json_begin_object(json, key);
    json_string(json, "mode", policy ? policy->mode : "MPOL_DEFAULT");
    json_string(json, "type", policy ? policy->type : "NO_BIND");
    write_ints(json, "mask", policy ? policy->nodes : NULL);
    json_end_object(json);
}

static void write_matrix(Json *json, const RecordedThread *thread, const Topology *topology)
{
    size_t nodes = topology->node_count;
    g_autofree uint64_t *distances = g_new0(uint64_t, topology->rank_count + 1);
    json_begin_object(json, "accessMatrix");
    json_uints(json, "-1", NULL, nodes);
    for (size_t from = 0; from < nodes; from++) {
        const uint64_t *row = thread->matrix ? thread->matrix + from * nodes : NULL;
        char key[MAX_KEY];
        g_snprintf(key, sizeof key, "%zu", from);
        json_uints(json, key, row, nodes);
        for (size_t to = 0; row && to < nodes; to++)
            distances[topology_rank(topology, from, to) + 1] += row[to];
    }
    json_end_object(json);
    json_uints(json, "distanceCnt", distances, topology->rank_count + 1);
}

static void write_logs(Json *json, const RecordedThread *thread, uint64_t start)
{
    json_begin_array(json, "bindingLog");
    for (size_t i = 0; i < thread->bindings->len; i++) {
        const BindingChange *change = &g_array_index(thread->bindings, BindingChange, i);
        json_begin_object(json, NULL);
        json_uint(json, "at", change->time - start);
        json_int(json, "numa", change->node);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "memPolicyLog");
    for (size_t i = 0; i < thread->policies->len; i++) {
        const PolicyChange *change = &g_array_index(thread->policies, PolicyChange, i);
        json_begin_object(json, NULL);
        json_uint(json, "at", change->time - start);
        write_policy(json, "policy", change);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_thread(const NumaOutput *output, Json *json, const RecordedThread *thread)
{
    const Topology *topology = output->tally->topology;
    uint64_t start = MIN(output->start_time, thread->first_time);
    json_begin_object(json, NULL);
    numa_stats_write(json, "stats", &thread->stats);
    json_int(json, "numa", recorded_thread_node(thread));
    write_policy(json, "memPolicy", recorded_thread_policy(thread));
    write_ints(json, "binding", thread->cpus);
    write_matrix(json, thread, topology);
    write_logs(json, thread, start);
    json_uint(json, "clockStart", thread->first_time - start);
    json_uint(json, "clockEnd", thread->last_time - start);
    json_uint(json, "mbindCalls", 0);
    json_uints(json, "touchedPages", NULL, topology->node_count);
    json_uint(json, "pid", thread->pid);
    json_uint(json, "tid", thread->tid);
    json_string(json, "name", thread->name);
    json_end_object(json);
}

GBytes *numa_output_write(const NumaOutput *output)
{
    const NumaTally *tally = output->tally;
    GString *out = g_string_new(NULL);
    g_autoptr(Json) json = json_new(out);
    json_begin_object(json, NULL);
    write_infos(output, json);
    json_raw(json, "config", "{}");
    json_begin_object(json, "process");
    json_uints(json, "maxAllocatedPages", tally->peak_pages, tally->topology->node_count);
    json_end_object(json);
    json_begin_array(json, "threads");
    for (size_t i = 0; i < tally->threads->len; i++)
        write_thread(output, json, tally->threads->pdata[i]);
    json_end_array(json);
    write_topology(json, tally->topology);
    numa_output_code(output, json);
    json_end_object(json);
    g_string_append_c(out, '\n');
    return g_string_free_to_bytes(out);
}
