/* The store's threads. Each takes whatever queued up during its last commit and runs it all in one
 * transaction, so many clients share one sync and no timer is needed. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/call.h"
#include "store/lease.h"

static const double reconnect_pause_seconds = 0.25;

struct request_list {
    struct dn_call *first, *last;
};

struct lane {
    struct dn_store *store;
    uv_thread_t thread;
    uv_cond_t wake;
    bool started;
    struct request_list waiting;
    struct dn_session session;
    double reconnect_at;
    bool failing; /* the fault is in the log already */
};

struct dn_store {
    char *address;
    uv_async_t completion;
    uv_mutex_t mutex; /* guards stopping, completed, and each lane's waiting */
    bool stopping;
    struct request_list completed;
    struct lane lanes[DN_LANE_COUNT];
    struct {
        void (*call)(void *context);
        void *context;
    } watchers[DN_STORE_EVENT_COUNT];
};

static void list_append(struct request_list *list, struct request_list more)
{
    *(list->first ? &list->last->next : &list->first) = more.first;
    list->last = more.last;
}

static struct request_list list_take(struct request_list *list)
{
    const struct request_list taken = *list;
    *list = (struct request_list){0};
    return taken;
}

/* After a failure the error stands for a moment, so that a dead server is not called in a loop. */
static enum dn_status connect_lane(struct lane *lane)
{
    struct dn_db *db = &lane->session.db;
    if (!db->handle && dn_clock_seconds() < lane->reconnect_at)
        return db->error.status;
    db->error.status = DN_OK;
    db->passing = false;
    if (db->handle)
        return DN_OK;
    db->driver->connect(db);
    if (!db->error.status && (!db->read_only || db->driver->shared))
        dn_db_migrate(db, dn_schema_steps);
    if (db->error.status) {
        dn_db_disconnect(db);
        lane->reconnect_at = dn_clock_seconds() + reconnect_pause_seconds;
    }
    return db->error.status;
}

static void clear_reply(struct dn_call *request)
{
    dn_text_clear(&request->body);
    request->events = 0;
    request->reply.error.status = DN_OK;
    request->reply.replayed = false;
}

/* Runs the requests from first up to, but not including, end. */
static enum dn_status transact(struct lane *lane, struct dn_call *first, const struct dn_call *end)
{
    struct dn_db *db = &lane->session.db;
    const bool was_connected = db->handle;
    if (!connect_lane(lane))
        dn_db_begin(db);
    /* An idle connection shows that the server restarted only when it is next used. */
    if (was_connected && !db->handle && !connect_lane(lane))
        dn_db_begin(db);
    for (struct dn_call *r = first; r != end && !db->error.status; r = r->next) {
        clear_reply(r);
        r->operation->run(&lane->session, r, r->args);
        lane->session.may_have_fewer |= r->events >> DN_STORE_FINISHED & 1;
    }
    /* A count made inside a transaction that was undone may be wrong either way. */
    if (dn_db_end(db))
        lane->session.counted_at_ms = 0;
    return db->error.status;
}

static void note_health(struct lane *lane)
{
    const struct dn_error *error = &lane->session.db.error;
    if (error->status && !lane->failing)
        dn_log(DN_LOG_ERROR, NULL, "the queue cannot be reached: %s", error->message);
    else if (!error->status && lane->failing)
        dn_log(DN_LOG_INFO, NULL, "the queue can be reached again");
    lane->failing = error->status;
}

static void run_batch(struct lane *lane, struct dn_call *first)
{
    const enum dn_status status = transact(lane, first, NULL);
    /* One request, or a deadlock between nodes, may have spoilt it for the rest. But after a lost
     * connection the commit may have happened, and then nothing may be run again. */
    for (struct dn_call *r = first; status && r; r = r->next) {
        if (lane->session.db.handle && !transact(lane, r, r->next))
            continue;
        clear_reply(r);
        dn_fail(&r->reply.error, DN_STORE_UNAVAILABLE,
                "the queue's database cannot be reached or written; the daemon's log says why");
    }
    /* After a failover the server at the other end may be up, and only a standby. */
    if (lane->session.db.error.status && lane->session.db.driver->shared)
        dn_db_disconnect(&lane->session.db);
    note_health(lane);
}

static void serve_lane(void *argument)
{
    struct lane *lane = argument;
    struct dn_store *store = lane->store;
    for (;;) {
        uv_mutex_lock(&store->mutex);
        while (!lane->waiting.first && !store->stopping)
            uv_cond_wait(&lane->wake, &store->mutex);
        const struct request_list batch = list_take(&lane->waiting);
        uv_mutex_unlock(&store->mutex);
        if (!batch.first)
            return;
        run_batch(lane, batch.first);
        uv_mutex_lock(&store->mutex);
        list_append(&store->completed, batch);
        uv_mutex_unlock(&store->mutex);
        uv_async_send(&store->completion);
    }
}

static void deliver(struct dn_call *request)
{
    struct dn_reply *reply = &request->reply;
    if (request->body.failed)
        dn_fail(&reply->error, DN_STORE_UNAVAILABLE, "there is no memory for the reply");
    if (reply->error.status)
        dn_text_clear(&request->body);
    reply->body = request->body.data;
    reply->size = request->body.size;
    if (request->done)
        request->done(request->context, reply);
    free(reply->body);
    free(request);
}

static void deliver_completed(uv_async_t *completion)
{
    struct dn_store *store = completion->data;
    uv_mutex_lock(&store->mutex);
    struct dn_call *request = list_take(&store->completed).first;
    uv_mutex_unlock(&store->mutex);
    unsigned events = 0;
    for (struct dn_call *next; request; request = next) {
        next = request->next;
        events |= request->events;
        deliver(request);
    }
    for (int event = 0; event < DN_STORE_EVENT_COUNT; event++) {
        if (events >> event & 1 && store->watchers[event].call)
            store->watchers[event].call(store->watchers[event].context);
    }
}

static const char *copied_source(const struct dn_copied *copied, const char *args, size_t *size)
{
    const char *source = *(const char *const *)(args + copied->offset);
    if (source)
        *size = copied->size_offset ? *(const size_t *)(args + copied->size_offset)
                                    : strlen(source) + 1;
    return source;
}

/* One allocation holds the request, its arguments and what they point to. */
static struct dn_call *request_new(const struct dn_operation *operation, const void *args)
{
    size_t total = sizeof(struct dn_call) + operation->args_size, size;
    for (const struct dn_copied *copied = operation->copied; copied->used; copied++)
        total += copied_source(copied, args, &size) ? size : 0;
    struct dn_call *request = malloc(total);
    if (!request)
        return NULL;
    *request = (struct dn_call){.operation = operation};
    char *end = mempcpy(request->args, args, operation->args_size);
    for (const struct dn_copied *copied = operation->copied; copied->used; copied++) {
        const char *source = copied_source(copied, args, &size);
        if (source) {
            memcpy((char *)request->args + copied->offset, &end, sizeof end);
            end = mempcpy(end, source, size);
        }
    }
    return request;
}

void dn_store_post(struct dn_store *store, const struct dn_operation *operation, const void *args,
                   dn_reply_fn *done, void *context)
{
    struct dn_call *request = store->stopping ? NULL : request_new(operation, args);
    if (!request) {
        struct dn_reply reply = {0};
        if (store->stopping)
            dn_fail(&reply.error, DN_SHUTTING_DOWN, "the daemon is shutting down");
        else
            dn_fail(&reply.error, DN_STORE_UNAVAILABLE, "there is no memory for the request");
        if (done)
            done(context, &reply);
        return;
    }
    request->done = done;
    request->context = context;
    struct lane *lane = &store->lanes[operation->lane];
    uv_mutex_lock(&store->mutex);
    list_append(&lane->waiting, (struct request_list){request, request});
    uv_mutex_unlock(&store->mutex);
    uv_cond_signal(&lane->wake);
}

void dn_store_post_target(struct dn_store *store, const struct dn_operation *operation,
                          struct dn_target target, dn_reply_fn *done, void *context)
{
    dn_store_post(store, operation, &target, done, context);
}

void dn_store_watch(struct dn_store *store, enum dn_store_event event, void (*call)(void *context),
                    void *context)
{
    store->watchers[event].call = call;
    store->watchers[event].context = context;
}

bool dn_store_is_url(const char *database)
{
    return dn_db_driver(database) == &dn_driver_postgres;
}

bool dn_store_shared(const struct dn_store *store)
{
    return store->lanes[DN_LANE_WRITE].session.db.driver->shared;
}

static enum dn_status start_lanes(struct dn_store *store, struct dn_error *err)
{
    struct lane *writer = &store->lanes[DN_LANE_WRITE];
    if (connect_lane(writer) && !writer->session.db.passing)
        return dn_fail(err, DN_STORE_UNAVAILABLE, "cannot open the queue: %s",
                       writer->session.db.error.message);
    note_health(writer);
    for (struct lane *lane = store->lanes; lane < store->lanes + DN_LANE_COUNT; lane++) {
        const int code = uv_thread_create(&lane->thread, serve_lane, lane);
        if (code)
            return dn_fail_errno(err, -code, "cannot start the queue's threads");
        lane->started = true;
    }
    return DN_OK;
}

enum dn_status dn_store_open(struct dn_store **out, uv_loop_t *loop,
                             const struct dn_store_config *config, struct dn_error *err)
{
    struct dn_store *store = calloc(1, sizeof *store);
    char *address = strdup(config->database);
    if (!store || !address || uv_async_init(loop, &store->completion, deliver_completed)) {
        free(store);
        free(address);
        return dn_fail(err, DN_OUT_OF_MEMORY, "there is no memory for the queue");
    }
    store->address = address;
    store->completion.data = store;
    uv_mutex_init(&store->mutex);
    for (int i = 0; i < DN_LANE_COUNT; i++) {
        struct lane *lane = &store->lanes[i];
        lane->store = store;
        lane->session.db.driver = dn_db_driver(address);
        lane->session.db.address = address;
        lane->session.db.read_only = i != DN_LANE_WRITE;
        lane->session.max_queued = config->max_queued;
        uv_cond_init(&lane->wake);
    }
    if (start_lanes(store, err)) {
        dn_store_close(store);
        return err->status;
    }
    *out = store;
    return DN_OK;
}

void dn_store_stop(struct dn_store *store)
{
    uv_mutex_lock(&store->mutex);
    store->stopping = true;
    uv_mutex_unlock(&store->mutex);
    /* The writer goes last, since SQLite's last connection folds the log into the file. */
    for (int i = DN_LANE_COUNT - 1; i >= 0; i--) {
        struct lane *lane = &store->lanes[i];
        uv_cond_signal(&lane->wake);
        if (lane->started)
            uv_thread_join(&lane->thread);
        lane->started = false;
        dn_db_disconnect(&lane->session.db);
    }
    memset(store->watchers, 0, sizeof store->watchers);
    deliver_completed(&store->completion);
}

static void free_store(uv_handle_t *completion)
{
    struct dn_store *store = completion->data;
    for (int i = 0; i < DN_LANE_COUNT; i++)
        uv_cond_destroy(&store->lanes[i].wake);
    uv_mutex_destroy(&store->mutex);
    free(store->address);
    free(store);
}

void dn_store_close(struct dn_store *store)
{
    if (!store)
        return;
    dn_store_stop(store);
    uv_close((uv_handle_t *)&store->completion, free_store);
}
