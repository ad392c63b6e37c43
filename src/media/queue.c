/* A ring under one lock. */
#include "media/queue.h"

bool dn_frame_queue_init(struct dn_frame_queue *queue)
{
    *queue = (struct dn_frame_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    for (int i = 0; i < DN_QUEUE_FRAMES; i++)
        if (!(queue->frames[i] = av_frame_alloc()))
            return false;
    return true;
}

void dn_frame_queue_free(struct dn_frame_queue *queue)
{
    for (int i = 0; i < DN_QUEUE_FRAMES; i++)
        av_frame_free(&queue->frames[i]);
}

bool dn_frame_queue_push(struct dn_frame_queue *queue, AVFrame *frame)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->pushed - queue->popped == DN_QUEUE_FRAMES && !queue->ended)
        pthread_cond_wait(&queue->changed, &queue->lock);
    const bool open = !queue->ended;
    if (open)
        av_frame_move_ref(queue->frames[queue->pushed++ % DN_QUEUE_FRAMES], frame);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
    return open;
}

bool dn_frame_queue_pop(struct dn_frame_queue *queue, AVFrame *frame)
{
    av_frame_unref(frame);
    pthread_mutex_lock(&queue->lock);
    while (queue->pushed == queue->popped && !queue->ended)
        pthread_cond_wait(&queue->changed, &queue->lock);
    const bool any = queue->pushed > queue->popped;
    if (any)
        av_frame_move_ref(frame, queue->frames[queue->popped++ % DN_QUEUE_FRAMES]);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
    return any;
}

void dn_frame_queue_end(struct dn_frame_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->ended = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}
