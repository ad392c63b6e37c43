/* A list of what a job has taken. */
#include "backend/arena.h"

#include <stdlib.h>
#include <string.h>

#include "kernel/common.h"

enum kind {
    HOST,
    DEVICE,
    PINNED,
    EVENT
};

struct dn_arena_block {
    struct dn_arena_block *next;
    enum kind kind;
    void *memory;
};

static void *take(struct dn_stream *stream, enum kind kind, size_t bytes)
{
    const struct dn_backend *backend = stream->device.backend;
    if (kind == EVENT)
        return backend->event_open(stream);
    if (kind == HOST)
        return calloc(1, bytes);
    void *memory = (kind == DEVICE ? backend->alloc : backend->alloc_pinned)(stream, bytes);
    if (memory && kind == DEVICE)
        backend->zero(stream, memory, bytes);
    else if (memory)
        memset(memory, 0, bytes);
    return memory;
}

static void *add(struct dn_arena *arena, enum kind kind, size_t bytes)
{
    struct dn_stream *stream = arena->stream;
    if (stream->error.status || (arena->count_only && (kind == DEVICE || kind == EVENT)))
        return NULL;
    kind = arena->count_only ? HOST : kind;
    struct dn_arena_block *block = malloc(sizeof *block);
    void *memory = block ? take(stream, kind, bytes ? bytes : 1) : NULL;
    if (!memory) {
        free(block);
        if (!stream->error.status)
            dn_fail(&stream->error, DN_OUT_OF_MEMORY, "cannot take %zu bytes of memory", bytes);
        return NULL;
    }
    *block = (struct dn_arena_block){arena->blocks, kind, memory};
    arena->blocks = block;
    return memory;
}

void *dn_arena_device(struct dn_arena *arena, size_t bytes)
{
    arena->device_bytes += bytes;
    return add(arena, DEVICE, bytes);
}

void *dn_arena_pinned(struct dn_arena *arena, size_t bytes)
{
    return add(arena, PINNED, bytes);
}

void *dn_arena_host(struct dn_arena *arena, size_t bytes)
{
    return add(arena, HOST, bytes);
}

struct dn_event *dn_arena_event(struct dn_arena *arena)
{
    return add(arena, EVENT, 0);
}

struct dn_plane dn_arena_plane(struct dn_arena *arena, int width, int height)
{
    const int stride_px = dn_align_up(width, DN_ROW_ALIGN_PX);
    uint16_t *data = dn_arena_device(arena, (size_t)stride_px * height * sizeof *data);
    return (struct dn_plane){data, width, height, stride_px};
}

struct dn_frame dn_arena_frame(struct dn_arena *arena, const struct dn_format *format)
{
    struct dn_frame frame = {0};
    for (int p = 0; p < format->planes; p++)
        frame.plane[p] =
            dn_arena_plane(arena, dn_plane_width(format, p), dn_plane_height(format, p));
    return frame;
}

void dn_arena_free(struct dn_arena *arena)
{
    struct dn_stream *stream = arena->stream;
    if (arena->blocks && !arena->count_only)
        stream->device.backend->wait(stream);
    while (arena->blocks) {
        struct dn_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        if (block->kind == DEVICE)
            stream->device.backend->free(stream, block->memory);
        else if (block->kind == PINNED)
            stream->device.backend->free_pinned(stream, block->memory);
        else if (block->kind == EVENT)
            stream->device.backend->event_close(block->memory);
        else
            free(block->memory);
        free(block);
    }
    arena->device_bytes = 0;
}
