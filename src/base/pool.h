/* Threads that share out a numbered set of tasks, and sleep in between. */
#ifndef DN_BASE_POOL_H
#define DN_BASE_POOL_H

#include "base/error.h"

struct dn_pool;

/* thread is below the pool's thread count, and no two tasks have the same one at once. */
typedef void dn_task_fn(const void *context, int task, int thread);

/* The cores that this process may use. */
int dn_core_count(void);

/* The count includes the thread that calls dn_pool_run. */
enum dn_status dn_pool_open(struct dn_pool **out, int threads, struct dn_error *err);
void dn_pool_close(struct dn_pool *pool);

/* Runs tasks 0 to count - 1 and returns when all are done. One caller at a time. */
void dn_pool_run(struct dn_pool *pool, int count, dn_task_fn *run, const void *context);

#endif
