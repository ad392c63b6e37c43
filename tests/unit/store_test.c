/* The queue's promises. Every test runs on SQLite and on PostgreSQL, unless it says otherwise. */
#include <stdio.h>
#include <stdlib.h>

#include "store/db.h"
#include "suites.h"
#include "unit/store_rig.h"

enum {
    HOUR_MS = 3600 * 1000
};

static const struct dn_claim node_a = {"home-a", "a", HOUR_MS, DN_KIND_JOB};
static const struct dn_claim node_b = {"home-b", "b", HOUR_MS, DN_KIND_JOB};
static const struct dn_submission plain = {.request = "{\"input\":\"a\"}", .priority = 50};

static const char *submit(struct dn_submission submission)
{
    submission.request = submission.request ? submission.request : plain.request;
    const struct answer *answer = ASK(dn_store_submit, &submission);
    assert_status(answer, DN_OK);
    return answer->reply.id;
}

static struct dn_update lease_of(const struct answer *taken)
{
    assert_status(taken, DN_OK);
    return (struct dn_update){.id = dn_member_text(taken->json, "id"),
                              .token = dn_member_int(taken->json, "token"),
                              .lease_ms = HOUR_MS};
}

/* Its id is empty if there was no job. */
static struct dn_update claim(void)
{
    return lease_of(ASK(dn_store_claim, &node_a));
}

static void settle(struct dn_update lease, enum dn_job_state state)
{
    lease.state = state;
    assert_status(ASK(dn_store_settle, &lease), DN_OK);
}

static void report(const struct dn_claim *node, const char *urls, bool first)
{
    const struct dn_node_report r = {node->home,     node->name,     "[]", urls,
                                     node->lease_ms, DN_NODE_ACTIVE, first};
    assert_status(ASK(dn_store_report, &r), DN_OK);
}

START_TEST(a_job_reads_back_as_it_was_acknowledged)
{
    const struct dn_submission s = {.request = "{\"input\":\"a'\\\"é$1{lock}\"}", .priority = 7};
    const struct answer *created = ASK(dn_store_submit, &s);
    assert_text(created, "state", "queued");
    assert_text(created, "input", "a'\"é$1{lock}");
    ck_assert_int_eq(dn_member_int(created->json, "priority"), 7);
    dn_store_stop(rig.store);
    assert_status(ASK(dn_store_get, created->reply.id), DN_SHUTTING_DOWN);
    rig.store = rig_open_store(10);
    ck_assert_str_eq(ASK(dn_store_get, created->reply.id)->reply.body, created->reply.body);
    assert_status(ASK(dn_store_get, "00000000-0000-7000-8000-000000000000"), DN_JOB_NOT_FOUND);
    assert_status(ASK(dn_store_cancel, "\xff'"), DN_JOB_NOT_FOUND);
}
END_TEST

START_TEST(a_key_names_one_job)
{
    struct dn_submission s = {
        .request = "{\"m\":{\"a\":1,\"b\":2}}", .idempotency_key = "k", .output_key = "/o"};
    const char *id = submit(s);
    assert_status(ASK(dn_store_set_priority, id, 99), DN_OK);
    s.request = "{\"m\":{\"b\":2,\"a\":1}}";
    s.refusal = &(struct dn_error){.status = DN_OUTPUT_EXISTS};
    const struct answer *again = ASK(dn_store_submit, &s);
    ck_assert(again->reply.replayed);
    assert_text(again, "id", id);
    s.priority = 99;
    assert_status(ASK(dn_store_submit, &s), DN_IDEMPOTENCY_MISMATCH);
    s = (struct dn_submission){.request = "{\"m\":1}", .idempotency_key = "k"};
    assert_status(ASK(dn_store_submit, &s), DN_IDEMPOTENCY_MISMATCH);
    s.idempotency_key = "other";
    s.refusal = &(struct dn_error){.status = DN_OUTPUT_EXISTS};
    assert_status(ASK(dn_store_submit, &s), DN_OUTPUT_EXISTS);
}
END_TEST

START_TEST(an_output_has_one_unfinished_job)
{
    char long_key[4000] = "";
    for (size_t i = 0; i < sizeof long_key - 1; i++)
        long_key[i] = (char)(1 + i * i / 7 % 255);
    struct dn_submission s = plain;
    s.output_key = _i ? long_key : "/out/\xff.mov";
    const char *first = submit(s);
    const struct answer *refused = ASK(dn_store_submit, &s);
    assert_status(refused, DN_OUTPUT_IN_USE);
    ck_assert_ptr_nonnull(strstr(refused->reply.error.message, first));
    assert_status(ASK(dn_store_retry, first), DN_WRONG_STATE);
    assert_text(ASK(dn_store_cancel, first), "state", "canceled");
    assert_text(ASK(dn_store_retry, first), "retry_of", first);
    assert_status(ASK(dn_store_retry, first), DN_OUTPUT_IN_USE);
    assert_status(ASK(dn_store_submit, &s), DN_OUTPUT_IN_USE);
}
END_TEST

START_TEST(a_full_queue_refuses_until_a_job_ends)
{
    rig.store = rig_open_store(2);
    struct dn_submission keyed = plain;
    keyed.idempotency_key = "k";
    submit(keyed);
    submit(plain);
    const struct dn_update lease = claim();
    assert_status(ASK(dn_store_submit, &plain), DN_QUEUE_FULL);
    ck_assert(ASK(dn_store_submit, &keyed)->reply.replayed);
    settle(lease, DN_JOB_SUCCEEDED);
    submit(plain);
}
END_TEST

START_TEST(claims_go_by_priority_then_age_and_heed_pauses)
{
    const char *low = submit((struct dn_submission){.priority = 1});
    const char *older = submit(plain), *newer = submit(plain), *raised = submit(plain);
    const char *preview = submit((struct dn_submission){.kind = DN_KIND_PREVIEW});
    ASK(dn_store_set_priority, raised, 51);
    ASK(dn_store_pause, true);
    ck_assert_str_eq(claim().id, "");
    const struct dn_claim for_preview = {"home-a", "a", HOUR_MS, DN_KIND_PREVIEW};
    assert_text(ASK(dn_store_claim, &for_preview), "id", preview);
    ASK(dn_store_pause, false);

    report(&node_a, NULL, false);
    assert_text(ASK(dn_store_drain_node, "a", true), "state", "draining");
    assert_status(ASK(dn_store_drain_node, "\xff", true), DN_NODE_NOT_FOUND);
    ck_assert_str_eq(claim().id, "");
    assert_text(ASK(dn_store_claim, &node_b), "id", raised);
    assert_text(ASK(dn_store_drain_node, "a", false), "state", "active");

    struct dn_update delayed = claim();
    ck_assert_str_eq(delayed.id, older);
    delayed.delay_ms = HOUR_MS;
    settle(delayed, DN_JOB_QUEUED);
    ck_assert_str_eq(claim().id, newer);
    ck_assert_str_eq(claim().id, low);
    ck_assert_str_eq(claim().id, "");
}
END_TEST

START_TEST(a_late_holder_is_fenced)
{
    const char *id = submit(plain);
    struct dn_update late = claim();
    ck_assert_ptr_null(ASK(dn_store_adopt, &node_b)->json);
    late.lease_ms = -1;
    assert_status(ASK(dn_store_renew, &late), DN_OK);
    const struct dn_update adopted = lease_of(ASK(dn_store_adopt, &node_b));
    ck_assert_int_gt(adopted.token, late.token);
    late.state = DN_JOB_SUCCEEDED;
    late.result = "{}";
    late.log = "late\n";
    late.file_name = late.file_data = "x";
    for (int round = 0; round < 2; round++) {
        assert_status(ASK(dn_store_renew, &late), DN_WRONG_STATE);
        assert_status(ASK(dn_store_put_file, &late), DN_WRONG_STATE);
        assert_status(ASK(dn_store_record, &late), DN_WRONG_STATE);
        assert_status(ASK(dn_store_settle, &late), DN_WRONG_STATE);
        if (!round) {
            settle(adopted, DN_JOB_QUEUED);
            const struct answer *next = ASK(dn_store_claim, &node_a);
            ck_assert_int_eq(dn_member_int(next->json, "attempt"), 2);
            ck_assert_int_eq(dn_member_int(next->json, "failures"), 0);
        }
    }
    assert_text(ASK(dn_store_get, id), "state", "running");
    ck_assert_str_eq(ASK(dn_store_log, id)->reply.body, "");
}
END_TEST

START_TEST(a_restarted_node_finds_its_recorded_publication)
{
    const char *id = submit(plain);
    submit(plain);
    struct dn_update lease = claim();
    ASK(dn_store_claim, &node_b);
    lease.result = "{\"frames\":3}";
    assert_status(ASK(dn_store_record, &lease), DN_OK);
    ck_assert_ptr_eq(json_object_get(ASK(dn_store_get, id)->json, "result"), json_null());
    report(&node_a, NULL, true);
    const struct answer *adopted = ASK(dn_store_adopt, &node_a);
    assert_text(adopted, "id", id);
    ck_assert_int_eq(dn_member_int(json_object_get(adopted->json, "result"), "frames"), 3);
    ck_assert_ptr_null(ASK(dn_store_adopt, &node_a)->json);
    settle(lease_of(adopted), DN_JOB_SUCCEEDED);
    const json_t *job = ASK(dn_store_get, id)->json;
    ck_assert_int_eq(dn_member_int(json_object_get(job, "result"), "frames"), 3);
}
END_TEST

START_TEST(a_cancel_wins_until_the_publication_is_recorded)
{
    const char *early = submit(plain), *late = submit(plain);
    struct dn_update first = claim(), second = claim();
    first.result = second.result = "{}";
    assert_text(ASK(dn_store_cancel, early), "state", "running");
    assert_status(ASK(dn_store_renew, &first), DN_CANCELED);
    assert_status(ASK(dn_store_record, &first), DN_CANCELED);
    settle(first, DN_JOB_QUEUED);
    assert_text(ASK(dn_store_cancel, early), "state", "canceled");

    assert_status(ASK(dn_store_record, &second), DN_OK);
    ASK(dn_store_cancel, late);
    assert_status(ASK(dn_store_record, &second), DN_OK);
    settle(second, DN_JOB_SUCCEEDED);
    assert_status(ASK(dn_store_cancel, late), DN_WRONG_STATE);
    assert_status(ASK(dn_store_set_priority, late, 1), DN_WRONG_STATE);
}
END_TEST

START_TEST(logs_and_files_go_with_their_job)
{
    const char *id = submit(plain);
    struct dn_update lease = claim();
    assert_status(ASK(dn_store_file, id, "a.png"), DN_WRONG_STATE);
    lease.file_name = "a.png";
    lease.file_data = "\0\\\xff";
    lease.file_size = 3;
    ASK(dn_store_put_file, &lease);
    lease.log = "one\n";
    ASK(dn_store_renew, &lease);
    assert_status(ASK(dn_store_delete, id), DN_WRONG_STATE);
    lease.log = "two\n";
    settle(lease, DN_JOB_FAILED);
    ck_assert_str_eq(ASK(dn_store_log, id)->reply.body, "one\ntwo\n");
    const struct answer *file = ASK(dn_store_file, id, "a.png");
    ck_assert_uint_eq(file->reply.size, 3);
    ck_assert_mem_eq(file->reply.body, "\0\\\xff", 3);
    assert_status(ASK(dn_store_delete, id), DN_OK);

    dn_store_stop(rig.store);
    struct dn_db db = {.driver = dn_db_driver(rig.address), .address = rig.address};
    db.driver->connect(&db);
    ck_assert_int_eq(
        dn_db_scalar(&db, "SELECT 1 + (SELECT COUNT(*) FROM logs) + (SELECT COUNT(*) FROM files)",
                     DN_NO_ARGS),
        1);
    dn_db_disconnect(&db);
}
END_TEST

START_TEST(retention_keeps_failures_longer_and_spares_unfinished_jobs)
{
    const char *failed = submit(plain), *succeeded = submit(plain), *running = submit(plain);
    settle(claim(), DN_JOB_FAILED);
    settle(claim(), DN_JOB_SUCCEEDED);
    claim();
    const char *preview = submit((struct dn_submission){.kind = DN_KIND_PREVIEW});
    const struct dn_claim for_preview = {"home-a", "a", HOUR_MS, DN_KIND_PREVIEW};
    settle(lease_of(ASK(dn_store_claim, &for_preview)), DN_JOB_SUCCEEDED);
    struct dn_retention retention = {-HOUR_MS, HOUR_MS, HOUR_MS};
    assert_status(ASK(dn_store_prune, &retention), DN_OK);
    assert_status(ASK(dn_store_get, succeeded), DN_JOB_NOT_FOUND);
    assert_status(ASK(dn_store_get, failed), DN_OK);
    assert_status(ASK(dn_store_get, preview), DN_OK);
    retention.keep_failed_ms = retention.keep_previews_ms = -HOUR_MS;
    ASK(dn_store_prune, &retention);
    assert_status(ASK(dn_store_get, preview), DN_JOB_NOT_FOUND);
    assert_status(ASK(dn_store_get, failed), DN_JOB_NOT_FOUND);
    assert_status(ASK(dn_store_get, running), DN_OK);
}
END_TEST

START_TEST(a_final_state_reaches_the_outbox_of_any_node)
{
    report(&node_b, "http://x/\nhttp://y/\n", true);
    const char *id = submit(plain);
    settle(claim(), DN_JOB_QUEUED);
    ck_assert_str_eq(ASK(dn_store_webhooks_take, "http://x/", 9, HOUR_MS)->reply.body, "[]");
    settle(claim(), DN_JOB_SUCCEEDED);
    const char *job = ASK(dn_store_get, id)->reply.body;
    ASK(dn_store_delete, id);
    const json_t *due =
        json_array_get(ASK(dn_store_webhooks_take, "http://x/", 9, HOUR_MS)->json, 0);
    ck_assert_str_eq(dn_member_text(due, "job"), job);
    ck_assert_str_eq(ASK(dn_store_webhooks_take, "http://x/", 9, HOUR_MS)->reply.body, "[]");
    ASK(dn_store_webhook_settle, "http://x/", id, 0);
    due = json_array_get(ASK(dn_store_webhooks_take, "http://x/", 9, 0)->json, 0);
    ck_assert_int_eq(dn_member_int(due, "attempt"), 2);
    ASK(dn_store_webhook_settle, "http://x/", id, -1);
    ck_assert_int_eq(dn_member_int(ASK(dn_store_summary)->json, "webhooks_pending"), 1);
}
END_TEST

enum {
    MODEL_JOBS = 60
};

struct model {
    int count;
    struct model_job {
        const char *id;
        int state; /* -1 once deleted */
        int priority;
        bool tagged, cancel;
        struct dn_update lease;
    } jobs[MODEL_JOBS];
};

static void model_claim(struct model *model)
{
    struct model_job *best = NULL;
    for (struct model_job *job = model->jobs; job < model->jobs + model->count; job++) {
        if (job->state == DN_JOB_QUEUED && (!best || job->priority > best->priority))
            best = job;
    }
    const struct dn_update lease = claim();
    ck_assert_str_eq(lease.id, best ? best->id : "");
    if (best) {
        best->lease = lease;
        best->state = DN_JOB_RUNNING;
    }
}

static void model_step(struct model *model, unsigned *seed)
{
    const int action = model->count ? rand_r(seed) % 8 : 0, value = rand_r(seed) % 3;
    struct model_job *job = &model->jobs[model->count ? rand_r(seed) % model->count : 0];
    const bool finished = job->state > DN_JOB_RUNNING, gone = job->state < 0;
    if (action < 2 && model->count < MODEL_JOBS) {
        const struct dn_submission s = {.priority = value, .external_id = action ? "tag" : NULL};
        model->jobs[model->count++] =
            (struct model_job){.id = submit(s), .priority = value, .tagged = action};
    } else if (action < 3) {
        model_claim(model);
    } else if (action < 6 && job->lease.id) {
        job->lease.state = value ? value + DN_JOB_RUNNING : DN_JOB_QUEUED;
        assert_status(ASK(dn_store_settle, &job->lease),
                      job->state == DN_JOB_RUNNING ? DN_OK : DN_WRONG_STATE);
        if (job->state == DN_JOB_RUNNING)
            job->state = job->cancel && value != 1 ? DN_JOB_CANCELED : (int)job->lease.state;
    } else if (action == 6 && !finished && !gone) {
        assert_status(ASK(dn_store_cancel, job->id), DN_OK);
        job->cancel = true;
        job->state = job->state == DN_JOB_QUEUED ? DN_JOB_CANCELED : job->state;
    } else if (action == 7) {
        assert_status(ASK(dn_store_delete, job->id), gone       ? DN_JOB_NOT_FOUND
                                                     : finished ? DN_OK
                                                                : DN_WRONG_STATE);
        job->state = finished ? -1 : job->state;
    }
}

/* Every page of a listing, as an object from id to state, checked to be in order. */
static json_t *list_all(struct dn_listing listing)
{
    json_t *found = json_object();
    char last[128] = "", key[128];
    do {
        const struct answer *page = ASK(dn_store_list, &listing);
        assert_status(page, DN_OK);
        size_t index;
        json_t *job;
        json_array_foreach (json_object_get(page->json, "jobs"), index, job) {
            const bool by_update = listing.updated_after_ms >= 0;
            snprintf(key, sizeof key, "%s%s", by_update ? dn_member_text(job, "updated_at") : "",
                     dn_member_text(job, "id"));
            ck_assert(!*last || (by_update ? strcmp(last, key) : strcmp(key, last)) < 0);
            memcpy(last, key, sizeof last);
            json_object_set(found, dn_member_text(job, "id"), json_object_get(job, "state"));
        }
        listing.page_token = json_string_value(json_object_get(page->json, "next_page_token"));
        ck_assert(!listing.page_token || index == (size_t)listing.page_size);
    } while (listing.page_token);
    return found;
}

START_TEST(random_operations_and_every_listing_match_a_model)
{
    struct model model = {0};
    unsigned seed = 1 + (unsigned)_i;
    for (int step = 0; step < 400; step++)
        model_step(&model, &seed);
    for (unsigned filter = 0; filter < 128; filter += 3) {
        const struct dn_listing listing = {filter & 31, filter & 32 ? "tag" : NULL,
                                           filter & 64 ? 0 : -1, 1 + (int)filter % 7, NULL};
        json_t *expected = json_object(), *found = list_all(listing);
        for (const struct model_job *job = model.jobs; job < model.jobs + model.count; job++) {
            if (job->state >= 0 && (!listing.states || listing.states >> job->state & 1) &&
                (job->tagged || !listing.external_id))
                json_object_set_new(expected, job->id, json_string(dn_job_states[job->state]));
        }
        ck_assert_msg(json_equal(expected, found), "seed %d, filter %u", 1 + _i, filter);
        json_decref(expected);
        json_decref(found);
    }
    const struct dn_listing bad = {.updated_after_ms = -1, .page_size = 1, .page_token = "x"};
    assert_status(ASK(dn_store_list, &bad), DN_INVALID_FIELD);
}
END_TEST

START_TEST(a_request_that_breaks_its_batch_fails_alone)
{
    struct answer *answers[41];
    for (int i = 0; i < 41; i++)
        answers[i] =
            SEND(dn_store_submit, rig.store, i == 20 ? &(struct dn_submission){0} : &plain);
    for (int i = 0; i < 41; i++)
        assert_status(rig_await(answers[i]), i == 20 ? DN_STORE_UNAVAILABLE : DN_OK);
    const json_t *counts = json_object_get(ASK(dn_store_summary)->json, "jobs");
    ck_assert_int_eq(dn_member_int(counts, "queued"), 40);
}
END_TEST

static enum dn_status migrate(const char *second, const char *third)
{
    struct dn_db db = {.driver = dn_db_driver(rig.address), .address = rig.address};
    db.driver->connect(&db);
    dn_db_migrate(&db, (const char *const[]){dn_schema_steps[0], second, third, NULL});
    dn_db_disconnect(&db);
    return db.error.status;
}

START_TEST(migration_is_all_or_nothing_and_a_newer_schema_is_refused)
{
    const char *step = "ALTER TABLE jobs ADD COLUMN extra BIGINT";
    submit(plain);
    dn_store_stop(rig.store);
    ck_assert_int_eq(migrate(step, "NONSENSE"), DN_STORE_UNAVAILABLE);
    ck_assert_int_eq(migrate(NULL, NULL), DN_OK);
    ck_assert_int_eq(migrate(step, NULL), DN_OK);
    ck_assert_int_eq(migrate(step, NULL), DN_OK);
    struct dn_store *store;
    struct dn_error err;
    ck_assert(dn_store_open(&store, &rig.loop, &(struct dn_store_config){rig.address, 1}, &err));
    ck_assert_ptr_nonnull(strstr(err.message, "upgrade denoised"));
}
END_TEST

/* PostgreSQL only. */
START_TEST(racing_nodes_never_share_a_job_or_a_key)
{
    enum {
        NODES = 6,
        JOBS = 50
    };
    struct dn_store *nodes[NODES];
    struct answer *answers[NODES * JOBS];
    for (int i = 0; i < NODES; i++)
        nodes[i] = rig_open_store(1000);
    for (int i = 0; i < NODES * JOBS; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d", i / NODES);
        const struct dn_submission s = {.request = "{}", .idempotency_key = key, .output_key = key};
        answers[i] = SEND(dn_store_submit, nodes[i % NODES], &s);
    }
    for (int i = 0; i < NODES * JOBS; i++)
        assert_text(rig_await(answers[i]), "id", answers[i - i % NODES]->reply.id);
    for (int i = 0; i < NODES * JOBS; i++)
        answers[i] = SEND(dn_store_claim, nodes[i % NODES], &node_a);
    int claimed = 0;
    for (int i = 0; i < NODES * JOBS; i++) {
        assert_status(rig_await(answers[i]), DN_OK);
        claimed += answers[i]->json != NULL;
        ck_assert_int_le(dn_member_int(answers[i]->json, "token"), 1);
    }
    ck_assert_int_eq(claimed, JOBS);
}
END_TEST

DN_SUITE(store)
{
    Suite *suite = suite_create("store");
    for (int postgres = 0; postgres < 2; postgres++) {
        TCase *tests = rig_case(postgres);
        tcase_add_test(tests, a_job_reads_back_as_it_was_acknowledged);
        tcase_add_test(tests, a_key_names_one_job);
        tcase_add_loop_test(tests, an_output_has_one_unfinished_job, 0, 2);
        tcase_add_test(tests, a_full_queue_refuses_until_a_job_ends);
        tcase_add_test(tests, claims_go_by_priority_then_age_and_heed_pauses);
        tcase_add_test(tests, a_late_holder_is_fenced);
        tcase_add_test(tests, a_restarted_node_finds_its_recorded_publication);
        tcase_add_test(tests, a_cancel_wins_until_the_publication_is_recorded);
        tcase_add_test(tests, logs_and_files_go_with_their_job);
        tcase_add_test(tests, retention_keeps_failures_longer_and_spares_unfinished_jobs);
        tcase_add_test(tests, a_final_state_reaches_the_outbox_of_any_node);
        tcase_add_loop_test(tests, random_operations_and_every_listing_match_a_model, 0, 2);
        tcase_add_test(tests, a_request_that_breaks_its_batch_fails_alone);
        tcase_add_test(tests, migration_is_all_or_nothing_and_a_newer_schema_is_refused);
        if (postgres)
            tcase_add_test(tests, racing_nodes_never_share_a_job_or_a_key);
        suite_add_tcase(suite, tests);
    }
    return suite;
}
