/* Messages between the daemon and a worker, on a socket that is the worker's descriptor 3.
 *
 * Each is two 32-bit sizes, a JSON object with a "type", and then bytes of data, usually none.
 *   To a worker:    start {tag, kind, request, codec_threads, input_changed}; cancel {tag}
 *   From a worker:  hello {description, memory_bytes, streams}, or a survey's {gpus, encoders};
 *                   sick {error}; progress {tag, progress, work_done}; log {tag, line};
 *                   file {tag, name} with data; result {tag, result, warnings, error} */
#ifndef DN_WORKER_WIRE_H
#define DN_WORKER_WIRE_H

#include "base/text.h"
#include "job/json.h"

enum {
    DN_WIRE_FD = 3,
    DN_WIRE_JSON_MAX = 4 << 20,
    DN_WIRE_DATA_MAX = 256 << 20
};

struct dn_message {
    const char *type;
    const char *tag; /* empty if it has none */
    json_t *json;
    const char *data;
    size_t size;
};

/* The message lasts for the call. Returns false if it makes no sense. */
typedef bool dn_message_fn(void *context, const struct dn_message *message);

/* Adds a message to out, and takes json. False if it is NULL or too large, or memory ran out. */
bool dn_wire_pack(struct dn_text *out, json_t *json, const void *data, size_t size);

/* Adds bytes to those pending and hands over each whole message. False on nonsense. */
bool dn_wire_feed(struct dn_text *pending, const char *bytes, size_t size, dn_message_fn *receive,
                  void *context);

#endif
