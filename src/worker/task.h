/* One request on one of a worker's threads. */
#ifndef DN_WORKER_TASK_H
#define DN_WORKER_TASK_H

#include <uv.h>

#include "pipeline/pipeline.h"
#include "worker/wire.h"

struct dn_task {
    json_t *start; /* the daemon's message */
    const char *tag;
    const struct dn_roots *roots;
    struct dn_stream *stream; /* NULL to plan */
    double settle_seconds;
    uv_mutex_t *send_mutex;
    _Atomic double *rest_until; /* shared by the worker's tasks; as in struct dn_run */
    atomic_bool cancel;
    atomic_int log_lines;
};

/* Does the work, and returns the result message. */
json_t *dn_task_run(struct dn_task *task);

/* Sends a message to the daemon, and takes json. False if it is too large. Ends the process if the
 * daemon has gone. */
bool dn_worker_send(uv_mutex_t *send_mutex, json_t *json, const void *data, size_t size);

#endif
