/* The front-end's parts that a client on loopback cannot reach: hung storage and remote peers. */
#include <semaphore.h>
#include <string.h>

#include "http/access.h"
#include "http/checker.h"
#include "http/query.h"
#include "job/json.h"
#include "suites.h"

static sem_t storage;

static enum dn_status read_hung(struct dn_intake *intake, json_t *body,
                                const struct dn_roots *roots, struct dn_error *err)
{
    (void)intake, (void)roots, (void)err;
    if (json_is_true(body))
        sem_wait(&storage);
    return DN_OK;
}

static void note(void *status, const struct dn_intake *intake, const struct dn_error *err)
{
    (void)intake;
    ck_assert_int_eq(*(int *)status, -1);
    *(int *)status = err->status;
}

static void run_until_noted(uv_loop_t *loop, const int *status)
{
    while (*status < 0)
        uv_run(loop, UV_RUN_ONCE);
}

START_TEST(hung_storage_holds_up_neither_other_checks_nor_the_exit)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    sem_init(&storage, 0, 0);
    struct dn_checker *checker = dn_checker_open(&loop, &(struct dn_roots){0}, 1000000);
    int hung[6], sound = -1;
    for (int i = 0; i < 6; i++) {
        hung[i] = -1;
        dn_checker_add(checker, read_hung, "true", 4, note, &hung[i]);
    }
    dn_checker_add(checker, read_hung, "false", 5, note, &sound);
    run_until_noted(&loop, &sound);
    ck_assert(sound == DN_OK && hung[0] == -1);
    dn_checker_close(checker);
    for (int i = 0; i < 6; i++)
        ck_assert_int_eq(hung[i], DN_SHUTTING_DOWN);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}
END_TEST

START_TEST(a_check_that_takes_too_long_is_answered_once)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    sem_init(&storage, 0, 0);
    struct dn_checker *checker = dn_checker_open(&loop, &(struct dn_roots){0}, 50);
    int late = -1;
    dn_checker_add(checker, read_hung, "true", 4, note, &late);
    run_until_noted(&loop, &late);
    ck_assert_int_eq(late, DN_STORAGE_UNAVAILABLE);
    sem_post(&storage);
    dn_checker_close(checker);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}
END_TEST

START_TEST(a_node_on_a_network_answers_to_any_name_but_not_through_loopback)
{
    static const struct dn_settings settings;
    const struct dn_access access = {.settings = &settings, .has_token = true};
    const struct dn_headers headers = {.host = "render.test:8420"};
    struct dn_error err;
    ck_assert_int_eq(dn_access_check(&access, &headers, false, true, &err), DN_OK);
    ck_assert_int_eq(dn_access_check(&access, &headers, false, false, &err), DN_UNAUTHORIZED);
    ck_assert_int_eq(dn_access_check(&access, &headers, true, true, &err), DN_ORIGIN_NOT_ALLOWED);
}
END_TEST

static const struct {
    const char *text;
    int64_t time_ms; /* -1 if it is refused */
} times[] = {
    {"2001-09-09T01:46:40Z", 1000000000000},
    {"2001-09-09t01:46:40.5z", 1000000000500},
    {"2001-09-09 03:16:40.123456789+01:30", 1000000000123},
    {"2001-09-09T02:46:40 01:00", 1000000000000},
    {"2001-09-08T20:46:40-05:00", 1000000000000},
    {"2001-02-30T00:00:00Z", -1},
    {"2001-09-09T01:46:40", -1},
    {"2001-09-09T01:46:40Zx", -1},
    {"2001-09-09", -1},
};

START_TEST(times_are_read_with_their_zone)
{
    int64_t time_ms;
    ck_assert_int_eq(dn_time_parse(times[_i].text, &time_ms) ? time_ms : -1, times[_i].time_ms);
}
END_TEST

START_TEST(a_message_that_is_not_utf8_still_makes_a_problem)
{
    struct dn_error err;
    dn_fail(&err, DN_INPUT_NOT_FOUND, "caf\xe9 \xc3\xa9 \xed\xa0\x80 \xf0\x9f");
    json_t *problem = dn_problem_to_json(&err);
    ck_assert_str_eq(dn_member_text(problem, "detail"),
                     "caf\ufffd \u00e9 \ufffd\ufffd\ufffd \ufffd\ufffd");
    json_decref(problem);
}
END_TEST

DN_SUITE(http)
{
    Suite *suite = suite_create("http");
    TCase *tests = tcase_create("http");
    tcase_add_test(tests, hung_storage_holds_up_neither_other_checks_nor_the_exit);
    tcase_add_test(tests, a_check_that_takes_too_long_is_answered_once);
    tcase_add_test(tests, a_node_on_a_network_answers_to_any_name_but_not_through_loopback);
    tcase_add_loop_test(tests, times_are_read_with_their_zone, 0, sizeof times / sizeof *times);
    tcase_add_test(tests, a_message_that_is_not_utf8_still_makes_a_problem);
    suite_add_tcase(suite, tests);
    return suite;
}
