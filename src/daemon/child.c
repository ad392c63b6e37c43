/* Starts this program again as a worker, carries messages, and reaps it. */
#include "daemon/child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct dn_child {
    LIST_ENTRY(dn_child) link;
    struct dn_children *children;
    uv_process_t process;
    uv_pipe_t pipe;
    uv_shutdown_t shutdown;
    struct dn_child_owner owner; /* zero once released */
    struct dn_text pending;
    bool exited, at_eof;
    int open_handles;
    char how[96];
    char buffer[65536];
};

struct outgoing {
    uv_write_t write;
    struct dn_text bytes;
};

static void on_closed(uv_handle_t *handle)
{
    struct dn_child *child = handle->data;
    if (--child->open_handles)
        return;
    dn_text_clear(&child->pending);
    free(child);
}

static void close_child(struct dn_child *child)
{
    LIST_REMOVE(child, link);
    child->owner = (struct dn_child_owner){0};
    uv_close((uv_handle_t *)&child->process, on_closed);
    uv_close((uv_handle_t *)&child->pipe, on_closed);
}

/* The exit can be reported before the last bytes have been read. */
static void finish_if_gone(struct dn_child *child)
{
    if (!child->exited || !child->at_eof)
        return;
    const struct dn_child_owner owner = child->owner;
    close_child(child);
    if (owner.ended)
        owner.ended(owner.context, child->how);
    child->children->reaped(child->children->context);
}

static void kill_child(struct dn_child *child, const char *how)
{
    if (!*child->how)
        snprintf(child->how, sizeof child->how, "%s", how);
    if (!child->exited)
        uv_process_kill(&child->process, SIGKILL);
}

static void on_exit_status(uv_process_t *process, int64_t status, int signal_number)
{
    struct dn_child *child = process->data;
    child->exited = true;
    if (!*child->how && signal_number)
        snprintf(child->how, sizeof child->how, "was killed by signal %d (%s)", signal_number,
                 strsignal(signal_number));
    else if (!*child->how)
        snprintf(child->how, sizeof child->how, "exited with status %d", (int)status);
    finish_if_gone(child);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct dn_child *child = handle->data;
    *buffer = uv_buf_init(child->buffer, sizeof child->buffer);
}

static bool pass_on(void *context, const struct dn_message *message)
{
    const struct dn_child *child = context;
    return !child->owner.receive || child->owner.receive(child->owner.context, message);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    struct dn_child *child = stream->data;
    if (count >= 0 && dn_wire_feed(&child->pending, buffer->base, (size_t)count, pass_on, child))
        return;
    if (count >= 0)
        kill_child(child, "sent a message that makes no sense");
    uv_read_stop(stream);
    child->at_eof = true;
    finish_if_gone(child);
}

static int spawn(struct dn_child *child, const struct dn_children *children,
                 const struct dn_worker_options *options)
{
    char flags[5][48];
    snprintf(flags[0], sizeof *flags, "--device=%s", options->device);
    snprintf(flags[1], sizeof *flags, "--survey=%s", options->survey ? "true" : "false");
    snprintf(flags[2], sizeof *flags, "--streams=%d", options->streams);
    snprintf(flags[3], sizeof *flags, "--cores=%d", options->cores ? options->cores : 1);
    snprintf(flags[4], sizeof *flags, "--settle-seconds=%.3f", options->settle_seconds);
    char *words[7 + DN_MAX_ROOTS + 1] = {"denoised", "worker", flags[0], flags[1],
                                         flags[2],   flags[3], flags[4]};
    memcpy(words + 7, children->roots->path, (size_t)children->roots->count * sizeof *words);
    uv_stdio_container_t files[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO},
        {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO},
        [DN_WIRE_FD] = {.flags = UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE,
                        .data.stream = (uv_stream_t *)&child->pipe},
        {.flags = UV_INHERIT_FD, .data.fd = children->lock_fd},
    };
    /* This name stays the running build when an upgrade replaces the file. */
    const uv_process_options_t process = {.exit_cb = on_exit_status,
                                          .file = "/proc/self/exe",
                                          .args = words,
                                          .stdio_count = sizeof files / sizeof *files,
                                          .stdio = files};
    return uv_spawn(children->loop, &child->process, &process);
}

enum dn_status dn_child_start(struct dn_child **out, struct dn_children *children,
                              const struct dn_worker_options *options, struct dn_child_owner owner,
                              struct dn_error *err)
{
    struct dn_child *child = calloc(1, sizeof *child);
    if (!child)
        return dn_fail(err, DN_OUT_OF_MEMORY, "there is no memory for a worker");
    uv_pipe_init(children->loop, &child->pipe, false);
    const int code = spawn(child, children, options);
    child->process.data = child->pipe.data = child;
    child->open_handles = 2;
    child->children = children;
    child->owner = owner;
    LIST_INSERT_HEAD(&children->list, child, link);
    if (code) {
        close_child(child);
        return dn_fail_errno(err, -code, "cannot start a worker");
    }
    uv_read_start((uv_stream_t *)&child->pipe, lend_buffer, on_read);
    *out = child;
    return DN_OK;
}

static void free_outgoing(uv_write_t *write, int status)
{
    (void)status; /* a write fails when the child has gone, which reading shows too */
    struct outgoing *outgoing = (struct outgoing *)write;
    dn_text_clear(&outgoing->bytes);
    free(outgoing);
}

void dn_child_send(struct dn_child *child, json_t *json)
{
    struct dn_text bytes = {0};
    struct outgoing *outgoing =
        dn_wire_pack(&bytes, json, NULL, 0) ? malloc(sizeof *outgoing) : NULL;
    const uv_buf_t buffer = uv_buf_init(bytes.data, (unsigned)bytes.size);
    if (outgoing) {
        outgoing->bytes = bytes;
        if (!uv_write(&outgoing->write, (uv_stream_t *)&child->pipe, &buffer, 1, free_outgoing))
            return;
    }
    dn_text_clear(&bytes);
    free(outgoing);
    kill_child(child, "");
}

void dn_child_release(struct dn_child *child, bool kill)
{
    child->owner = (struct dn_child_owner){0};
    if (kill || uv_shutdown(&child->shutdown, (uv_stream_t *)&child->pipe, NULL))
        kill_child(child, "");
}

void dn_children_close(struct dn_children *children)
{
    for (struct dn_child *child; (child = LIST_FIRST(&children->list));) {
        kill_child(child, "");
        close_child(child);
    }
}
