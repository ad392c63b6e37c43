/* The daemon's end of a worker process. */
#ifndef DN_DAEMON_CHILD_H
#define DN_DAEMON_CHILD_H

#include <sys/queue.h>
#include <uv.h>

#include "worker/wire.h"
#include "worker/worker.h"

struct dn_child;

/* Every child that has not been reaped, and what they all start with. */
struct dn_children {
    uv_loop_t *loop;
    const struct dn_roots *roots;
    int lock_fd; /* each inherits it, so the lock on it lasts as long as any of them */
    void (*reaped)(void *context);
    void *context;
    LIST_HEAD(, dn_child) list;
};

struct dn_child_owner {
    dn_message_fn *receive; /* a child that sends nonsense is killed */
    /* Comes after its last message; how is such as "was killed by signal 11 (Segmentation fault)".
     * The child is then no longer the owner's. */
    void (*ended)(void *context, const char *how);
    void *context;
};

enum dn_status dn_child_start(struct dn_child **out, struct dn_children *children,
                              const struct dn_worker_options *options, struct dn_child_owner owner,
                              struct dn_error *err);

/* Takes json. A child that cannot be told is killed. */
void dn_child_send(struct dn_child *child, json_t *json);

/* Ends the ownership: no callback follows. The child is killed, or else asked to exit. */
void dn_child_release(struct dn_child *child, bool kill);

/* Kills those that are left and does not wait, since one that is stuck in the kernel may stay. */
void dn_children_close(struct dn_children *children);

#endif
