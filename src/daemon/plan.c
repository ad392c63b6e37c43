/* Dry runs. Each gets a short-lived child, whose crash harms no job. */
#include <stdlib.h>

#include "daemon/node.h"
#include "job/json.h"

enum {
    PLANS_AT_ONCE = 4,
    PLANS_MAX = 256,
    PLAN_LIMIT_SECONDS = 20
};

struct dn_plan {
    TAILQ_ENTRY(dn_plan) link;
    struct dn_daemon *daemon;
    json_t *request;
    struct dn_child *child; /* NULL until its turn */
    int ticks;
    struct dn_reply reply;
    dn_reply_fn *done;
    void *context;
};

static void answer(struct dn_plan *plan)
{
    TAILQ_REMOVE(&plan->daemon->plans, plan, link);
    if (plan->child)
        dn_child_release(plan->child, true);
    plan->done(plan->context, &plan->reply);
    free(plan->reply.body);
    json_decref(plan->request);
    free(plan);
}

static void start_next(struct dn_daemon *daemon);

static void answer_and_go_on(struct dn_plan *plan)
{
    struct dn_daemon *daemon = plan->daemon;
    answer(plan);
    start_next(daemon);
}

static bool receive_plan(void *context, const struct dn_message *message)
{
    struct dn_plan *plan = context;
    const json_t *problem = json_object_get(message->json, "error");
    if (problem) {
        dn_problem_from_json(problem, &plan->reply.error);
    } else if (!strcmp(message->type, "result")) {
        json_t *body = json_pack("{s:O, s:O}", "plan", json_object_get(message->json, "result"),
                                 "warnings", json_object_get(message->json, "warnings"));
        plan->reply.body = json_dumps(body, DN_JSON_COMPACT);
        json_decref(body);
        if (!plan->reply.body)
            return false;
        plan->reply.size = strlen(plan->reply.body);
    } else {
        return true;
    }
    answer_and_go_on(plan);
    return true;
}

static void on_plan_ended(void *context, const char *how)
{
    struct dn_plan *plan = context;
    plan->child = NULL;
    dn_fail(&plan->reply.error, DN_WORKER_CRASHED, "the process that probed the input %s", how);
    answer_and_go_on(plan);
}

static void start_next(struct dn_daemon *daemon)
{
    struct dn_plan *plan = TAILQ_FIRST(&daemon->plans), *next;
    for (int running = 0; plan && running < PLANS_AT_ONCE; plan = next) {
        next = TAILQ_NEXT(plan, link);
        if (plan->child) {
            running++;
        } else if (dn_child_start(&plan->child, &daemon->children,
                                  &(struct dn_worker_options){.device = "none"},
                                  (struct dn_child_owner){receive_plan, on_plan_ended, plan},
                                  &plan->reply.error)) {
            answer(plan);
        } else {
            dn_child_send(plan->child, json_pack("{s:s, s:s, s:O}", "type", "start", "tag", "plan",
                                                 "request", plan->request));
            running++;
        }
    }
}

void dn_daemon_plan(struct dn_daemon *daemon, const char *request, dn_reply_fn *done, void *context)
{
    int count = 0;
    struct dn_plan *plan;
    TAILQ_FOREACH (plan, &daemon->plans, link)
        count++;
    plan = daemon->stopped || count >= PLANS_MAX ? NULL : calloc(1, sizeof *plan);
    if (!plan) {
        struct dn_reply reply = {0};
        if (daemon->stopped)
            dn_fail(&reply.error, DN_SHUTTING_DOWN, "the daemon is shutting down");
        else
            dn_fail(&reply.error, DN_QUEUE_FULL, "%d dry runs are waiting already", count);
        done(context, &reply);
        return;
    }
    plan->daemon = daemon;
    plan->request = json_loads(request, 0, NULL);
    plan->done = done;
    plan->context = context;
    TAILQ_INSERT_TAIL(&daemon->plans, plan, link);
    start_next(daemon);
}

void dn_plans_tick(struct dn_daemon *daemon)
{
    for (struct dn_plan *plan = TAILQ_FIRST(&daemon->plans), *next; plan; plan = next) {
        next = TAILQ_NEXT(plan, link);
        if (plan->child && ++plan->ticks > PLAN_LIMIT_SECONDS * DN_TICKS_PER_SECOND) {
            dn_fail(&plan->reply.error, DN_STALLED, "probing the input took more than %d seconds",
                    PLAN_LIMIT_SECONDS);
            answer(plan);
        }
    }
    start_next(daemon);
}

void dn_plans_stop(struct dn_daemon *daemon)
{
    for (struct dn_plan *plan = TAILQ_FIRST(&daemon->plans), *next; plan; plan = next) {
        next = TAILQ_NEXT(plan, link);
        dn_fail(&plan->reply.error, DN_SHUTTING_DOWN, "the daemon is shutting down");
        answer(plan);
    }
}
