/* Threads that read submissions and check their paths, so that slow storage stops only them. */
#ifndef DN_HTTP_CHECKER_H
#define DN_HTTP_CHECKER_H

#include <uv.h>

#include "job/intake.h"

struct dn_checker;

/* Runs once, on the loop. err->status is DN_OK on success. Both are lent for the call. */
typedef void dn_checked_fn(void *context, const struct dn_intake *intake,
                           const struct dn_error *err);

/* NULL if memory has run out. */
struct dn_checker *dn_checker_open(uv_loop_t *loop, const struct dn_roots *roots,
                                   uint64_t timeout_ms);

/* Parses a copy of body and passes it to read. Past the timeout, the answer is
 * DN_STORAGE_UNAVAILABLE. done may run before this returns. */
void dn_checker_add(struct dn_checker *checker, dn_intake_fn *read, const char *body, size_t size,
                    dn_checked_fn *done, void *context);

/* Answers all that is pending, and does not wait for a thread that storage holds. The loop must
 * then run once more. Accepts NULL. */
void dn_checker_close(struct dn_checker *checker);

#endif
