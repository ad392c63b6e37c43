/* The thread pool. Unlike OpenMP's, its idle threads never spin, which would starve the codecs. */
#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct dn_pool {
    pthread_mutex_t lock;
    pthread_cond_t work_ready, work_done;
    dn_task_fn *run;
    const void *context;
    int count;
    atomic_int next_task;
    int seats; /* helpers that may still join the current run */
    int busy;  /* helpers inside it */
    int named; /* thread numbers handed out */
    bool closing;
    int helper_count;
    pthread_t helpers[];
};

int dn_core_count(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores))
        return (int)sysconf(_SC_NPROCESSORS_ONLN);
    return CPU_COUNT(&cores);
}

static void take_tasks(struct dn_pool *pool, int thread)
{
    for (int task; (task = atomic_fetch_add(&pool->next_task, 1)) < pool->count;)
        pool->run(pool->context, task, thread);
}

static void *help(void *argument)
{
    struct dn_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    const int thread = ++pool->named;
    while (!pool->closing) {
        if (!pool->seats) {
            pthread_cond_wait(&pool->work_ready, &pool->lock);
            continue;
        }
        pool->seats--;
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        take_tasks(pool, thread);
        pthread_mutex_lock(&pool->lock);
        pool->seats = 0;
        if (!--pool->busy)
            pthread_cond_signal(&pool->work_done);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

enum dn_status dn_pool_open(struct dn_pool **out, int threads, struct dn_error *err)
{
    struct dn_pool *pool = *out = calloc(1, sizeof *pool + threads * sizeof(pthread_t));
    if (!pool)
        return dn_fail(err, DN_OUT_OF_MEMORY, "no memory for a thread pool");
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_ready, NULL);
    pthread_cond_init(&pool->work_done, NULL);
    for (; pool->helper_count < threads - 1; pool->helper_count++) {
        const int failure = pthread_create(&pool->helpers[pool->helper_count], NULL, help, pool);
        if (failure) {
            dn_pool_close(pool);
            *out = NULL;
            return dn_fail_errno(err, failure, "cannot start %d threads", threads);
        }
    }
    return DN_OK;
}

void dn_pool_close(struct dn_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work_ready);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->helper_count; i++)
        pthread_join(pool->helpers[i], NULL);
    pthread_cond_destroy(&pool->work_ready);
    pthread_cond_destroy(&pool->work_done);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void dn_pool_run(struct dn_pool *pool, int count, dn_task_fn *run, const void *context)
{
    pthread_mutex_lock(&pool->lock);
    pool->run = run;
    pool->context = context;
    pool->count = count;
    atomic_store(&pool->next_task, 0);
    if (count > 1) {
        pool->seats = count - 1;
        pthread_cond_broadcast(&pool->work_ready);
    }
    pthread_mutex_unlock(&pool->lock);

    take_tasks(pool, 0);

    /* A helper that has not woken by now is not waited for. */
    pthread_mutex_lock(&pool->lock);
    pool->seats = 0;
    while (pool->busy)
        pthread_cond_wait(&pool->work_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
