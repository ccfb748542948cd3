/* The kinds of value that every output spells alike; see docs/conventions.md. */
#pragma once

#include "views/table.h"

/* UTC for programs, local time for people; null for 0. */
void table_add_time(Table *table, int64_t time_ns);
void json_time(Json *json, const char *key, int64_t time_ns);

/* Shown to people with a fitting unit. */
void table_add_seconds(Table *table, double seconds);
void table_add_amount(Table *table, uint64_t value, const char *unit);

/* Shown to a tenth. */
void table_add_percent(Table *table, double percent);

/* Null for 0. */
void table_add_id(Table *table, int64_t id);
