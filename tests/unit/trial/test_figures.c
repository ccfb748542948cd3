#include "support/test.h"

#include "trial/figure.h"
#include "trial/load_tools.h"

#include <math.h>

static double read_with(const char *expression, const char *text)
{
    g_autoptr(GRegex) pattern = figure_pattern_new(expression, NULL);
    return figure_read(pattern, text);
}

TEST(numbers_are_read_as_programs_print_them)
{
    static const struct {
        const char *expression, *text;
        double value;
    } cases[] = {
        {"tps = ([\\d.]+)", "tps = 1234.5 (x)", 1234.5},
        {"([\\d.]+) req/s", "did 1,234,567.5 req/s", 1234567.5},
        {"rate: (\\d+)", "rate: 12,345\n", 12345},
        {"rate: (\\S+)", "rate: 12,5", 12.5},
        {"rate: (\\S+)", "rate: 0,125", 0.125},
        {"rate: (\\S+)", "rate: 1.5e3", 1500},
        {"rate: ([\\d.]+)", "rate: 12.5k", 12500},
        {"^get,(\\d+),", "get,100,250", 100},
        {"p99", "p50=1 p99=7.5 max=9", 7.5},
        {"p99: [0-9.]+", "p99: 3", 3},
        {"99%", "  99%  980.00us", 0.98},
        {"99%\\s+([\\d.]+)", "  99%    1.20s", 1200},
        {"requests per second", "SET: 81.5 requests per second, p50=0.3 msec", 81.5},
        {"\"qps\"", "{\"qps\": 17}", 17},
        {"ops (\\d+)", "ops 2\nops 8\n", 4},
        {"errors: (\\d+)", "errors: 0", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s in %s", cases[i].expression, cases[i].text);
        g_assert_cmpfloat_with_epsilon(read_with(cases[i].expression, cases[i].text),
                                       cases[i].value, 1e-9);
    }
    g_assert_true(isnan(read_with("p99", "p99 is unknown")));
}

static bool is_rate(const char *expression, const char *text)
{
    g_autoptr(GRegex) pattern = figure_pattern_new(expression, NULL);
    return figure_is_rate(pattern, text);
}

TEST(more_is_better_only_for_a_rate)
{
    const char *text = "p99=3 tps=100 reads: 7 ops/s";
    g_assert_false(is_rate("p99=(\\d+)", text));
    g_assert_true(is_rate("tps=(\\d+)", text));
    g_assert_true(is_rate("reads: (\\d+)", text));
}

static void assert_report(const char *text, LoadReport expected)
{
    LoadReport report;
    g_assert_true(load_report_parse(text, &report));
    g_assert_cmpstr(report.tool, ==, expected.tool);
    g_assert_cmpfloat_with_epsilon(report.throughput, expected.throughput, 1e-6);
    g_assert_cmpfloat_with_epsilon(report.latency_ms, expected.latency_ms, 1e-9);
    g_assert_cmpfloat_with_epsilon(fmax(report.p99_ms, 0), expected.p99_ms, 1e-9);
    g_assert_cmpfloat_with_epsilon(report.failed_share, expected.failed_share, 1e-9);
}

TEST(pgbench_and_wrk_are_understood)
{
    assert_report("progress: 1.0 s, 7.0 tps, lat 0.1 ms stddev 0.0, 0 failed\n"
                  "number of transactions actually processed: 200/200\n"
                  "number of failed transactions: 2 (1.000%)\n"
                  "latency average = 0.130 ms\n"
                  "tps = 30712.5 (without initial connection time)\n",
                  (LoadReport){"pgbench", 30712.5, 0.13, 0, 0.01});
    assert_report("    Latency   250.00us   20.00us   2.00ms   99.00%\n"
                  "  Latency Distribution\n     50%  200.00us\n     99%    1.50ms\n"
                  "  1000 requests in 1.00s, 1.00MB read\n"
                  "  Socket errors: connect 0, read 10, write 0, timeout 20\n"
                  "  Non-2xx or 3xx responses: 70\nRequests/sec:    999.50\n",
                  (LoadReport){"wrk", 999.5, 0.25, 1.5, 0.1});
    LoadReport report;
    g_assert_false(load_report_parse("we served 5 requests per second today\n", &report));
}

TEST(each_form_of_redis_benchmark_is_understood)
{
    assert_report("\rSET: rps=5.0 (overall: 9.0) avg_msec=1.0 (overall: 1.0)\r   \r"
                  "SET: 200.00 requests per second, p50=0.100 msec\n"
                  "\rGET: 800.00 requests per second, p50=0.400 msec\n",
                  (LoadReport){"redis-benchmark", 400, 0.2});
    assert_report("Summary:\n  throughput summary: 90.5 requests per second\n"
                  "  latency summary (msec):\n"
                  "          avg       min       p50       p95       p99       max\n"
                  "        0.300     0.100     0.200     0.500     0.700     0.900\n",
                  (LoadReport){"redis-benchmark", 90.5, 0.3, 0.7});
    assert_report("\"test\",\"rps\",\"avg_latency_ms\"\n"
                  "\"GET\",\"90.5\",\"0.3\",\"0.1\",\"0.2\",\"0.5\",\"0.7\",\"0.9\"\n",
                  (LoadReport){"redis-benchmark", 90.5, 0.3, 0.7});
}
