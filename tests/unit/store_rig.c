/* Temporary queues: a SQLite file, or a schema of its own on one PostgreSQL server. */
#include "unit/store_rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/db.h"

enum {
    MAX_STORES = 16,
    MAX_ANSWERS = 20000
};

struct store_rig rig;

static char folder[128];
static struct dn_store *stores[MAX_STORES];
static struct answer *answers[MAX_ANSWERS];
static int store_count, answer_count;

/* Runs a command whose last word is folder, which the command may replace by printing another. */
static void run(const char *words, bool prints_folder)
{
    char command[256];
    snprintf(command, sizeof command, "%s %s", words, folder);
    FILE *output = popen(command, "r"); // NOLINT(cert-env33-c)
    ck_assert_ptr_nonnull(output);
    if (prints_folder && fgets(folder, sizeof folder, output))
        folder[strcspn(folder, "\n")] = '\0';
    ck_assert_msg(!pclose(output), "%s failed", command);
}

static void create_server(void)
{
    run("tests/postgres create", true);
}

static void remove_server(void)
{
    run("tests/postgres remove", false);
}

static void create_folder(void)
{
    *folder = '\0';
    run("mktemp -d", true);
}

static void remove_folder(void)
{
    run("rm -r", false);
}

struct dn_store *rig_open_store(int max_queued)
{
    struct dn_error err;
    const struct dn_store_config config = {rig.address, max_queued};
    ck_assert_msg(!dn_store_open(&stores[store_count], &rig.loop, &config, &err), "%s",
                  err.message);
    return stores[store_count++];
}

static void open_rig(void)
{
    store_count = answer_count = 0;
    uv_loop_init(&rig.loop);
    rig.store = rig_open_store(100000);
}

static void open_sqlite(void)
{
    snprintf(rig.address, sizeof rig.address, "%s/%llu.db", folder,
             (unsigned long long)uv_hrtime());
    open_rig();
}

static void open_postgres(void)
{
    const unsigned long long name = uv_hrtime();
    snprintf(rig.address, sizeof rig.address,
             "postgresql://denoised@/postgres?host=%s&options=-csearch_path%%3Dtest%llu", folder,
             name);
    char sql[64];
    snprintf(sql, sizeof sql, "CREATE SCHEMA test%llu", name);
    struct dn_db db = {.driver = &dn_driver_postgres, .address = rig.address};
    db.driver->connect(&db);
    dn_db_script(&db, sql);
    dn_db_disconnect(&db);
    ck_assert_msg(!db.error.status, "%s", db.error.message);
    open_rig();
}

static void close_rig(void)
{
    while (store_count)
        dn_store_close(stores[--store_count]);
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&rig.loop), 0);
    for (int i = 0; i < answer_count; i++) {
        free(answers[i]->reply.body);
        json_decref(answers[i]->json);
        free(answers[i]);
    }
}

TCase *rig_case(bool postgres)
{
    TCase *tests = tcase_create(postgres ? "postgres" : "sqlite");
    tcase_add_unchecked_fixture(tests, postgres ? create_server : create_folder,
                                postgres ? remove_server : remove_folder);
    tcase_add_checked_fixture(tests, postgres ? open_postgres : open_sqlite, close_rig);
    return tests;
}

struct answer *rig_new_answer(void)
{
    ck_assert_int_lt(answer_count, MAX_ANSWERS);
    return answers[answer_count++] = calloc(1, sizeof(struct answer));
}

void rig_receive(void *context, struct dn_reply *reply)
{
    struct answer *answer = context;
    ck_assert(!answer->arrived);
    *answer = (struct answer){true, *reply, NULL};
    if (reply->body)
        answer->json = json_loadb(reply->body, reply->size, JSON_REJECT_DUPLICATES, NULL);
    reply->body = NULL;
}

struct answer *rig_await(struct answer *answer)
{
    while (!answer->arrived)
        uv_run(&rig.loop, UV_RUN_ONCE);
    return answer;
}
