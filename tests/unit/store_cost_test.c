/* What requests cost on SQLite, counted in its own steps and commits rather than in time. */
#include <sqlite3.h>
#include <stdatomic.h>

#include "suites.h"
#include "unit/store_rig.h"

enum {
    JOBS = 6000,
    STEPS_MAX = 3000 /* a walk through the jobs takes several for each */
};

static atomic_long steps, commits;

static int count(void *counter)
{
    atomic_fetch_add((atomic_long *)counter, 1);
    return 0;
}

static int watch_connection(sqlite3 *connection)
{
    sqlite3_progress_handler(connection, 1, count, &steps);
    sqlite3_commit_hook(connection, count, &commits);
    return SQLITE_OK;
}

#define assert_cheap(request)                                                                      \
    do {                                                                                           \
        steps = 0;                                                                                 \
        assert_status(request, DN_OK);                                                             \
        ck_assert_msg(steps > 0 && steps < STEPS_MAX, "%s took %ld steps", #request, (long)steps); \
    } while (0)

START_TEST(commits_are_shared_and_no_request_walks_the_queue)
{
    dn_store_stop(rig.store);
    sqlite3_auto_extension((void (*)(void))watch_connection);
    rig.store = rig_open_store(2 * JOBS);
    const struct dn_submission common = {.request = "{}", .external_id = "common"};
    const struct dn_submission rare = {.request = "{}", .external_id = "rare"};
    for (int i = 0; i < JOBS; i++)
        dn_store_submit(rig.store, &common, NULL, NULL);
    ASK(dn_store_submit, &rare);
    ck_assert_int_lt(commits, JOBS / 10);

    const struct dn_claim claim = {"home", "node", 1000, DN_KIND_JOB};
    assert_cheap(ASK(dn_store_submit, &rare));
    assert_cheap(ASK(dn_store_claim, &claim));
    assert_cheap(ASK(dn_store_adopt, &claim));
    assert_cheap(ASK(dn_store_prune, &(struct dn_retention){0}));
    ASK(dn_store_pause, true);
    assert_cheap(ASK(dn_store_claim, &claim));
    const struct dn_listing listings[] = {
        {0, NULL, -1, 5, NULL},   {1 << DN_JOB_FAILED, NULL, -1, 5, NULL},
        {0, "rare", -1, 5, NULL}, {0, "common", -1, 5, NULL},
        {0, NULL, 0, 5, NULL},    {0, NULL, INT64_MAX, 5, NULL},
        {0, "rare", 0, 5, NULL},  {0, "common", 0, 5, NULL},
    };
    for (size_t i = 0; i < sizeof listings / sizeof *listings; i++)
        assert_cheap(ASK(dn_store_list, &listings[i]));
    sqlite3_reset_auto_extension();
}
END_TEST

DN_SUITE(store_cost)
{
    Suite *suite = suite_create("store_cost");
    TCase *tests = rig_case(false);
    tcase_add_test(tests, commits_are_shared_and_no_request_walks_the_queue);
    suite_add_tcase(suite, tests);
    return suite;
}
