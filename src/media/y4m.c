/* Writing y4m frames. On a RAM disk one core's copying would set the pace, and pwrite locks the
 * file, so several threads each copy whole frames into mappings of it. */
#include "media/y4m.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "media/io.h"
#include "media/queue.h"

enum {
    MAX_COPIERS = 4, /* more only contend for the page tables */
    LEAST_MAPPED_BYTES = 1 << 20,
};

static const uint8_t mark[6] = "FRAME\n";

struct copier {
    struct dn_y4m_writer *writer;
    pthread_t thread;
    AVFrame *frame;
};

struct dn_y4m_writer {
    AVIOContext *io;
    int fd, wanted_copiers, copier_count;
    struct copier copiers[MAX_COPIERS];
    struct dn_frame_queue queue; /* of frames whose opaque is their mapping */
    AVFrame *frame;
};

static struct dn_layout tight_layout(const AVFrame *frame)
{
    return dn_layout_make(frame->format, frame->width, frame->height, 1);
}

static void *copy_frames(void *context)
{
    struct copier *copier = context;
    const AVFrame *frame = copier->frame;
    while (dn_frame_queue_pop(&copier->writer->queue, copier->frame)) {
        uint8_t *to = frame->opaque;
        const size_t bytes = tight_layout(frame).bytes, lead = (uintptr_t)to % getpagesize();
        memcpy(to, mark, sizeof mark);
        memcpy(to + sizeof mark, frame->data[0], bytes);
        munmap(to - lead, lead + sizeof mark + bytes);
    }
    return NULL;
}

static bool has_copiers(struct dn_y4m_writer *writer)
{
    for (; writer->wanted_copiers; writer->wanted_copiers--) {
        struct copier *copier = &writer->copiers[writer->copier_count];
        *copier = (struct copier){.writer = writer, .frame = av_frame_alloc()};
        if (copier->frame && !pthread_create(&copier->thread, NULL, copy_frames, copier))
            writer->copier_count++;
        else
            av_frame_free(&copier->frame);
    }
    return writer->copier_count;
}

struct dn_y4m_writer *dn_y4m_open(AVIOContext *io, int fd, int threads)
{
    struct dn_y4m_writer *writer = av_malloc(sizeof *writer);
    if (!writer)
        return NULL;
    *writer = (struct dn_y4m_writer){.io = io, .fd = fd, .frame = av_frame_alloc()};
    if (threads >= 6 && dn_io_is_in_memory(io))
        writer->wanted_copiers = FFMIN(threads / 2, MAX_COPIERS);
    if (!dn_frame_queue_init(&writer->queue) || !writer->frame)
        dn_y4m_close(&writer);
    return writer;
}

void dn_y4m_close(struct dn_y4m_writer **closing)
{
    struct dn_y4m_writer *writer = *closing;
    if (!writer)
        return;
    dn_frame_queue_end(&writer->queue);
    for (int i = 0; i < writer->copier_count; i++) {
        pthread_join(writer->copiers[i].thread, NULL);
        av_frame_free(&writer->copiers[i].frame);
    }
    dn_frame_queue_free(&writer->queue);
    av_frame_free(&writer->frame);
    av_freep(closing);
}

/* The space is taken first, since a full disk would kill a thread that wrote to the mapping. */
static enum dn_status hand_over(struct dn_y4m_writer *writer, const AVFrame *frame, int64_t bytes,
                                struct dn_error *err)
{
    avio_flush(writer->io);
    const int64_t position = avio_tell(writer->io), lead = position % getpagesize();
    if (av_frame_ref(writer->frame, frame) < 0)
        return dn_fail_memory(err);
    int cause;
    while ((cause = posix_fallocate(writer->fd, position, bytes)) == EINTR)
        continue;
    uint8_t *mapping = cause ? MAP_FAILED
                             : mmap(NULL, lead + bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                                    writer->fd, position - lead);
    if (mapping == MAP_FAILED)
        return dn_fail_errno(err, cause ? cause : errno, "cannot write the output");
    writer->frame->opaque = mapping + lead;
    dn_frame_queue_push(&writer->queue, writer->frame);
    avio_seek(writer->io, position + bytes, SEEK_SET);
    return DN_OK;
}

enum dn_status dn_y4m_write(struct dn_y4m_writer *writer, const AVFrame *frame,
                            struct dn_error *err)
{
    AVIOContext *io = writer->io;
    const struct dn_layout tight = tight_layout(frame);
    uint8_t *planes[4];
    dn_layout_point(&tight, frame->data[0], planes);
    const bool whole = !memcmp(planes, frame->data, sizeof planes) &&
                       !memcmp(tight.linesize, frame->linesize, sizeof tight.linesize);
    if (whole && tight.bytes >= LEAST_MAPPED_BYTES && has_copiers(writer))
        return hand_over(writer, frame, (int64_t)(sizeof mark + tight.bytes), err);
    avio_write(io, mark, sizeof mark);
    io->direct = whole;
    if (whole)
        avio_write(io, frame->data[0], (int)tight.bytes);
    for (int p = 0; p < 4 && planes[p] && !whole; p++)
        for (int y = 0; y < dn_pixels_plane_rows(frame->format, p, frame->height); y++)
            avio_write(io, frame->data[p] + (ptrdiff_t)y * frame->linesize[p], tight.linesize[p]);
    io->direct = false;
    return DN_OK;
}
