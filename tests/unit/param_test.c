/* Parameter tables: defaults, ranges and typed text. */
#include <math.h>
#include <string.h>

#include "base/param.h"
#include "suites.h"

enum shape {
    ROUND,
    SQUARE
};

struct sample {
    bool flag;
    int side;
    double gain;
    enum shape shape;
    char label[8];
};

static const char *const shapes[] = {"round", "square", NULL};

static const struct dn_param table[] = {
    DN_PARAM(struct sample, flag, .def = 1),
    DN_PARAM(struct sample, side, .def = 3, .min = 1, .max = 9, .odd = true),
    DN_PARAM(struct sample, gain, .automatic = true, .above_min = true, .max = 2),
    DN_PARAM(struct sample, shape, .choices = shapes, .def = SQUARE),
    DN_PARAM(struct sample, label, .def_text = "none"),
    {0},
};

static enum dn_status set(struct sample *sample, const char *name, const char *text,
                          struct dn_error *err)
{
    return dn_param_set_text(dn_param_find(table, name), sample, text, err);
}

START_TEST(defaults_and_typed_values_land_in_their_fields)
{
    struct sample s;
    struct dn_error err;
    dn_params_set_defaults(table, &s);
    ck_assert(s.flag && s.side == 3 && isnan(s.gain) && s.shape == SQUARE);
    ck_assert_str_eq(s.label, "none");

    ck_assert(!set(&s, "flag", "No", &err) && !set(&s, "side", "7.0", &err));
    ck_assert(!set(&s, "gain", "2", &err) && !set(&s, "shape", "round", &err));
    ck_assert(!s.flag && s.side == 7 && s.gain == 2 && s.shape == ROUND);
    ck_assert(!set(&s, "gain", "auto", &err) && isnan(s.gain));
}
END_TEST

static const char *const refusals[][3] = {
    {"side", "11", "from 1 to 9"},
    {"side", "4", "odd"},
    {"side", "3.5", "whole"},
    {"side", "auto", "use a number"},
    {"side", "4294967299", "from 1 to"},
    {"gain", "0", "above 0"},
    {"gain", "nan", "above 0"},
    {"gain", "1,5", "use a number"},
    {"flag", "maybe", "true or false"},
    {"shape", "oval", "round, square"},
    {"label", "12345678", "limit is 7"},
};

START_TEST(a_bad_value_is_refused_by_name)
{
    struct sample s;
    struct dn_error err;
    ck_assert_int_eq(set(&s, refusals[_i][0], refusals[_i][1], &err), DN_INVALID_FIELD);
    ck_assert_ptr_eq(strstr(err.message, refusals[_i][0]), err.message);
    ck_assert_msg(strstr(err.message, refusals[_i][2]), "%s", err.message);
}
END_TEST

DN_SUITE(param)
{
    Suite *suite = suite_create("param");
    TCase *tests = tcase_create("param");
    tcase_add_test(tests, defaults_and_typed_values_land_in_their_fields);
    tcase_add_loop_test(tests, a_bad_value_is_refused_by_name, 0,
                        sizeof refusals / sizeof *refusals);
    suite_add_tcase(suite, tests);
    return suite;
}
