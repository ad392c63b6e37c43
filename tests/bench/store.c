/* Times the store without HTTP or media.
 *   store-bench farm ADDRESS     64 nodes claim and finish jobs as fast as they can
 *   store-bench million ADDRESS  claims and listings with a million jobs stored
 * ADDRESS is a PostgreSQL URL or a SQLite file, and its queue must be empty. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/lease.h"
#include "worker/wire.h"

enum {
    NODES = 64,
    FARM_JOBS = 20000,
    STORED_JOBS = 1000000,
    WAVE = 5000,
    SAMPLES = 201
};

struct bench {
    uv_loop_t loop;
    int pending;
    int64_t claims, finished;
    json_t *claimed; /* a member for each id, or NULL when that is not tracked */
};

struct node {
    struct bench *bench;
    struct dn_store *store;
    bool repeats;
};

static const char request[] =
    "{\"input\":\"/media/in/A001_C001.mov\",\"output\":\"/media/out/A001_C001.mov\","
    "\"overwrite\":false,\"sequence\":false,\"start\":0,\"duration\":null,\"on_damage\":\"fail\","
    "\"on_format_change\":\"fail\",\"denoise\":{\"algorithm\":\"collab\",\"preset\":\"balanced\","
    "\"strength\":1,\"chroma_strength\":null,\"sigma\":\"auto\",\"keep_grain\":0,\"scan\":\"auto\"}"
    ","
    "\"encode\":{\"codec\":\"source\"},\"metadata\":{\"project\":\"night-shoot\"}}";

static void require(bool condition, const char *message)
{
    if (!condition) {
        fprintf(stderr, "store-bench: %s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void on_done(void *context, struct dn_reply *reply)
{
    require(!reply->error.status, reply->error.message);
    ((struct bench *)context)->pending--;
}

static void await_all(struct bench *bench)
{
    while (bench->pending)
        uv_run(&bench->loop, UV_RUN_ONCE);
}

static struct node open_node(struct bench *bench, const char *address)
{
    struct node node = {bench, NULL, false};
    struct dn_error err = {0};
    const struct dn_store_config config = {address, 2 * STORED_JOBS};
    require(!dn_store_open(&node.store, &bench->loop, &config, &err), err.message);
    return node;
}

static void submit_many(const struct node *node, int first, int count)
{
    for (int i = first; i < first + count; i++) {
        char output[32], external_id[32];
        snprintf(output, sizeof output, "/media/out/%d.mov", i);
        snprintf(external_id, sizeof external_id, "asset-%d", i % 1000);
        const struct dn_submission s = {.request = request,
                                        .priority = i % 3,
                                        .output_key = output,
                                        .external_id = external_id};
        node->bench->pending++;
        dn_store_submit(node->store, &s, on_done, node->bench);
    }
    await_all(node->bench);
}

static void start_cycle(struct node *node);

static void on_settled(void *context, struct dn_reply *reply)
{
    struct node *node = context;
    on_done(node->bench, reply);
    node->bench->finished++;
    if (node->repeats)
        start_cycle(node);
}

/* The three writes of a real job: claim, record, settle. */
static void on_claimed(void *context, struct dn_reply *reply)
{
    struct node *node = context;
    struct bench *bench = node->bench;
    on_done(bench, reply);
    if (!reply->body)
        return;
    json_t *job = json_loads(reply->body, 0, NULL);
    const struct dn_update update = {.id = dn_member_text(job, "id"),
                                     .token = dn_member_int(job, "token"),
                                     .result = "{\"frames\":25}",
                                     .state =
                                         ++bench->claims % 50 ? DN_JOB_SUCCEEDED : DN_JOB_FAILED};
    require(!json_object_get(bench->claimed, update.id), "a job was claimed twice");
    json_object_set_new(bench->claimed, update.id, json_true());
    bench->pending += 2;
    dn_store_record(node->store, &update, on_done, bench);
    dn_store_settle(node->store, &update, on_settled, node);
    json_decref(job);
}

static const struct dn_claim claim = {"home", "node", 30000, DN_KIND_JOB};

static void start_cycle(struct node *node)
{
    node->bench->pending++;
    dn_store_claim(node->store, &claim, on_claimed, node);
}

static void farm(struct bench *bench, const char *address)
{
    static struct node nodes[NODES];
    for (int i = 0; i < NODES; i++)
        nodes[i] = open_node(bench, address);
    for (int i = 0; i < FARM_JOBS; i += WAVE)
        submit_many(&nodes[0], i, WAVE);
    bench->claimed = json_object();
    const double start = dn_clock_seconds();
    for (int i = 0; i < NODES; i++) {
        nodes[i].repeats = true;
        start_cycle(&nodes[i]);
    }
    await_all(bench);
    require(bench->finished == FARM_JOBS, "some jobs were not finished");
    printf("%d nodes: %.0f cycles a second; each of %d jobs was claimed once\n", NODES,
           FARM_JOBS / (dn_clock_seconds() - start), FARM_JOBS);
    for (int i = 0; i < NODES; i++)
        dn_store_close(nodes[i].store);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A listing of NULL times claims. */
static void time_request(const struct node *node, const char *name,
                         const struct dn_listing *listing)
{
    double ms[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        const double start = dn_clock_seconds();
        node->bench->pending++;
        if (listing)
            dn_store_list(node->store, listing, on_done, node->bench);
        else
            dn_store_claim(node->store, &claim, on_done, node->bench);
        await_all(node->bench);
        ms[i] = (dn_clock_seconds() - start) * 1000;
    }
    qsort(ms, SAMPLES, sizeof *ms, by_value);
    printf("%-28s median %.2f ms, p99 %.2f ms\n", name, ms[SAMPLES / 2], ms[SAMPLES * 99 / 100]);
}

/* Nine jobs in ten are finished, which leaves 100,000 in the queue. */
static void million(struct bench *bench, const char *address)
{
    struct node node = open_node(bench, address);
    int64_t halfway_ms = 0;
    for (int i = 0; i < STORED_JOBS; i += WAVE) {
        submit_many(&node, i, WAVE);
        for (int j = 0; j < WAVE * 9 / 10; j++)
            start_cycle(&node);
        await_all(bench);
        halfway_ms = i == STORED_JOBS / 2 ? dn_time_now_ms() : halfway_ms;
    }
    const unsigned failed = 1U << DN_JOB_FAILED;
    time_request(&node, "claim", NULL);
    time_request(&node, "no filter", &(struct dn_listing){0, NULL, -1, 100, NULL});
    time_request(&node, "state", &(struct dn_listing){failed, NULL, -1, 100, NULL});
    time_request(&node, "external_id", &(struct dn_listing){0, "asset-7", -1, 100, NULL});
    time_request(&node, "updated_after", &(struct dn_listing){0, NULL, halfway_ms, 100, NULL});
    time_request(&node, "all three",
                 &(struct dn_listing){1U << DN_JOB_SUCCEEDED, "asset-7", halfway_ms, 100, NULL});
    dn_store_close(node.store);
}

int main(int argc, char **argv)
{
    require(argc == 3 && (!strcmp(argv[1], "farm") || !strcmp(argv[1], "million")),
            "usage: store-bench farm|million ADDRESS");
    struct bench bench = {0};
    uv_loop_init(&bench.loop);
    (strcmp(argv[1], "farm") ? million : farm)(&bench, argv[2]);
    uv_run(&bench.loop, UV_RUN_DEFAULT);
    json_decref(bench.claimed);
    return uv_loop_close(&bench.loop);
}
