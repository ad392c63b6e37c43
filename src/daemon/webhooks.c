/* Webhooks. For each URL the loop takes a batch from the outbox, a thread of its own sends it, and
 * the loop settles it. A delivery that is never settled comes due again, on any node. */
#include "daemon/webhooks.h"

#include <curl/curl.h>
#include <gnutls/crypto.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "daemon/config.h"
#include "job/json.h"

enum {
    BATCH = 16,
    TIMEOUT_MS = 15000,
    HIDE_MS = 2 * TIMEOUT_MS,
    POLL_MS = 1000,
    MAX_DELAY_MS = 3600000,
    MAX_ATTEMPTS = 100 /* some three days */
};

struct delivery {
    char job_id[DN_JOB_ID_SIZE];
    int attempt;
    char *body;
    struct curl_slist *headers;
    CURL *transfer;
    CURLcode result;
};

struct target {
    struct dn_webhooks *owner;
    const char *url; /* may hold a secret, so the log names only the host */
    char *host;
    CURLM *multi;
    bool busy, again; /* a batch is being taken or sent; a job finished meanwhile */
    bool sending;
    uv_thread_t thread;
    atomic_bool sent;
    int count;
    struct delivery batch[BATCH];
};

struct dn_webhooks {
    const struct dn_settings *settings;
    struct dn_store *store;
    gnutls_datum_t key;
    uv_timer_t timer;
    uv_async_t wake;
    atomic_bool closing;
    int open_handles;
    struct target targets[DN_MAX_WEBHOOKS];
};

__attribute__((format(printf, 2, 3))) static bool add_header(struct delivery *d, const char *format,
                                                             ...)
{
    char line[256];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    struct curl_slist *longer = curl_slist_append(d->headers, line);
    d->headers = longer ? longer : d->headers;
    return longer;
}

static bool sign(struct delivery *d, const gnutls_datum_t *key)
{
    const long long now = dn_time_now_ms() / 1000;
    char *content;
    if (asprintf(&content, "msg_%s.%lld.%s", d->job_id, now, d->body) < 0)
        return false;
    unsigned char digest[32];
    gnutls_datum_t text = {0};
    const bool ok = !gnutls_hmac_fast(GNUTLS_MAC_SHA256, key->data, key->size, content,
                                      strlen(content), digest) &&
                    !gnutls_base64_encode2(&(gnutls_datum_t){digest, sizeof digest}, &text) &&
                    add_header(d, "webhook-id: msg_%s", d->job_id) &&
                    add_header(d, "webhook-timestamp: %lld", now) &&
                    add_header(d, "webhook-signature: v1,%.*s", (int)text.size, text.data);
    gnutls_free(text.data);
    free(content);
    return ok;
}

static size_t discard(char *data, size_t size, size_t count, void *context)
{
    (void)data, (void)context;
    return size * count;
}

/* Redirects and proxies are not followed: only the configured address gets the job. */
static void start_transfer(struct target *target, struct delivery *d)
{
    if (!d->body || !sign(d, &target->owner->key) ||
        !add_header(d, "Content-Type: application/json") || !add_header(d, "Expect:") ||
        !(d->transfer = curl_easy_init()))
        return;
    curl_easy_setopt(d->transfer, CURLOPT_URL, target->url);
    curl_easy_setopt(d->transfer, CURLOPT_PROXY, "");
    curl_easy_setopt(d->transfer, CURLOPT_POSTFIELDS, d->body);
    curl_easy_setopt(d->transfer, CURLOPT_HTTPHEADER, d->headers);
    curl_easy_setopt(d->transfer, CURLOPT_USERAGENT, "denoised/" DN_VERSION);
    curl_easy_setopt(d->transfer, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    curl_easy_setopt(d->transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(d->transfer, CURLOPT_WRITEFUNCTION, discard);
    curl_multi_add_handle(target->multi, d->transfer);
}

static void send_batch(void *context)
{
    struct target *target = context;
    for (int i = 0; i < target->count; i++)
        start_transfer(target, &target->batch[i]);
    int running;
    while (!curl_multi_perform(target->multi, &running) && running && !target->owner->closing)
        curl_multi_poll(target->multi, NULL, 0, POLL_MS, NULL);
    for (const CURLMsg *message; (message = curl_multi_info_read(target->multi, &running));)
        for (int i = 0; i < target->count; i++)
            if (target->batch[i].transfer == message->easy_handle)
                target->batch[i].result = message->data.result;
    for (int i = 0; i < target->count; i++)
        curl_multi_remove_handle(target->multi, target->batch[i].transfer);
    target->sent = true;
    uv_async_send(&target->owner->wake);
}

static void settle(struct target *target, const struct delivery *d)
{
    long status = 0;
    curl_easy_getinfo(d->transfer, CURLINFO_RESPONSE_CODE, &status);
    int64_t delay_ms = -1;
    if (status / 100 != 2) {
        uint16_t jitter = 0;
        gnutls_rnd(GNUTLS_RND_NONCE, &jitter, sizeof jitter);
        const double first_ms = target->owner->settings->webhook_retry_seconds * 1000;
        const double full_ms = fmin(ldexp(first_ms, d->attempt - 1), MAX_DELAY_MS);
        if (d->attempt < MAX_ATTEMPTS && status != 410)
            delay_ms = (int64_t)(full_ms * (1 - 0.25 * jitter / UINT16_MAX));
        char cause[32];
        snprintf(cause, sizeof cause, "HTTP %ld", status);
        dn_log(delay_ms < 0 ? DN_LOG_ERROR : DN_LOG_WARNING, d->job_id,
               "webhook to %s, attempt %d: %s; %s", target->host, d->attempt,
               status ? cause : curl_easy_strerror(d->result),
               delay_ms < 0 ? "giving up" : "will try again");
    }
    dn_store_webhook_settle(target->owner->store, target->url, d->job_id, delay_ms, NULL, NULL);
}

static void clear_batch(struct target *target)
{
    if (target->sending)
        uv_thread_join(&target->thread);
    while (target->count) {
        struct delivery *d = &target->batch[--target->count];
        curl_easy_cleanup(d->transfer);
        curl_slist_free_all(d->headers);
        free(d->body);
    }
    target->busy = target->sending = false;
    target->sent = false;
}

static void add_delivery(struct target *target, json_t *item)
{
    struct delivery d = {.result = CURLE_OUT_OF_MEMORY};
    const char *id, *state, *finished_at, *job;
    if (target->count == BATCH ||
        json_unpack(item, "{s:s, s:i, s:s, s:s, s:s}", "id", &id, "attempt", &d.attempt, "state",
                    &state, "finished_at", &finished_at, "job", &job))
        return;
    snprintf(d.job_id, sizeof d.job_id, "%s", id);
    if (asprintf(&d.body, "{\"type\":\"job.%s\",\"timestamp\":\"%s\",\"data\":%s}", state,
                 finished_at, job) < 0)
        d.body = NULL;
    target->batch[target->count++] = d;
}

static void take_batch(struct target *target);

static void on_batch(void *context, struct dn_reply *reply)
{
    struct target *target = context;
    json_t *items = reply->error.status ? NULL : json_loadb(reply->body, reply->size, 0, NULL);
    for (size_t i = 0; i < json_array_size(items); i++)
        add_delivery(target, json_array_get(items, i));
    json_decref(items);
    target->sending = target->count && !uv_thread_create(&target->thread, send_batch, target);
    if (target->sending)
        return;
    clear_batch(target);
    if (target->again && !reply->error.status)
        take_batch(target);
}

static void take_batch(struct target *target)
{
    target->again = target->busy;
    if (target->busy)
        return;
    target->busy = true;
    dn_store_webhooks_take(target->owner->store, target->url, BATCH, HIDE_MS, on_batch, target);
}

static void on_sent(uv_async_t *wake)
{
    struct dn_webhooks *w = wake->data;
    for (struct target *t = w->targets; t < w->targets + w->settings->webhook_count; t++) {
        if (!t->sent)
            continue;
        for (int i = 0; i < t->count; i++)
            settle(t, &t->batch[i]);
        clear_batch(t);
        take_batch(t);
    }
}

static void look_for_work(void *context)
{
    struct dn_webhooks *w = context;
    for (int i = 0; i < w->settings->webhook_count; i++)
        take_batch(&w->targets[i]);
}

static void on_timer(uv_timer_t *timer)
{
    look_for_work(timer->data);
}

static enum dn_status read_key(struct dn_webhooks *w, struct dn_error *err)
{
    static const char prefix[] = "whsec_";
    const char *path = w->settings->webhook_secret_file;
    char secret[DN_SECRET_MAX];
    if (dn_secret_read(path, secret, err))
        return err->status;
    char *code = secret + strlen(prefix);
    if (strncmp(secret, prefix, strlen(prefix)) != 0 ||
        gnutls_base64_decode2(&(gnutls_datum_t){(unsigned char *)code, strlen(code)}, &w->key) ||
        w->key.size < 16)
        return dn_fail(err, DN_INVALID_FIELD, "%s must hold %s and then 16 or more bytes in base64",
                       path, prefix);
    return DN_OK;
}

static enum dn_status open_target(struct dn_webhooks *w, int index, struct dn_error *err)
{
    struct target *target = &w->targets[index];
    target->owner = w;
    target->url = w->settings->webhook_url[index];
    target->multi = curl_multi_init();
    CURLU *url = curl_url();
    const bool valid =
        target->multi && url &&
        (!strncasecmp(target->url, "http://", 7) || !strncasecmp(target->url, "https://", 8)) &&
        !curl_url_set(url, CURLUPART_URL, target->url, 0) &&
        !curl_url_get(url, CURLUPART_HOST, &target->host, 0);
    curl_url_cleanup(url);
    return valid ? DN_OK
                 : dn_fail(err, DN_INVALID_FIELD, "webhook %d is not an http:// or https:// URL",
                           index + 1);
}

enum dn_status dn_webhooks_open(struct dn_webhooks **out, uv_loop_t *loop,
                                const struct dn_settings *settings, struct dn_store *store,
                                struct dn_error *err)
{
    *out = NULL;
    if (!settings->webhook_count)
        return DN_OK;
    struct dn_webhooks *w = calloc(1, sizeof *w);
    if (!w || uv_async_init(loop, &w->wake, on_sent)) {
        free(w);
        return dn_fail(err, DN_OUT_OF_MEMORY, "cannot start the webhooks");
    }
    curl_global_init(CURL_GLOBAL_DEFAULT);
    uv_timer_init(loop, &w->timer);
    w->wake.data = w->timer.data = w;
    w->open_handles = 2;
    w->settings = settings;
    w->store = store;
    enum dn_status status = read_key(w, err);
    for (int i = 0; !status && i < settings->webhook_count; i++)
        status = open_target(w, i, err);
    if (status) {
        dn_webhooks_close(w);
        return status;
    }
    const uint64_t poll_ms = (uint64_t)fmin(POLL_MS, 50 + settings->webhook_retry_seconds * 1000);
    uv_timer_start(&w->timer, on_timer, 0, poll_ms);
    dn_store_watch(store, DN_STORE_FINISHED, look_for_work, w);
    *out = w;
    return DN_OK;
}

static void on_closed(uv_handle_t *handle)
{
    struct dn_webhooks *w = handle->data;
    if (!--w->open_handles)
        free(w);
}

void dn_webhooks_close(struct dn_webhooks *w)
{
    if (!w)
        return;
    dn_store_watch(w->store, DN_STORE_FINISHED, NULL, NULL);
    w->closing = true;
    for (struct target *t = w->targets; t < w->targets + w->settings->webhook_count; t++) {
        if (t->sending)
            curl_multi_wakeup(t->multi);
        clear_batch(t);
        curl_multi_cleanup(t->multi);
        curl_free(t->host);
    }
    curl_global_cleanup();
    gnutls_free(w->key.data);
    uv_close((uv_handle_t *)&w->timer, on_closed);
    uv_close((uv_handle_t *)&w->wake, on_closed);
}
