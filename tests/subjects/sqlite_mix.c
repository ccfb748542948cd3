/*
 * A shop's database in memory, whose run time depends on the mix of requests as well as on their
 * number. Usage: sqlite_mix REQUESTS INSERTS LOOKUPS UPDATES REPORTS SEARCHES SEED, where the five
 * in the middle are weights.
 */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

enum { KINDS = 5, CUSTOMERS = 40, ORDERS = 1000 };

static const char SCHEMA[] =
    "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INT, amount REAL, note TEXT);"
    "CREATE INDEX by_customer ON orders(customer);"
    "CREATE TABLE events(slot INTEGER PRIMARY KEY, text TEXT UNIQUE);"
    "WITH RECURSIVE n(i) AS (VALUES(0) UNION ALL SELECT i + 1 FROM n WHERE i < 999)"
    " INSERT INTO orders SELECT i, i * 7 % 40, i * 37 % 101, printf('item %x of %d', i * 7919, i)"
    " FROM n";

/* Each takes an order and a customer. */
static const char *const REQUESTS[KINDS] = {
    "REPLACE INTO events SELECT id, id || ':%2$d:' || note FROM orders"
    " WHERE id BETWEEN %1$d AND %1$d + 15",
    "SELECT a.note, b.amount FROM orders a JOIN orders b ON b.id = (a.id + %1$d) %% 1000"
    " WHERE a.customer = %2$d",
    "UPDATE orders SET amount = (amount + %1$d) %% 101 WHERE customer = %2$d",
    "SELECT customer %% 9, sum(amount) FROM orders WHERE id BETWEEN %1$d / 2 AND %1$d / 2 + 400"
    " AND customer != %2$d GROUP BY 1 ORDER BY 2",
    "SELECT count(*) FROM orders WHERE id != %1$d AND upper(note) LIKE '%%%2$d%%F%%'",
};

static int count_row(void *rows, int columns, char **values, char **names)
{
    (void)columns;
    (void)values;
    (void)names;
    ++*(long *)rows;
    return 0;
}

static void execute(sqlite3 *database, const char *sql, long *rows)
{
    if (sqlite3_exec(database, sql, count_row, rows, NULL) != SQLITE_OK) {
        fprintf(stderr, "%s: %s\n", sql, sqlite3_errmsg(database));
        exit(1);
    }
}

static int draw_kind(char **weights)
{
    long sum = 0;
    for (int kind = 0; kind < KINDS; kind++)
        sum += atol(weights[kind]);
    long left = sum > 0 ? random() % sum : 0;
    int kind = 0;
    while (kind < KINDS - 1 && (left -= atol(weights[kind])) >= 0)
        kind++;
    return kind;
}

int main(int argc, char **argv)
{
    sqlite3 *database;
    if (argc != KINDS + 3 || sqlite3_open(":memory:", &database) != SQLITE_OK)
        return 2;
    srandom(atoi(argv[KINDS + 2]));
    long rows = 0;
    execute(database, SCHEMA, &rows);
    for (long left = atol(argv[1]); left > 0; left--) {
        char sql[512];
        int order = (int)(random() % ORDERS);
        int customer = (int)(random() % CUSTOMERS);
        snprintf(sql, sizeof sql, REQUESTS[draw_kind(argv + 2)], order, customer);
        execute(database, sql, &rows);
    }
    printf("%ld rows\n", rows);
    return sqlite3_close(database);
}
