/* denoised serve: the daemon, the HTTP server and webhooks on one loop, under systemd or not. */
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "cli/command.h"
#include "daemon/webhooks.h"
#include "http/server.h"

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

enum {
    STOP_SIGNALS = sizeof stop_signals / sizeof *stop_signals
};

struct service {
    uv_loop_t loop;
    struct dn_settings settings;
    struct dn_http *http;
    struct dn_daemon *daemon;
    struct dn_webhooks *webhooks;
    uv_signal_t signals[STOP_SIGNALS];
    uv_timer_t watchdog;
};

static void on_stop_signal(uv_signal_t *handle, int number)
{
    (void)number;
    struct service *service = handle->data;
    /* The unit's own stop timeout knows nothing of drain_seconds. */
    sd_notifyf(0, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%.0f",
               (service->settings.drain_seconds + 30) * 1e6);
    dn_daemon_drain(service->daemon);
}

static void feed_watchdog(uv_timer_t *timer)
{
    const struct service *service = timer->data;
    if (dn_daemon_responsive(service->daemon))
        sd_notify(0, "WATCHDOG=1");
}

static void run_until_drained(struct service *service)
{
    for (int i = 0; i < STOP_SIGNALS; i++) {
        struct sigaction inherited;
        sigaction(stop_signals[i], NULL, &inherited);
        uv_signal_init(&service->loop, &service->signals[i]);
        service->signals[i].data = service;
        if (stop_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
            uv_signal_start(&service->signals[i], on_stop_signal, stop_signals[i]);
    }
    uv_timer_init(&service->loop, &service->watchdog);
    service->watchdog.data = service;
    uint64_t limit_us;
    if (sd_watchdog_enabled(0, &limit_us) > 0)
        uv_timer_start(&service->watchdog, feed_watchdog, 0, limit_us / 3000 + 1);

    dn_http_start(service->http, service->daemon);
    sd_notify(0, "READY=1");
    uv_run(&service->loop, UV_RUN_DEFAULT);

    uv_close((uv_handle_t *)&service->watchdog, NULL);
    /* libuv restores the default action, by which a late signal would spoil a clean exit. */
    sigset_t late;
    sigemptyset(&late);
    for (int i = 0; i < STOP_SIGNALS; i++)
        sigaddset(&late, stop_signals[i]);
    pthread_sigmask(SIG_BLOCK, &late, NULL);
    for (int i = 0; i < STOP_SIGNALS; i++) {
        uv_close((uv_handle_t *)&service->signals[i], NULL);
        signal(stop_signals[i], SIG_IGN);
    }
}

static enum dn_status open_service(struct service *s, const struct dn_args *args,
                                   struct dn_error *err)
{
    if (dn_settings_load(&s->settings, args->flags, args->flag_count, err) ||
        dn_http_open(&s->http, &s->loop, &s->settings, err) ||
        dn_daemon_open(&s->daemon, &s->loop, &s->settings, err))
        return err->status;
    return dn_webhooks_open(&s->webhooks, &s->loop, &s->settings, dn_daemon_store(s->daemon), err);
}

static enum dn_status run(const struct dn_args *args, struct dn_error *err)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct service service = {0};
    const int code = uv_loop_init(&service.loop);
    if (code)
        return dn_fail_errno(err, -code, "cannot start the event loop");
    const enum dn_status status = open_service(&service, args, err);
    if (!status)
        run_until_drained(&service);
    dn_daemon_stop(service.daemon);
    dn_http_close(service.http);
    dn_webhooks_close(service.webhooks);
    dn_daemon_close(service.daemon);
    while (uv_run(&service.loop, UV_RUN_DEFAULT))
        continue;
    uv_loop_close(&service.loop);
    dn_settings_free(&service.settings);
    return status;
}

const struct dn_command dn_command_serve = {
    .name = "serve",
    .help = "Run the daemon",
    .params = dn_settings_params,
    .options_bytes = sizeof(struct dn_settings),
    .run = run,
};
