/* One thread serves fast storage. More are woken or started only while checks wait too long.
 * libuv's pool would not do: four hung calls fill it, and the process then cannot exit. */
#include "http/checker.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "job/json.h"

enum {
    MAX_THREADS = 32,
    TICK_MS = 20,
    BACKLOG_MS = 2000, /* new checks are refused while one has waited this long for a thread */
    CLOSE_MS = 500
};

struct check {
    TAILQ_ENTRY(check) link;
    uint64_t added_ms;
    dn_intake_fn *read;
    dn_checked_fn *done; /* NULL once it has been answered as late; its thread then frees it */
    void *context;
    struct dn_error error;
    struct dn_intake intake;
    size_t size;
    char body[];
};

TAILQ_HEAD(checks, check);

struct dn_checker {
    struct dn_roots roots; /* a copy, since a thread may outlast the settings */
    uint64_t timeout_ms;
    uv_timer_t tick;
    uv_async_t wake;
    uv_mutex_t lock; /* over all below */
    uv_cond_t work, gone;
    struct checks waiting, running, finished; /* each oldest first */
    int threads, idle;
    int owners; /* the two handles, and the threads that dn_checker_close did not wait for */
    bool closing;
};

static void free_check(struct check *check)
{
    free(check->intake.request);
    free(check);
}

static void run_first(struct dn_checker *c)
{
    struct check *check = TAILQ_FIRST(&c->waiting);
    TAILQ_REMOVE(&c->waiting, check, link);
    TAILQ_INSERT_TAIL(&c->running, check, link);
    uv_mutex_unlock(&c->lock);
    json_t *body = dn_json_parse(check->body, check->size, &check->error);
    if (body)
        check->error.status = check->read(&check->intake, body, &c->roots, &check->error);
    json_decref(body);
    uv_mutex_lock(&c->lock);
    if (!check->done) {
        free_check(check);
        return;
    }
    TAILQ_REMOVE(&c->running, check, link);
    TAILQ_INSERT_TAIL(&c->finished, check, link);
    uv_async_send(&c->wake);
}

static void *serve_checks(void *context)
{
    struct dn_checker *c = context;
    uv_mutex_lock(&c->lock);
    while (!c->closing) {
        if (!TAILQ_EMPTY(&c->waiting)) {
            run_first(c);
            continue;
        }
        c->idle++;
        uv_cond_wait(&c->work, &c->lock);
        c->idle--;
    }
    c->threads--;
    uv_cond_signal(&c->gone);
    uv_mutex_unlock(&c->lock);
    return NULL;
}

/* Under the lock. */
static void rouse_one(struct dn_checker *c)
{
    pthread_t thread;
    if (c->idle) {
        uv_cond_signal(&c->work);
    } else if (c->threads < MAX_THREADS && !pthread_create(&thread, NULL, serve_checks, c)) {
        pthread_detach(thread);
        c->threads++;
    }
}

static void on_finished(uv_async_t *wake)
{
    struct dn_checker *c = wake->data;
    struct checks finished = TAILQ_HEAD_INITIALIZER(finished);
    uv_mutex_lock(&c->lock);
    TAILQ_CONCAT(&finished, &c->finished, link);
    uv_mutex_unlock(&c->lock);
    for (struct check *check = TAILQ_FIRST(&finished), *next; check; check = next) {
        next = TAILQ_NEXT(check, link);
        check->done(check->context, &check->intake, &check->error);
        free_check(check);
    }
}

static void refuse(const struct dn_checker *c, dn_checked_fn *done, void *context)
{
    static const struct dn_intake nothing;
    struct dn_error err;
    if (c->closing)
        dn_fail(&err, DN_SHUTTING_DOWN, "the daemon is shutting down");
    else
        dn_fail(&err, DN_STORAGE_UNAVAILABLE, "the paths could not be checked in time");
    done(context, &nothing, &err);
}

static uint64_t oldest_ms(const struct dn_checker *c, const struct checks *list)
{
    return TAILQ_EMPTY(list) ? 0 : uv_now(c->tick.loop) - TAILQ_FIRST(list)->added_ms;
}

/* Answers one check that is at least age_ms old, or returns false. */
static bool give_up_one(struct dn_checker *c, uint64_t age_ms)
{
    uv_mutex_lock(&c->lock);
    struct checks *list = TAILQ_EMPTY(&c->running) ? &c->waiting : &c->running;
    struct check *check = oldest_ms(c, list) >= age_ms ? TAILQ_FIRST(list) : NULL;
    dn_checked_fn *done = check ? check->done : NULL;
    void *context = check ? check->context : NULL;
    if (check) {
        TAILQ_REMOVE(list, check, link);
        check->done = NULL;
        if (list == &c->waiting)
            free_check(check);
    }
    uv_mutex_unlock(&c->lock);
    if (done)
        refuse(c, done, context);
    return done;
}

static void on_tick(uv_timer_t *tick)
{
    struct dn_checker *c = tick->data;
    while (give_up_one(c, c->timeout_ms))
        continue;
    uv_mutex_lock(&c->lock);
    if (oldest_ms(c, &c->waiting) >= TICK_MS)
        rouse_one(c);
    if (TAILQ_EMPTY(&c->waiting) && TAILQ_EMPTY(&c->running))
        uv_timer_stop(tick);
    uv_mutex_unlock(&c->lock);
}

void dn_checker_add(struct dn_checker *c, dn_intake_fn *read, const char *body, size_t size,
                    dn_checked_fn *done, void *context)
{
    struct check *check = calloc(1, sizeof *check + size);
    uv_mutex_lock(&c->lock);
    const bool accepted = check && !c->closing && oldest_ms(c, &c->waiting) < BACKLOG_MS;
    if (accepted) {
        check->added_ms = uv_now(c->tick.loop);
        check->read = read;
        check->done = done;
        check->context = context;
        check->size = size;
        memcpy(check->body, size ? body : "", size);
        if (TAILQ_EMPTY(&c->waiting) && TAILQ_EMPTY(&c->running))
            rouse_one(c);
        TAILQ_INSERT_TAIL(&c->waiting, check, link);
    }
    uv_mutex_unlock(&c->lock);
    if (!accepted) {
        free(check);
        refuse(c, done, context);
    } else if (!uv_is_active((uv_handle_t *)&c->tick)) {
        uv_timer_start(&c->tick, on_tick, TICK_MS, TICK_MS);
    }
}

struct dn_checker *dn_checker_open(uv_loop_t *loop, const struct dn_roots *roots,
                                   uint64_t timeout_ms)
{
    struct dn_checker *c = calloc(1, sizeof *c);
    if (!c)
        return NULL;
    while (c->roots.count < roots->count &&
           (c->roots.path[c->roots.count] = strdup(roots->path[c->roots.count])))
        c->roots.count++;
    if (c->roots.count < roots->count || uv_async_init(loop, &c->wake, on_finished)) {
        dn_roots_free(&c->roots);
        free(c);
        return NULL;
    }
    uv_timer_init(loop, &c->tick);
    c->wake.data = c->tick.data = c;
    c->timeout_ms = timeout_ms;
    uv_mutex_init(&c->lock);
    uv_cond_init(&c->work);
    uv_cond_init(&c->gone);
    TAILQ_INIT(&c->waiting);
    TAILQ_INIT(&c->running);
    TAILQ_INIT(&c->finished);
    return c;
}

static void on_closed(uv_handle_t *handle)
{
    struct dn_checker *c = handle->data;
    if (--c->owners)
        return;
    uv_cond_destroy(&c->work);
    uv_cond_destroy(&c->gone);
    uv_mutex_destroy(&c->lock);
    dn_roots_free(&c->roots);
    free(c);
}

void dn_checker_close(struct dn_checker *c)
{
    if (!c)
        return;
    uv_mutex_lock(&c->lock);
    c->closing = true;
    uv_cond_broadcast(&c->work);
    while (c->threads && !uv_cond_timedwait(&c->gone, &c->lock, CLOSE_MS * 1000000ULL))
        continue;
    c->owners = 2 + c->threads;
    uv_mutex_unlock(&c->lock);
    while (give_up_one(c, 0))
        continue;
    on_finished(&c->wake);
    uv_close((uv_handle_t *)&c->tick, on_closed);
    uv_close((uv_handle_t *)&c->wake, on_closed);
}
