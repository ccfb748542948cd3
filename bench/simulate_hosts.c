/*
 * Usage: simulate-hosts STORE FIRST_HOST HOSTS START WINDOWS [UPKEEP_EVERY]
 *
 * Sends generated windows of 10 s to the store, as fast as it takes them:
 * WINDOWS from each host, from START seconds since 1970 on. With UPKEEP_EVERY it also does the
 * daemon's upkeep after that many. Prints the CPU seconds that making the windows took.
 */
#include "base/clock.h"
#include "store/profiles.h"
#include "store/upkeep.h"

#include <math.h>
#include <stdio.h>

/* A window is what two busy cores give at 49 Hz. */
enum { WINDOW_SECONDS = 10, FREQUENCY = 49, SAMPLES = 2 * FREQUENCY * WINDOW_SECONDS };
enum { BINARIES = 12, FUNCTIONS = 5000, CALL_PATHS = 20000, MAX_DEPTH = 24, PLACES = 4 };
enum { FUNCTION_SIZE = 256 };

/* A node of the call tree that every host runs. */
typedef struct {
    uint32_t parent;
    uint32_t function;
    uint32_t depth;
} CallPath;

typedef struct {
    CallPath paths[CALL_PATHS];
    GRand *random;
} Program;

/* From 0 to below `count`, with a chance that falls as one over the rank. */
static uint32_t zipf(GRand *random, uint32_t count)
{
    return (uint32_t)pow(count, g_rand_double(random)) - 1;
}

static void grow_call_tree(Program *program)
{
    program->paths[0] = (CallPath){.depth = 1};
    for (uint32_t i = 1; i < CALL_PATHS; i++) {
        uint32_t parent = g_rand_int_range(program->random, (int)i / 3, (int)i);
        if (program->paths[parent].depth == MAX_DEPTH)
            parent = program->paths[parent].parent;
        uint32_t function = g_rand_int_range(program->random, 1, MIN((int)i + 1, FUNCTIONS));
        program->paths[i] = (CallPath){parent, function, program->paths[parent].depth + 1};
    }
}

static LocationId locate(Profile *profile, uint32_t function, uint32_t place)
{
    uint64_t offset = (uint64_t)function * FUNCTION_SIZE + place;
    LocationId id = profile_add_location(profile, function % BINARIES, offset);
    if (profile_location(profile, id)->frame_count == 0) {
        char name[sizeof "service_step_ffffffff"];
        g_snprintf(name, sizeof name, "service_step_%08x", (uint32_t)hash_mix(0, function));
        profile_set_frames(profile, id, &(Frame){.function = name}, 1);
    }
    return id;
}

static Profile *make_window(const Program *program, int64_t start_ns)
{
    Profile *profile = profile_new();
    profile->start_ns = start_ns;
    profile->duration_ns = WINDOW_SECONDS * NS_PER_SECOND;
    for (int i = 0; i < BINARIES; i++) {
        g_autofree char *path = g_strdup_printf("/opt/service/lib/libpart%d.so", i);
        g_autofree char *build_id = g_compute_checksum_for_string(G_CHECKSUM_SHA1, path, -1);
        profile_add_module(profile, &(Module){MODULE_ELF, path, build_id});
    }
    Sample sample = {
        .labels = profile_add_labels(profile, &(Labels){1, 1, "service", "/system.slice/service"}),
        .metric = profile_add_metric(profile, &(Metric){"cpu-clock", "nanoseconds"}),
        .count = 1,
        .value = NS_PER_SECOND / FREQUENCY,
    };
    for (int i = 0; i < SAMPLES; i++) {
        LocationId stack[MAX_DEPTH];
        const CallPath *path = &program->paths[zipf(program->random, CALL_PATHS)];
        uint32_t depth = path->depth;
        for (uint32_t level = 0; level < depth; level++, path = &program->paths[path->parent])
            stack[level] = locate(profile, path->function,
                                  level ? 0 : g_rand_int_range(program->random, 0, PLACES));
        sample.stack = profile_add_stack(profile, stack, depth);
        profile_add_sample(profile, &sample);
    }
    return profile;
}

typedef struct {
    int64_t first_host, hosts, start, windows, upkeep_every;
    int64_t making_ns;
} Plan;

static bool send_window(Store *store, const Program *program, Plan *plan, int64_t host,
                        int64_t start_ns, GError **error)
{
    int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(Profile) window = make_window(program, start_ns);
    plan->making_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    g_autofree char *name = g_strdup_printf("host-%" G_GINT64_FORMAT, host);
    ProfileOrigin origin = {
        .kind = PROFILE_WINDOW, .key = name, .host = name, .service = "service"};
    return store_add_profile(store, window, &origin, NULL, error) >= 0;
}

static bool simulate(Store *store, const Program *program, Plan *plan, GError **error)
{
    for (int64_t number = 0; number < plan->windows; number++) {
        int64_t now_ns = (plan->start + number * WINDOW_SECONDS) * NS_PER_SECOND;
        for (int64_t host = plan->first_host; host < plan->first_host + plan->hosts; host++) {
            /* Hosts are not in step with each other. */
            int64_t phase = (int64_t)(hash_mix(0, host) % (WINDOW_SECONDS * NS_PER_SECOND));
            if (!send_window(store, program, plan, host, now_ns + phase, error))
                return false;
        }
        if (plan->upkeep_every && (number + 1) % plan->upkeep_every == 0 &&
            !store_upkeep(store, &RETENTION_DEFAULT, now_ns, NULL, error))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    enum { FIRST_NUMBER = 2, NUMBERS = 5 };
    if (argc < FIRST_NUMBER + NUMBERS - 1 || argc > FIRST_NUMBER + NUMBERS)
        return 2;
    int64_t numbers[NUMBERS] = {0};
    for (int i = FIRST_NUMBER; i < argc; i++)
        numbers[i - FIRST_NUMBER] = g_ascii_strtoll(argv[i], NULL, 10);
    Plan plan = {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree Program *program = g_new(Program, 1);
    program->random = random;
    grow_call_tree(program);
    g_rand_set_seed(random, (uint32_t)hash_mix(plan.first_host, plan.start));
    g_autoptr(GError) error = NULL;
    g_autoptr(Store) store = store_open(argv[1], &error);
    if (!store || !simulate(store, program, &plan, &error)) {
        fprintf(stderr, "simulate-hosts: %s\n", error->message);
        return 1;
    }
    printf("%f\n", (double)plan.making_ns / NS_PER_SECOND);
    return 0;
}
