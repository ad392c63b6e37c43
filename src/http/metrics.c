/* /metrics, in Prometheus's text format. No label holds text from a client. */
#include "http/metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "http/request.h"

static const double bucket_seconds[DN_LATENCY_BUCKETS] = {0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10};

void dn_traffic_count(struct dn_traffic *traffic, const struct dn_route *route, double seconds)
{
    struct dn_route_traffic *counts = &traffic->routes[route - dn_routes];
    counts->count++;
    counts->seconds += seconds;
    for (int i = 0; i < DN_LATENCY_BUCKETS; i++)
        counts->within[i] += seconds <= bucket_seconds[i];
}

static void declare(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP denoised_%s %s\n# TYPE denoised_%s %s\n", name, help, name, type);
}

static void single(FILE *out, const char *name, const char *type, const char *help, double value)
{
    declare(out, name, type, help);
    fprintf(out, "denoised_%s %.15g\n", name, value);
}

static void labeled(FILE *out, const char *name, const char *label, const char *text, double value)
{
    fprintf(out, "denoised_%s{%s=\"%s\"} %.15g\n", name, label, text, value);
}

static double number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static void write_queue(FILE *out, const json_t *summary)
{
    single(out, "store_up", "gauge", "Whether the queue's database answers", summary != NULL);
    if (!summary)
        return;
    declare(out, "jobs", "gauge", "Stored jobs of all nodes");
    for (const char *const *state = dn_job_states; *state; state++)
        labeled(out, "jobs", "state", *state, number(json_object_get(summary, "jobs"), *state));
    single(out, "queue_paused", "gauge", "Whether the queue is paused",
           json_is_true(json_object_get(summary, "paused")));
    single(out, "oldest_queued_seconds", "gauge", "The age of the oldest queued job",
           number(summary, "oldest_queued_seconds"));
    single(out, "webhooks_pending", "gauge", "Webhooks not yet delivered",
           number(summary, "webhooks_pending"));
}

static void write_devices(FILE *out, const json_t *devices)
{
    static const struct {
        const char *name, *type, *help, *member;
    } rows[] = {
        {"device_up", "gauge", "Whether the device is in service", NULL},
        {"device_streams", "gauge", "Jobs that the device can run at once", "streams"},
        {"device_jobs_running", "gauge", "Jobs running on the device", "jobs_running"},
        {"worker_restarts_total", "counter", "Restarts of the device's worker", "restarts"},
    };
    for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
        declare(out, rows[row].name, rows[row].type, rows[row].help);
        for (size_t i = 0; i < json_array_size(devices); i++) {
            json_t *device = json_array_get(devices, i);
            const char *name, *state;
            if (!json_unpack(device, "{s:s, s:s}", "name", &name, "state", &state))
                labeled(out, rows[row].name, "device", name,
                        rows[row].member ? number(device, rows[row].member)
                                         : !strcmp(state, "ready"));
        }
    }
}

static void write_by_code(FILE *out, const char *name, const char *help, const int64_t *counts)
{
    declare(out, name, "counter", help);
    for (enum dn_status status = DN_OK; status < DN_STATUS_COUNT; status++)
        if (counts[status])
            labeled(out, name, "code", dn_status_info(status)->code, (double)counts[status]);
}

static void write_node(FILE *out, const struct dn_daemon *daemon)
{
    struct dn_error err;
    declare(out, "build_info", "gauge", "The program's version");
    labeled(out, "build_info", "version", DN_VERSION, 1);
    single(out, "ready", "gauge", "Whether /readyz succeeds", !dn_daemon_ready(daemon, &err));
    const struct dn_daemon_totals *totals = dn_daemon_totals(daemon);
    write_by_code(out, "attempts_total", "Attempts on this node, by how they ended",
                  totals->attempts);
    single(out, "frames_total", "counter", "Frames denoised on this node", (double)totals->frames);
    single(out, "busy_seconds_total", "counter", "Time spent in attempts", totals->busy_seconds);
    json_t *devices = dn_daemon_devices(daemon);
    write_devices(out, devices);
    json_decref(devices);
}

static void write_traffic(FILE *out, const struct dn_traffic *traffic)
{
    static const char name[] = "denoised_http_request_seconds";
    single(out, "http_connections", "gauge", "Open connections", traffic->connections);
    write_by_code(out, "http_refusals_total", "Requests answered with a problem",
                  traffic->refusals);
    declare(out, "http_request_seconds", "histogram",
            "Time from a request's first line to its reply");
    for (const struct dn_route *route = dn_routes; route->method; route++) {
        const struct dn_route_traffic *counts = &traffic->routes[route - dn_routes];
        if (!counts->count)
            continue;
        char labels[128];
        snprintf(labels, sizeof labels, "method=\"%s\",path=\"%s\"", route->method, route->path);
        for (int i = 0; i < DN_LATENCY_BUCKETS; i++)
            fprintf(out, "%s_bucket{%s,le=\"%g\"} %" PRId64 "\n", name, labels, bucket_seconds[i],
                    counts->within[i]);
        fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRId64 "\n", name, labels, counts->count);
        fprintf(out, "%s_sum{%s} %.9g\n", name, labels, counts->seconds);
        fprintf(out, "%s_count{%s} %" PRId64 "\n", name, labels, counts->count);
    }
}

/* A store that is down is something to report, not a reason to report nothing. */
static void on_summary(void *context, struct dn_reply *reply)
{
    struct dn_request *request = context;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) {
        dn_reply_json(request, NULL);
        return;
    }
    json_t *summary = reply->error.status ? NULL : json_loadb(reply->body, reply->size, 0, NULL);
    write_queue(out, summary);
    json_decref(summary);
    write_node(out, request->site->daemon);
    write_traffic(out, &request->site->traffic);
    fclose(out);
    dn_reply_bytes(request, text, size);
}

void dn_get_metrics(struct dn_request *request)
{
    dn_store_summary(request->site->store, on_summary, request);
}
