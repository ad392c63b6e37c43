/* A short queue of frames from one thread to another. */
#ifndef DN_MEDIA_QUEUE_H
#define DN_MEDIA_QUEUE_H

#include <pthread.h>

#include "media/compat.h"

enum {
    DN_QUEUE_FRAMES = 3
};

struct dn_frame_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    AVFrame *frames[DN_QUEUE_FRAMES];
    int64_t pushed, popped;
    bool ended;
};

/* False when there is no memory. Free it even so. */
bool dn_frame_queue_init(struct dn_frame_queue *queue);
void dn_frame_queue_free(struct dn_frame_queue *queue);

/* Moves the frame in, sleeping while the queue is full. False once it has been ended. */
bool dn_frame_queue_push(struct dn_frame_queue *queue, AVFrame *frame);

/* Moves the oldest out, sleeping while there is none. False when it is empty and has been ended. */
bool dn_frame_queue_pop(struct dn_frame_queue *queue, AVFrame *frame);

/* Either side may end it. */
void dn_frame_queue_end(struct dn_frame_queue *queue);

#endif
