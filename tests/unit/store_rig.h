/* A store on either engine, with requests that block until they are answered. */
#ifndef DN_TESTS_STORE_RIG_H
#define DN_TESTS_STORE_RIG_H

#include <check.h>
#include <jansson.h>

#include "store/lease.h"
#include "worker/wire.h"

struct answer {
    bool arrived;
    struct dn_reply reply; /* its body lasts until the test ends */
    json_t *json;          /* likewise; NULL if the body is not JSON */
};

struct store_rig {
    uv_loop_t loop;
    char address[512];
    struct dn_store *store;
};

extern struct store_rig rig;

/* A case whose tests each get an empty queue in rig. Run from the repository's root. */
TCase *rig_case(bool postgres);

/* Another node's handle on the same queue, which is closed with the test. */
struct dn_store *rig_open_store(int max_queued);

struct answer *rig_new_answer(void);
void rig_receive(void *context, struct dn_reply *reply);
struct answer *rig_await(struct answer *answer);

/* SEND(dn_store_get, store, id) makes a request; ASK(dn_store_get, id) also awaits its answer. */
#define SEND(request, ...)                                                                         \
    __extension__({                                                                                \
        struct answer *sent_ = rig_new_answer();                                                   \
        request(__VA_ARGS__, rig_receive, sent_);                                                  \
        sent_;                                                                                     \
    })
#define ASK(request, ...) rig_await(SEND(request, rig.store, ##__VA_ARGS__))

#define assert_status(answer, expected) ck_assert_int_eq((answer)->reply.error.status, expected)
#define assert_text(answer, name, expected)                                                        \
    ck_assert_str_eq(dn_member_text((answer)->json, name), expected)

#endif
