/* libmicrohttpd on the loop: connections, their deadlines, and bodies. */
#include "http/server.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "http/listener.h"
#include "http/request.h"
#include "http/tls.h"

enum {
    HEADER_BYTES = 32768,
    /* Of a refused body. A client that is still sending would not see an earlier reply. */
    DISCARD_BYTES = 16 << 20,
    SPARE_CONNECTIONS = 32, /* room for new ones while the idle ones that make way are closing */
    SWEEP_MS = 100,
    ROUNDS_AT_ONCE = 8,
    ROUNDS_PAUSE_MS = 3
};

struct connection {
    struct dn_request request; /* first, so that its address is the connection's */
    struct dn_http *http;
    struct MHD_Connection *handle;
    TAILQ_ENTRY(connection) link;
    uint64_t deadline_ms; /* 0 while it is not the client's turn */
    int fd;
    bool local, suspended;
    /* Of the current request. */
    bool begun, bad_escape;
    uint64_t received;
    double started;
};

struct dn_http {
    struct dn_site site;
    const struct dn_settings *settings;
    struct dn_listener listener;
    struct dn_tls tls;
    struct MHD_Daemon *server;
    TAILQ_HEAD(, connection) timed; /* those with a deadline, soonest first */
    uv_poll_t poll;
    uv_timer_t again, sweep;
    int open_handles;
};

static void stop_clock(struct connection *c)
{
    if (c->deadline_ms)
        TAILQ_REMOVE(&c->http->timed, c, link);
    c->deadline_ms = 0;
}

/* libmicrohttpd then finds it closed, and cleans up. */
static void cut_off(struct connection *c)
{
    stop_clock(c);
    shutdown(c->fd, SHUT_RDWR);
}

static void on_sweep(uv_timer_t *sweep)
{
    struct dn_http *http = sweep->data;
    struct connection *first;
    while ((first = TAILQ_FIRST(&http->timed)) && first->deadline_ms <= uv_now(sweep->loop))
        cut_off(first);
    if (!first)
        uv_timer_stop(sweep);
}

/* libmicrohttpd's own timeout counts only silence, which a trickle of bytes would put off. */
static void start_clock(struct connection *c)
{
    struct dn_http *http = c->http;
    stop_clock(c);
    c->deadline_ms = uv_now(http->sweep.loop) + (uint64_t)(http->settings->request_seconds * 1000);
    TAILQ_INSERT_TAIL(&http->timed, c, link);
    if (!uv_is_active((uv_handle_t *)&http->sweep))
        uv_timer_start(&http->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
}

/* With no timeouts set, libmicrohttpd names one only when it has work left. It also does so for as
 * long as a TLS handshake waits for its client, so the rounds are spaced out. */
static void on_again(uv_timer_t *again)
{
    struct dn_http *http = again->data;
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    uv_timer_stop(again);
    for (int round = 0; round < ROUNDS_AT_ONCE; round++) {
        MHD_run(http->server);
        if (MHD_get_timeout(http->server, &timeout_ms) != MHD_YES)
            return;
    }
    uv_timer_start(again, on_again, ROUNDS_PAUSE_MS, 0);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    on_again(&((struct dn_http *)poll->data)->again);
}

static void on_reply(struct dn_request *request)
{
    struct connection *c = (struct connection *)request;
    if (!c->suspended)
        return;
    c->suspended = false;
    MHD_resume_connection(c->handle);
    uv_timer_start(&c->http->again, on_again, 0, 0);
}

static void clear_request(struct connection *c)
{
    free(c->request.body);
    if (c->request.response)
        MHD_destroy_response(c->request.response);
    c->request = (struct dn_request){.site = &c->http->site, .on_reply = on_reply};
    c->begun = false;
    c->received = 0;
}

static struct connection *open_connection(struct dn_http *http, struct MHD_Connection *handle)
{
    struct connection *c = calloc(1, sizeof *c);
    if (!c)
        return NULL;
    c->http = http;
    c->handle = handle;
    c->fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    c->local = dn_address_is_loopback(
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    clear_request(c);
    /* Clients that hold connections open must not lock the others out. */
    if (++http->site.traffic.connections > http->settings->max_connections &&
        !TAILQ_EMPTY(&http->timed))
        cut_off(TAILQ_FIRST(&http->timed));
    start_clock(c);
    return c;
}

static void on_connection(void *context, struct MHD_Connection *handle, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct connection *c = *state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = open_connection(context, handle);
    } else if (c) {
        c->http->site.traffic.connections--;
        stop_clock(c);
        clear_request(c);
        free(c);
    }
}

/* Sees the URI before it is decoded, when %00 would cut it short and %2F would become a slash. */
static void *on_request_line(void *context, const char *uri, struct MHD_Connection *handle)
{
    (void)context;
    struct connection *c =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!c)
        return NULL;
    const char *escape = uri ? strchr(uri, '%') : NULL;
    const char *slash = escape ? strcasestr(escape, "%2f") : NULL;
    c->bad_escape = escape && (strstr(escape, "%00") || (slash && slash < strchrnul(uri, '?')));
    c->started = dn_clock_seconds();
    start_clock(c);
    return c;
}

static void on_request_done(void *context, struct MHD_Connection *handle, void **state,
                            enum MHD_RequestTerminationCode code)
{
    (void)context, (void)handle, (void)code;
    if (*state) {
        clear_request(*state);
        start_clock(*state);
    }
}

static void refuse(struct connection *c, enum dn_status status, const char *message)
{
    struct dn_error err;
    dn_fail(&err, status, "%s", message);
    if (!c->request.status)
        dn_reply_error(&c->request, &err);
}

static void refuse_size(struct connection *c)
{
    refuse(c, DN_BODY_TOO_LARGE, "the body is larger than 64 KiB; send paths, not media");
}

static enum MHD_Result send_reply(struct connection *c)
{
    const struct dn_request *request = &c->request;
    if (request->route)
        dn_traffic_count(&c->http->site.traffic, request->route, dn_clock_seconds() - c->started);
    start_clock(c);
    return request->response ? MHD_queue_response(c->handle, request->status, request->response)
                             : MHD_NO;
}

/* A reply at this point closes the connection, so most refusals wait for the end of the body. */
static enum MHD_Result begin(struct connection *c, const char *method, const char *path)
{
    c->begun = true;
    const struct dn_headers *headers = &c->request.headers;
    if (c->bad_escape)
        refuse(c, DN_BAD_REQUEST, "the URL holds %00, or %2F in its path");
    else
        dn_request_begin(&c->request, c->handle, method, path, c->local);
    const uint64_t length =
        headers->content_length ? strtoull(headers->content_length, NULL, 10) : 0;
    if (length > DN_BODY_MAX)
        refuse_size(c);
    const bool at_once = c->request.status == MHD_HTTP_BAD_REQUEST || length > DISCARD_BYTES ||
                         (c->request.status && headers->expect);
    return at_once ? send_reply(c) : MHD_YES;
}

static enum MHD_Result take_body(struct connection *c, const char *data, size_t size)
{
    struct dn_request *request = &c->request;
    c->received += size;
    if (c->received > DN_BODY_MAX)
        refuse_size(c);
    if (request->status)
        return c->received > DISCARD_BYTES ? MHD_NO : MHD_YES;
    char *longer = realloc(request->body, request->body_size + size);
    if (!longer)
        return MHD_NO;
    memcpy(longer + request->body_size, data, size);
    request->body = longer;
    request->body_size += size;
    return MHD_YES;
}

/* Called for the headers, for each piece of the body, at its end, and after being resumed. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *handle, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state)
{
    (void)context, (void)version;
    struct connection *c = *state;
    if (!c)
        return MHD_NO;
    if (!c->begun)
        return begin(c, method, path);
    if (*size) {
        const enum MHD_Result result = take_body(c, data, *size);
        *size = 0;
        return result;
    }
    if (!c->request.status)
        c->request.route->handle(&c->request);
    if (c->request.status)
        return send_reply(c);
    stop_clock(c);
    c->suspended = true;
    MHD_suspend_connection(handle);
    return MHD_YES;
}

static enum dn_status start_server(struct dn_http *http, struct dn_error *err)
{
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    const struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, http->tls.certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, http->tls.key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    // clang-format off
    http->server = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (http->tls.key ? MHD_USE_TLS : 0),
        0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, http->listener.fd,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)http->settings->max_connections + SPARE_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, http,
        MHD_OPTION_NOTIFY_COMPLETED, on_request_done, http,
        MHD_OPTION_ARRAY, http->tls.key ? tls_options : tls_options + 3,
        MHD_OPTION_END);
    // clang-format on
    return http->server ? DN_OK : dn_fail(err, DN_IO_ERROR, "libmicrohttpd did not start");
}

static enum dn_status join_loop(struct dn_http *http, uv_loop_t *loop, struct dn_error *err)
{
    const struct dn_settings *settings = http->settings;
    http->site.checker =
        dn_checker_open(loop, &settings->roots, (uint64_t)(settings->request_seconds * 1000));
    const int fd = MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    if (!http->site.checker || uv_poll_init(loop, &http->poll, fd))
        return dn_fail(err, DN_OUT_OF_MEMORY, "cannot put the server on the loop");
    uv_timer_init(loop, &http->again);
    uv_timer_init(loop, &http->sweep);
    http->poll.data = http->again.data = http->sweep.data = http;
    http->open_handles = 3;
    return DN_OK;
}

enum dn_status dn_http_open(struct dn_http **out, uv_loop_t *loop,
                            const struct dn_settings *settings, struct dn_error *err)
{
    struct dn_http *http = *out = calloc(1, sizeof *http);
    if (!http)
        return dn_fail(err, DN_OUT_OF_MEMORY, "no memory for the server");
    http->settings = settings;
    TAILQ_INIT(&http->timed);
    struct dn_access *access = &http->site.access;
    if (dn_access_init(access, settings, err) || dn_tls_load(&http->tls, settings, err) ||
        dn_listener_open(&http->listener, settings->listen, access->has_token, err) ||
        start_server(http, err) || join_loop(http, loop, err)) {
        dn_http_close(http);
        *out = NULL;
        return err->status;
    }
    access->loopback_only = http->listener.loopback;
    return DN_OK;
}

void dn_http_start(struct dn_http *http, struct dn_daemon *daemon)
{
    http->site.daemon = daemon;
    http->site.store = dn_daemon_store(daemon);
    uv_poll_start(&http->poll, UV_READABLE, on_readable);
    uv_timer_start(&http->again, on_again, 0, 0);
    if (!http->listener.loopback && !http->tls.key)
        dn_log(DN_LOG_WARNING, NULL,
               "without tls_cert_file the token crosses the network as it is");
    dn_log(DN_LOG_INFO, NULL, "listening on %s://%s", http->tls.key ? "https" : "http",
           http->listener.address);
}

static void on_closed(uv_handle_t *handle)
{
    struct dn_http *http = handle->data;
    if (!--http->open_handles)
        free(http);
}

/* Stopping would shut the socket down, and systemd's must go on listening. */
static void stop_server(struct dn_http *http)
{
    const int fd = MHD_quiesce_daemon(http->server);
    /* One round queues the replies that are ready, and the next sends them. */
    for (int round = 0; round < 2 && http->site.daemon; round++)
        MHD_run(http->server);
    if (http->open_handles)
        uv_close((uv_handle_t *)&http->poll, on_closed);
    MHD_stop_daemon(http->server);
    close(fd);
}

void dn_http_close(struct dn_http *http)
{
    if (!http)
        return;
    dn_checker_close(http->site.checker);
    if (http->server)
        stop_server(http);
    dn_tls_free(&http->tls);
    free(http->site.openapi);
    if (!http->open_handles) {
        free(http);
        return;
    }
    uv_close((uv_handle_t *)&http->again, on_closed);
    uv_close((uv_handle_t *)&http->sweep, on_closed);
}
