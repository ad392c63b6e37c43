/* The table of endpoints. */
#include "http/routes.h"

#include <stdio.h>
#include <string.h>

#include "http/embed.h"
#include "http/page.h"
#include "http/query.h"

#define OF_JOB DN_JOB_NOT_FOUND, DN_STORE_UNAVAILABLE

#define EMBED(name, address, file, type) DN_EMBED(dn_page_##name, "src/http/page/" file);
DN_PAGE_FILES(EMBED)

// clang-format off
#define PAGE_FILE(name, address, source, type)                                                     \
    {"GET", address, .handle = dn_send_file, .file = dn_page_##name, .open = true,                 \
     .content_type = type "; charset=utf-8"},

#define PICTURE(name, summary)                                                                     \
    {"GET", "/v1/jobs/{id}/" name ".png", "get_" name, summary, .handle = dn_get_picture,          \
     .content_type = "image/png", .errors = {OF_JOB, DN_WRONG_STATE}}

const struct dn_route dn_routes[] = {
    {"GET", "/v1/jobs/{id}", "get_job", "Get a job, with its progress or its result",
     .handle = dn_get_job, .reply = "Job", .errors = {OF_JOB}},
    {"POST", "/v1/jobs", "submit_job", "Queue a job; the reply comes once it is on disk",
     .handle = dn_submit_job, .idempotent = true, .query = dn_submit_query, .body = "JobRequest",
     .status = 201, .reply = "Job",
     .errors = {DN_PATH_NOT_ALLOWED, DN_OUTPUT_EXISTS, DN_OUTPUT_IN_USE, DN_INPUT_NOT_FOUND,
                DN_OUTPUT_IS_INPUT, DN_IDEMPOTENCY_MISMATCH, DN_QUEUE_FULL, DN_STORE_UNAVAILABLE,
                DN_STORAGE_UNAVAILABLE, DN_IO_ERROR, DN_WORKER_CRASHED}},
    {"GET", "/v1/jobs", "list_jobs", "List jobs, newest first",
     .handle = dn_list_jobs, .query = dn_list_query, .reply = "JobList",
     .errors = {DN_STORE_UNAVAILABLE}},
    {"PATCH", "/v1/jobs/{id}", "change_job", "Change an unfinished job's priority",
     .handle = dn_change_job, .body = "JobChange", .reply = "Job",
     .errors = {OF_JOB, DN_WRONG_STATE}},
    {"DELETE", "/v1/jobs/{id}", "delete_job", "Remove a finished job's record, never its media",
     .handle = dn_delete_job, .status = 204, .errors = {OF_JOB, DN_WRONG_STATE}},
    {"POST", "/v1/jobs/{id}/cancel", "cancel_job", "Cancel a queued or running job",
     .handle = dn_cancel_job, .reply = "Job", .errors = {OF_JOB, DN_WRONG_STATE}},
    {"POST", "/v1/jobs/{id}/retry", "retry_job", "Queue a failed or canceled job as a new one",
     .handle = dn_retry_job, .status = 201, .reply = "Job",
     .errors = {OF_JOB, DN_WRONG_STATE, DN_OUTPUT_IN_USE, DN_QUEUE_FULL}},
    {"GET", "/v1/jobs/{id}/log", "get_job_log", "Get a job's messages, FFmpeg's included",
     .handle = dn_get_job_log, .content_type = "text/plain; charset=utf-8", .errors = {OF_JOB}},
    {"POST", "/v1/previews", "submit_preview", "Denoise one frame, ahead of the queue",
     .handle = dn_submit_preview, .body = "PreviewRequest", .status = 201, .reply = "Job",
     .errors = {DN_PATH_NOT_ALLOWED, DN_INPUT_NOT_FOUND, DN_QUEUE_FULL, DN_STORE_UNAVAILABLE,
                DN_STORAGE_UNAVAILABLE}},
    PICTURE("before", "Get a preview's frame as it was"),
    PICTURE("after", "Get a preview's frame denoised"),
    PICTURE("difference", "Get what a preview removed, amplified"),
    {"GET", "/v1/queue", "get_queue", "Count the jobs in each state",
     .handle = dn_get_queue, .reply = "Queue", .errors = {DN_STORE_UNAVAILABLE}},
    {"POST", "/v1/queue/pause", "pause_queue", "Let running jobs finish, and start none",
     .handle = dn_pause_queue, .reply = "Pause", .errors = {DN_STORE_UNAVAILABLE}},
    {"POST", "/v1/queue/resume", "resume_queue", "Start jobs again",
     .handle = dn_resume_queue, .reply = "Pause", .errors = {DN_STORE_UNAVAILABLE}},
    {"GET", "/v1/nodes", "list_nodes", "List the nodes that share the queue",
     .handle = dn_list_nodes, .reply = "NodeList", .errors = {DN_STORE_UNAVAILABLE}},
    {"POST", "/v1/nodes/{name}/drain", "drain_node", "Let a node finish its jobs, and start none",
     .handle = dn_drain_node, .reply = "Node", .errors = {DN_NODE_NOT_FOUND, DN_STORE_UNAVAILABLE}},
    {"POST", "/v1/nodes/{name}/resume", "resume_node", "Let a drained node start jobs again",
     .handle = dn_resume_node, .reply = "Node",
     .errors = {DN_NODE_NOT_FOUND, DN_STORE_UNAVAILABLE}},
    {"GET", "/v1/info", "get_info", "Get the version, devices, encoders and every setting",
     .handle = dn_get_info, .reply = "Info"},
    {"GET", "/healthz", "get_health", "Tell whether the daemon is alive",
     .handle = dn_get_health, .open = true, .reply = "Health"},
    {"GET", "/readyz", "get_readiness", "Tell whether the daemon can take and run jobs",
     .handle = dn_get_readiness, .open = true, .reply = "Health",
     .errors = {DN_NOT_READY, DN_STORE_UNAVAILABLE}},
    {"GET", "/metrics", "get_metrics", "Get the metrics, for Prometheus",
     .handle = dn_get_metrics, .content_type = "text/plain; version=0.0.4; charset=utf-8"},
    {"GET", "/openapi.json", "get_openapi", "Get this contract",
     .handle = dn_get_openapi, .open = true, .reply = "Contract"},
    DN_PAGE_FILES(PAGE_FILE)
    {0},
};
// clang-format on

_Static_assert(sizeof dn_routes / sizeof *dn_routes <= DN_MAX_ROUTES, "raise DN_MAX_ROUTES");

bool dn_route_matches(const struct dn_route *route, const char *path,
                      char argument[DN_ARGUMENT_MAX])
{
    const char *brace = strchr(route->path, '{');
    if (!brace)
        return !strcmp(route->path, path);
    const size_t before = (size_t)(brace - route->path);
    if (strncmp(route->path, path, before) != 0)
        return false;
    const size_t length = strcspn(path + before, "/");
    if (!length || strcmp(strchr(brace, '}') + 1, path + before + length) != 0)
        return false;
    snprintf(argument, DN_ARGUMENT_MAX, "%.*s", (int)length, path + before);
    return true;
}
