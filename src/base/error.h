/* Every way that work can fail, and the message that says why. */
#ifndef DN_BASE_ERROR_H
#define DN_BASE_ERROR_H

#include <stdbool.h>

/* Name, the code that clients see, HTTP status, whether trying again may help, title. */
#define DN_STATUSES(X)                                                                             \
    X(DN_INVALID_JSON, "invalid_json", 400, false, "The body is not valid JSON")                   \
    X(DN_BAD_REQUEST, "bad_request", 400, false, "The request is malformed")                       \
    X(DN_ORIGIN_NOT_ALLOWED, "origin_not_allowed", 403, false, "The origin is not allowed")        \
    X(DN_NOT_FOUND, "not_found", 404, false, "There is no such endpoint")                          \
    X(DN_METHOD_NOT_ALLOWED, "method_not_allowed", 405, false, "The method is not allowed")        \
    X(DN_STORAGE_UNAVAILABLE, "storage_unavailable", 503, true, "The media cannot be reached")     \
    X(DN_UNREACHABLE, "unreachable", 503, true, "The daemon cannot be reached")                    \
    X(DN_UNAUTHORIZED, "unauthorized", 401, false, "A valid token is required")                    \
    X(DN_PATH_NOT_ALLOWED, "path_not_allowed", 403, false, "The path is not allowed")              \
    X(DN_JOB_NOT_FOUND, "job_not_found", 404, false, "There is no such job")                       \
    X(DN_BODY_TOO_LARGE, "body_too_large", 413, false, "The body is too large")                    \
    X(DN_OUTPUT_EXISTS, "output_exists", 409, false, "The output already exists")                  \
    X(DN_OUTPUT_IN_USE, "output_in_use", 409, false, "Another job writes this output")             \
    X(DN_WRONG_STATE, "wrong_state", 409, false, "The job's state does not allow this")            \
    X(DN_INVALID_FIELD, "invalid_field", 422, false, "A setting is not valid")                     \
    X(DN_INPUT_NOT_FOUND, "input_not_found", 422, false, "The input does not exist")               \
    X(DN_OUTPUT_IS_INPUT, "output_is_input", 422, false, "The output is the input")                \
    X(DN_IDEMPOTENCY_MISMATCH, "idempotency_mismatch", 422, false, "The key names another job")    \
    X(DN_QUEUE_FULL, "queue_full", 429, true, "The queue is full")                                 \
    X(DN_SHUTTING_DOWN, "shutting_down", 503, true, "The daemon is shutting down")                 \
    X(DN_STORE_UNAVAILABLE, "store_unavailable", 503, true, "The queue cannot be reached")         \
    X(DN_NOT_READY, "not_ready", 503, true, "No device is in service")                             \
    X(DN_NODE_NOT_FOUND, "node_not_found", 404, false, "There is no such node")                    \
    X(DN_INPUT_UNREADABLE, "input_unreadable", 422, false, "The input cannot be read")             \
    X(DN_NO_VIDEO_STREAM, "no_video_stream", 422, false, "The input holds no video")               \
    X(DN_INPUT_TRUNCATED, "input_truncated", 422, false, "The input ends early")                   \
    X(DN_INPUT_CORRUPT, "input_corrupt", 422, false, "The input is damaged")                       \
    X(DN_FORMAT_CHANGED, "format_changed", 422, false, "The picture's format changes")             \
    X(DN_UNSUPPORTED_FORMAT, "unsupported_format", 422, false, "The format is not supported")      \
    X(DN_INPUT_TOO_LARGE, "input_too_large", 422, false, "The input is past a limit")              \
    X(DN_STREAM_NOT_STORABLE, "stream_not_storable", 422, false,                                   \
      "The output cannot hold a stream")                                                           \
    X(DN_VERIFICATION_FAILED, "verification_failed", 500, false, "The output failed its check")    \
    X(DN_INPUT_CHANGED, "input_changed", 409, true, "The input changed during the job")            \
    X(DN_DISK_FULL, "disk_full", 507, true, "The disk is full")                                    \
    X(DN_IO_ERROR, "io_error", 500, true, "Reading or writing failed")                             \
    X(DN_OUT_OF_MEMORY, "out_of_memory", 500, true, "The host is out of memory")                   \
    X(DN_GPU_OUT_OF_MEMORY, "gpu_out_of_memory", 500, true, "The GPU is out of memory")            \
    X(DN_GPU_FAILURE, "gpu_failure", 500, true, "The GPU failed")                                  \
    X(DN_WORKER_CRASHED, "worker_crashed", 500, true, "The worker crashed")                        \
    X(DN_STALLED, "stalled", 500, true, "The job stopped making progress")                         \
    X(DN_CANCELED, "canceled", 409, false, "The job was canceled")

enum dn_status {
    DN_OK,
#define DN_STATUS_NAME(name, ...) name,
    DN_STATUSES(DN_STATUS_NAME)
#undef DN_STATUS_NAME
    DN_STATUS_COUNT
};

struct dn_status_info {
    const char *code;
    int http_status;
    bool retryable;
    const char *title;
};

struct dn_error {
    enum dn_status status;
    char message[1024]; /* may quote file names, so it need not be valid UTF-8 */
    char pointer[128];  /* JSON pointer to the field at fault, or empty */
};

const struct dn_status_info *dn_status_info(enum dn_status status);

/* Records the cause in err, clears its pointer, and returns status. */
enum dn_status dn_fail(struct dn_error *err, enum dn_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for a failed system call: picks the status from errno_value and appends its text. */
enum dn_status dn_fail_errno(struct dn_error *err, int errno_value, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Names the request's field that is at fault, and returns err's status. */
enum dn_status dn_blame(struct dn_error *err, const char *pointer);

#endif
