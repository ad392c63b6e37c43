/* Inside the store: an operation, and the request that carries it to a database thread. */
#ifndef DN_STORE_CALL_H
#define DN_STORE_CALL_H

#include "base/text.h"
#include "store/db.h"
#include "store/store.h"

/* States and kinds as SQL literals: an engine uses a partial index only for a literal. */
#define QUEUED "0"
#define RUNNING "1"
#define SUCCEEDED "2"
#define FAILED "3"
#define CANCELED "4"
#define UNFINISHED "state < 2"
#define PLAIN_JOB "kind = 0"
_Static_assert(DN_JOB_QUEUED == 0 && DN_JOB_RUNNING == 1 && DN_JOB_SUCCEEDED == 2 &&
                   DN_JOB_FAILED == 3 && DN_JOB_CANCELED == 4 && DN_KIND_JOB == 0,
               "these values are stored");

/* Each lane is a thread with a connection, so no lane waits for another. */
enum dn_lane_name {
    DN_LANE_WRITE,
    DN_LANE_READ,
    DN_LANE_SCAN, /* reads whose time grows with the queue */
    DN_LANE_COUNT
};

/* What a lane's thread keeps from one request to the next. */
struct dn_session {
    struct dn_db db;
    int max_queued;
    int64_t unfinished;    /* the last count, plus this node's submissions since */
    int64_t counted_at_ms; /* 0 before the first count */
    bool may_have_fewer;   /* a job has ended since the count */
    uint64_t last_id_stamp;
};

struct dn_call {
    struct dn_call *next;
    const struct dn_operation *operation;
    dn_reply_fn *done;
    void *context;
    struct dn_reply reply;
    struct dn_text body; /* becomes the reply's */
    unsigned events;     /* a bit for each enum dn_store_event that the commit raises */
    max_align_t args[];
};

/* run shares its transaction with other requests, and may be rolled back and called again. So it
 * refuses, through request->reply.error, only before it has changed anything. */
struct dn_operation {
    void (*run)(struct dn_session *session, struct dn_call *request, const void *args);
    enum dn_lane_name lane;
    size_t args_size;
    /* The pointers in args to what must be copied, up to the first empty entry. */
    struct dn_copied {
        bool used;
        size_t offset;
        size_t size_offset; /* of the size_t that counts its bytes; 0 for a string */
    } copied[9];
};

// clang-format off
#define DN_STRING(type, field) {true, offsetof(type, field), 0}
#define DN_BYTES(type, field, size) {true, offsetof(type, field), offsetof(type, size)}
// clang-format on

void dn_store_post(struct dn_store *store, const struct dn_operation *operation, const void *args,
                   dn_reply_fn *done, void *context);

/* The arguments of the many operations that name one thing. */
struct dn_target {
    const char *id, *name;
    int64_t number;
};

void dn_store_post_target(struct dn_store *store, const struct dn_operation *operation,
                          struct dn_target target, dn_reply_fn *done, void *context);

#define DN_TARGET_OPERATION(function, lane_name)                                                   \
    {                                                                                              \
        function, lane_name, sizeof(struct dn_target),                                             \
            {DN_STRING(struct dn_target, id), DN_STRING(struct dn_target, name)},                  \
    }

#endif
