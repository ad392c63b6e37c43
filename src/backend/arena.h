/* Memory that is taken when a job opens and given back all at once. */
#ifndef DN_BACKEND_ARENA_H
#define DN_BACKEND_ARENA_H

#include "backend/backend.h"
#include "base/frame.h"

/* Start from {.stream = stream}. All memory comes zeroed. A failure returns NULL and is kept as the
 * stream's error, so a run of calls needs one check at its end. */
struct dn_arena {
    struct dn_stream *stream;
    struct dn_arena_block *blocks;
    size_t device_bytes;
    bool count_only; /* adds up device_bytes, and returns NULL for device memory */
};

void *dn_arena_device(struct dn_arena *arena, size_t bytes);
void *dn_arena_pinned(struct dn_arena *arena, size_t bytes);
void *dn_arena_host(struct dn_arena *arena, size_t bytes);
struct dn_event *dn_arena_event(struct dn_arena *arena);
struct dn_plane dn_arena_plane(struct dn_arena *arena, int width, int height);
struct dn_frame dn_arena_frame(struct dn_arena *arena, const struct dn_format *format);

/* Waits for the stream first. */
void dn_arena_free(struct dn_arena *arena);

#endif
