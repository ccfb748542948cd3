#include "base/lines.h"
#include "support/test.h"
#include "trace/inputs/inputs.h"

/* The commands that the file gives, one a line. */
static char *commands(const char *content, const char *template, bool is_literal, GError **error)
{
    g_auto(GStrv) words = g_strsplit(template, " ", -1);
    g_autoptr(GArray) wanted = parameters_new();
    placeholders_find(words, wanted);
    g_autoptr(GBytes) bytes = g_bytes_new(content, strlen(content));
    g_autofree char *text = lines_plain_text(bytes, "in", NULL);
    g_autoptr(GArray) rows = inputs_parse(text, &(InputsOptions){"in", wanted, is_literal}, error);
    if (!rows)
        return NULL;
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < rows->len; i++) {
        g_auto(GStrv) filled =
            placeholders_fill(words, g_array_index(rows, InputRow, i).parameters, NULL);
        g_autofree char *line = g_strjoinv("|", filled);
        g_string_append_printf(out, "%s\n", line);
    }
    return g_string_free(out, FALSE);
}

TEST(files_as_people_save_them_are_one_campaign)
{
    static const char *const files[] = {
        "n,ratio,file\n1200,0.5,a b\n30,2,c\n",
        "\xef\xbb\xbfN , Ratio,FILE\r\n1200, 0.5 ,\"a b\"\r\n\r\n  \r\n30,2,c",
        "n,ratio,file\r1200,0.5,a\xc2\xa0"
        "b\r30,2,c\r,,\r",
        "My report;;\n;;\nn;ratio;file;\n1200;0,5;a b;\n30;2;c;\n",
        "note\tfile\tratio\tn\n\ta b\t5E-01\t1.2E+03\nx\tc\t2.0\t30\n",
        "n,ratio,file\n１２００,０．５,a b\n３０,2,c\n",
        "sep=,\nn,ratio,file\n1200,0.5,a b\nn,ratio,file\n30,2,c\n",
        "n,ratio,file\n1200,0.5,a b\n\xef\xbb\xbf"
        "file,n,ratio\nc,30,2\n",
        "```csv\nn,ratio,file\n1200,0.5,a b\n30,2,c\n```\n",
        "{\"n\":1.2e3,\"ratio\":0.5,\"file\":\"a "
        "b\"}\r\n\n{\"file\":\"c\",\"N\":\"30\",\"ratio\":2.0}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *text = commands(files[i], "{n} -r{ratio} {file}", false, &error);
        g_assert_no_error(error);
        g_assert_cmpstr(text, ==, "1200|-r0.5|a b\n30|-r2|c\n");
    }
}

TEST(what_cannot_be_read_safely_names_its_cause)
{
    static const char *const cases[][2] = {
        {"n,m\n\"1,200\",1\n", "line 2, column n: '1,200' may have thousands separators"},
        {"n;m\n1.200;1\n", "thousands"},
        {"n,m\n1,1\n\n,2\n", "line 4 has no value for {n}"},
        {"n,m\n1,\"a\nb\"\n,2\n", "line 4 has no value for {n}"},
        {"n,m\n1,200,1\n", "line 2 has more cells"},
        {"n,N\n1,2\n", "two columns"},
        {"n,m\n1,a\n1,Total\n", "totals"},
        {"n,m\n1,\"a\n2,b\n", "a quote in line 2 is never closed"},
        {"size\n1\n", "columns that the command uses (n)"},
        {"n\n", "no inputs"},
        {"", "no inputs"},
        {"[{\"n\":1}]", "one object a line"},
        {"{\"n\":1}\n{\"n\":null}", "line 2 has no value"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(commands(cases[i][0], "{n}", false, &error));
        assert_failure(error, ERROR_CORRUPT, cases[i][1]);
    }
}

TEST(text_stays_text)
{
    g_autofree char *plain =
        commands("v\n007\n1.10\n1e5\n10.100.200.250\n$(x) {v}\n", "{v}", false, NULL);
    g_assert_cmpstr(plain, ==, "007\n1.10\n1e5\n10.100.200.250\n$(x) {v}\n");
    g_autofree char *literal = commands("v\n2.0\n\"1,200\"\n", "{v}", true, NULL);
    g_assert_cmpstr(literal, ==, "2.0\n1,200\n");
}

TEST(placeholders_split_and_escape)
{
    g_autofree char *text =
        commands("n,flags\n1,-a 'b c'\n2,\n", "{flags...} {{n}} ${n} x{3}{} {N}", false, NULL);
    g_assert_cmpstr(text, ==, "-a|b c|{n}|${n}|x{3}{}|1\n{n}|${n}|x{3}{}|2\n");
}
