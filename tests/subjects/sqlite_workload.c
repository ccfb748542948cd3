/*
 * Usage: sqlite_workload ROUNDS SEED [THREADS]
 * Runs a random mix of small SQL statements against SQLite, a database in memory a thread. Prints a
 * checksum of all the results, which depends only on the arguments.
 */
#include <inttypes.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

enum { CUSTOMERS = 64, PRODUCTS = 32, KEPT_ORDERS = 128, MOST_THREADS = 16 };

typedef struct {
    sqlite3 *database;
    long rounds;
    uint64_t random;
    uint64_t checksum;
} Workload;

/* In each statement $1 is the round's number; $2 and $3 are random. */
static const char *const statements[] = {
    "INSERT INTO orders VALUES ($1, $2 % 64, $3 % 32, 1 + $2 % 7, date('2020-01-01', "
    "'+' || ($3 % 900) || ' days'), printf('note %d/%x', $2, $3))",
    "UPDATE products SET stock = stock + $2 % 5 - 2 WHERE id = $3 % 32",
    "SELECT name, upper(city), length(name) FROM customers WHERE id = $2 % 64",
    "SELECT c.name, p.title, o.amount * p.price FROM orders o JOIN customers c ON c.id = "
    "o.customer JOIN products p ON p.id = o.product WHERE o.customer = $2 % 64 ORDER BY 3, 2",
    "SELECT product, count(*), sum(amount), max(placed) FROM orders WHERE customer BETWEEN "
    "$2 % 64 AND $2 % 64 + 2 GROUP BY product HAVING sum(amount) > 1",
    "SELECT title FROM products WHERE id IN (SELECT product FROM orders WHERE customer = $3 % 64) "
    "UNION SELECT name FROM customers WHERE id = $2 % 64",
    "INSERT INTO totals VALUES ($2 % 64, 1) ON CONFLICT (customer) DO UPDATE SET n = n + 1",
    "SELECT CASE WHEN n > 3 THEN 'many' ELSE 'few' END, coalesce(city, '?') FROM customers LEFT "
    "JOIN totals ON customer = id WHERE id = $3 % 64",
    "SELECT substr(note, 3, 6), replace(note, 'note', 'n'), strftime('%Y-%m', placed) FROM orders "
    "WHERE id > $1 - 3 AND note LIKE '%1%'",
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 2 + $2 % 4) "
    "SELECT group_concat(n * $3) FROM r",
    "SELECT id, sum(amount) OVER (ORDER BY id) FROM orders WHERE id > $1 - 3",
    "SELECT json_extract(json_object('id', id, 'price', price), '$.price') FROM products p WHERE "
    "id = $2 % 32 AND EXISTS (SELECT 1 FROM orders WHERE product = p.id)",
};

static unsigned next_random(Workload *workload)
{
    workload->random = workload->random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(workload->random >> 44);
}

static int add_row(void *data, int count, char **values, char **names)
{
    (void)names;
    Workload *workload = data;
    for (int i = 0; i < count; i++) {
        for (const char *byte = values[i]; byte && *byte; byte++)
            workload->checksum = workload->checksum * 131 + (unsigned char)*byte;
    }
    return 0;
}

/* The numbers go into the text, so that every statement is parsed and planned afresh. */
static void execute(Workload *workload, const char *statement, long round)
{
    long numbers[] = {round, next_random(workload), 0};
    numbers[2] = next_random(workload);
    sqlite3_str *builder = sqlite3_str_new(NULL);
    for (const char *at = statement; *at; at++) {
        if (at[0] == '$' && at[1] >= '1' && at[1] <= '3')
            sqlite3_str_appendf(builder, "%ld", numbers[*++at - '1']);
        else
            sqlite3_str_appendchar(builder, 1, *at);
    }
    char *sql = sqlite3_str_finish(builder);
    if (sqlite3_exec(workload->database, sql, add_row, workload, NULL) != SQLITE_OK) {
        fprintf(stderr, "%s: %s\n", sql, sqlite3_errmsg(workload->database));
        exit(1);
    }
    sqlite3_free(sql);
}

static void create_tables(Workload *workload)
{
    execute(workload,
            "CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, city TEXT);"
            "CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT UNIQUE, price REAL, stock);"
            "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer, product, amount, placed, note);"
            "CREATE TABLE totals (customer INTEGER PRIMARY KEY, n INTEGER);"
            "CREATE INDEX by_customer ON orders (customer);"
            "CREATE INDEX by_product ON orders (product, amount);",
            0);
    for (long id = 0; id < CUSTOMERS; id++)
        execute(workload, "INSERT INTO customers VALUES ($1, 'name $2', 'city ' || ($3 % 9))", id);
    for (long id = 0; id < PRODUCTS; id++)
        execute(workload, "INSERT INTO products VALUES ($1, 'item $1', $2 % 400 / 4.0, 50)", id);
}

static void *run_rounds(void *data)
{
    Workload *workload = data;
    if (sqlite3_open(":memory:", &workload->database) != SQLITE_OK)
        exit(1);
    create_tables(workload);
    size_t kinds = sizeof statements / sizeof *statements;
    for (long round = 0; round < workload->rounds; round++) {
        execute(workload, statements[0], round);
        for (size_t i = 1; i < kinds; i++)
            execute(workload, statements[1 + next_random(workload) % (kinds - 1)], round);
        execute(workload, "DELETE FROM orders WHERE id = $1", round - KEPT_ORDERS);
    }
    sqlite3_close(workload->database);
    return NULL;
}

int main(int argc, char **argv)
{
    long thread_count = argc == 4 ? strtol(argv[3], NULL, 10) : 1;
    if (argc < 3 || thread_count < 1 || thread_count > MOST_THREADS) {
        fprintf(stderr, "usage: %s ROUNDS SEED [THREADS]\n", argv[0]);
        return 2;
    }
    Workload workloads[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < thread_count; i++) {
        workloads[i] = (Workload){.rounds = strtol(argv[1], NULL, 10),
                                  .random = strtoull(argv[2], NULL, 10) + i * 1000};
        if (i > 0 && pthread_create(&threads[i], NULL, run_rounds, &workloads[i]) != 0)
            return 1;
    }
    run_rounds(&workloads[0]);
    for (long i = 1; i < thread_count; i++) {
        pthread_join(threads[i], NULL);
        workloads[0].checksum += workloads[i].checksum;
    }
    printf("%ld rounds, checksum %016" PRIx64 "\n", workloads[0].rounds, workloads[0].checksum);
    return 0;
}
