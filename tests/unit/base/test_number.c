#include "support/testing.h"

#include "base/number.h"

static void doubles_are_written_as_python_writes_them(void **state)
{
    static const struct {
        double number;
        const char *text;
    } cases[] = {
        {0.1, "0.1"},        {2, "2.0"},         {-0.0, "-0.0"},
        {1e-5, "1e-05"},     {0.0001, "0.0001"}, {1e15, "1000000000000000.0"},
        {1e16, "1e+16"},     {5e-324, "5e-324"}, {0.1 + 0.2, "0.30000000000000004"},
        {-123.5, "-123.5"},  {1e23, "1e+23"},    {0x1p-24, "5.960464477539063e-08"},
        {-INFINITY, "-inf"}, {NAN, "nan"},       {1.7976931348623157e308, "1.7976931348623157e+308"},
    };
    char text[WR_NUMBER_SIZE];

    (void)state;
    for (size_t i = 0; i < WR_COUNT(cases); i++) {
        assert_int_equal(wr_double_repr(cases[i].number, text), strlen(cases[i].text));
        assert_string_equal(text, cases[i].text);
    }
}

static void any_double_reads_back(void **state)
{
    char text[WR_NUMBER_SIZE];
    uint64_t seed = 1;

    (void)state;
    for (int i = 0; i < 20000; i++) {
        double mantissa = next_random(&seed);
        double number = ldexp(mantissa, (int)(next_random(&seed) * 2090) - 1070);

        wr_double_repr(number, text);
        check_that(wr_strtod(text, NULL) == number, "%a became %s", number, text);
    }
}

static void integers_must_fit_and_stand_alone(void **state)
{
    uint64_t whole;
    int64_t signed_whole;

    (void)state;
    assert_true(wr_parse_u64(" 18446744073709551615\n", &whole) && whole == UINT64_MAX);
    assert_true(wr_parse_i64("-9223372036854775808", &signed_whole) && signed_whole == INT64_MIN);
    assert_false(wr_parse_u64("18446744073709551616", &whole));
    assert_false(wr_parse_u64("-1", &whole));
    assert_false(wr_parse_u64("", &whole));
    assert_false(wr_parse_u64("12 W", &whole));
    assert_false(wr_parse_i64("9223372036854775808", &signed_whole));
    assert_false(wr_parse_i64("- 1", &signed_whole));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_are_written_as_python_writes_them),
        cmocka_unit_test(any_double_reads_back),
        cmocka_unit_test(integers_must_fit_and_stand_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
