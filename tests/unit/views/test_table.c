#include "support/test.h"

#include "views/table.h"

static char *render(TableFormat format)
{
    g_autoptr(Table) table = table_new((Column[]){{"self", "Self"}, {"name", "Name"}, {0}});
    table_add_uint(table, UINT64_MAX);
    table_show_as(table, "lots");
    table_add_text(table, "=f(\"a\",\033\xc2\x9b)");
    table_add_int(table, -1);
    table_add_null(table);
    GString *out = g_string_new(NULL);
    table_render(table, format, "rows", out);
    return g_string_free(out, FALSE);
}

TEST(people_get_aligned_columns)
{
    g_autofree char *text = render(FORMAT_TABLE);
    g_assert_cmpstr(text, ==, "Self  Name\nlots  =f(\"a\",\\x1b\\xc2\\x9b)\n  -1  -\n");
}

TEST(csv_has_no_formula)
{
    g_autofree char *text = render(FORMAT_CSV);
    g_assert_cmpstr(text, ==,
                    "self,name\n18446744073709551615,\"'=f(\"\"a\"\",\\x1b\\xc2\\x9b)\"\n-1,\n");
}

TEST(json_keeps_exact_values)
{
    g_autofree char *text = render(FORMAT_JSON);
    g_assert_cmpstr(text, ==,
                    "{\"rows\":[{\"self\":18446744073709551615,"
                    "\"name\":\"=f(\\\"a\\\",\\u001B\\u009b)\"},{\"self\":-1,\"name\":null}]}\n");
}
