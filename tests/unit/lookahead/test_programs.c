/* Bursts through real programs, against single-stepping them. */
#include "lookahead/tracee.h"
#include "support/test.h"

#ifdef __x86_64__

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/uio.h>
#include <unistd.h>

enum { BRANCHES = 150, CACHE_BYTES = 1 << 20 };

static bool is_taken(pid_t pid, const ZydisDecoder *decoder, uint64_t from, uint64_t to)
{
    if (to - from > ZYDIS_MAX_INSTRUCTION_LENGTH)
        return true;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    g_assert_cmpint(process_vm_readv(pid, &(struct iovec){bytes, to - from}, 1,
                                     &(struct iovec){(void *)from, to - from}, 1, 0),
                    ==, to - from);
    ZydisDecodedInstruction decoded;
    return to != from &&
           ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder, NULL, bytes, to - from, &decoded)) &&
           decoded.length != to - from;
}

static void follow_burst(pid_t pid, const ZydisDecoder *decoder, const TakenBranch *branches,
                         size_t count)
{
    uint64_t from = tracee_rip(pid);
    for (size_t done = 0; done < count;) {
        g_assert_true(tracee_step(pid));
        uint64_t to = tracee_rip(pid);
        if (from == branches[done].from && to == branches[done].to)
            done++;
        else
            g_assert_false(is_taken(pid, decoder, from, to));
        from = to;
    }
}

static void check_program(void (*body)(const void *data), const void *data)
{
    pid_t pid = tracee_start(body, data);
    if (!pid)
        return;
    g_autoptr(CodeCache) cache = code_cache_new(CACHE_BYTES);
    g_autoptr(Interpreter) interpreter = interpreter_new(cache);
    unsigned wanted = g_test_thorough() ? 500 : 12;
    /* Bursts that end early are checked too, but only a whole one leaves a state to compare. */
    for (unsigned whole = 0, tries = 1; whole < wanted; tries++) {
        g_assert_cmpuint(tries, <, 500 * wanted);
        tracee_run(pid, g_test_rand_int_range(500, 3000));
        CpuState state = tracee_state(pid);
        if (state.is_in_system_call)
            continue;
        TakenBranch branches[BRANCHES];
        MemorySource source = tracee_memory(&pid, tries);
        Burst burst = interpreter_run(interpreter, &state.integer, &source, branches, BRANCHES);
        follow_burst(pid, &interpreter->translator.decoder, branches, burst.branch_count);
        if (burst.end == END_LIMIT) {
            state = tracee_state(pid);
            g_assert_cmpstr(machine_mistake(&interpreter->machine, &state), ==, NULL);
            whole++;
        }
        if (burst.end == END_CACHE_FULL)
            code_cache_empty(cache);
        interpreter_forget(interpreter);
    }
    tracee_end(pid);
}

static void query_forever(G_GNUC_UNUSED const void *data)
{
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    while (sqlite3_exec(database,
                        "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT UNIQUE, price REAL);"
                        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30)"
                        "INSERT INTO t SELECT i, printf('item %d', i * 7919), i / 4.0 FROM n;"
                        "SELECT upper(name), avg(price) FROM t WHERE name LIKE '%9%' GROUP BY 1;"
                        "DROP TABLE t",
                        NULL, NULL, NULL) == SQLITE_OK)
        continue;
}

static void execute(const void *arguments)
{
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    execvp(*(char *const *)arguments, arguments);
}

TEST(sqlite)
{
    check_program(query_forever, NULL);
}

TEST(a_shell)
{
    check_program(execute, (char *[]){"sh", "-c",
                                      "i=0; while :; do i=$((i * 31 % 1009 + 1)); "
                                      "case x$i in *7*) y=${i#1}$i;; esac; done",
                                      NULL});
}

TEST(perl_with_strings_and_floating_point)
{
    check_program(execute,
                  (char *[]){"perl", "-e",
                             "while (++$i) { $s = 'ab' x ($i % 90) . $i / 8; $h{$i % 99} = "
                             "uc $s; $n += index($s, '.5') + ($s =~ /b(\\d+)/); $n = 0.25 "
                             "if $n * 1.5 > 1000; @k = sort values %h if $i % 50 == 0 }",
                             NULL});
}

TEST(a_compressor)
{
    check_program(execute, (char *[]){"sh", "-c", "exec gzip -c </dev/urandom", NULL});
}

#else

TEST(needs_an_x86_64_processor)
{
    g_test_skip("this is not x86-64");
}

#endif
