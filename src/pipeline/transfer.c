/* Rings of device buffers, ordered by events. */
#include "pipeline/transfer.h"

#include "media/hardware.h"

static const struct dn_backend *backend_of(const struct dn_transfer *transfer)
{
    return transfer->stream->device.backend;
}

static bool is_direct(const struct dn_transfer *transfer)
{
    return backend_of(transfer)->shares_host_memory;
}

static enum dn_status check(struct dn_transfer *transfer, struct dn_error *err)
{
    struct dn_stream *failed =
        transfer->stream->error.status ? transfer->stream : &transfer->copier;
    return failed->error.status ? dn_stream_wait(failed, err) : DN_OK;
}

static enum dn_status open_ring(struct dn_transfer *transfer, struct dn_stream *stream,
                                const struct dn_layout *layout, int slots, struct dn_error *err)
{
    const struct dn_backend *backend = stream->device.backend;
    transfer->stream = stream;
    transfer->layout = *layout;
    transfer->slot_count = slots;
    if (!is_direct(transfer) && dn_stream_open(&transfer->copier, &stream->device, 1, err))
        return err->status;
    for (struct dn_slot *slot = transfer->slots; slot < transfer->slots + slots; slot++) {
        slot->held = av_frame_alloc();
        if (!slot->held)
            return dn_fail_memory(err);
        slot->filled = backend->event_open(stream);
        slot->emptied = backend->event_open(stream);
        if (!is_direct(transfer) && !transfer->device_frames)
            slot->memory = backend->alloc(stream, layout->bytes);
        if (slot->memory) /* the gaps between rows are copied too */
            backend->zero(stream, slot->memory, layout->bytes);
    }
    return dn_stream_wait(stream, err); /* the memory is then there for the copier too */
}

enum dn_status dn_upload_open(struct dn_transfer *up, struct dn_stream *stream,
                              const struct dn_layout *layout, struct dn_error *err)
{
    return open_ring(up, stream, layout, DN_UPLOAD_SLOTS, err);
}

enum dn_status dn_download_open(struct dn_transfer *down, struct dn_stream *stream,
                                const struct dn_layout *layout, AVBufferRef *device_frames,
                                struct dn_error *err)
{
    /* Encoders read whole blocks, past the last row. */
    const size_t margin_bytes = 64 * (size_t)layout->linesize[0];
    down->device_frames = device_frames;
    down->blocks = dn_pinned_pool(stream, layout->bytes + margin_bytes);
    return down->blocks ? open_ring(down, stream, layout, DN_DOWNLOAD_SLOTS, err)
                        : dn_fail_memory(err);
}

void dn_transfer_close(struct dn_transfer *transfer)
{
    struct dn_error ignored;
    if (transfer->stream)
        dn_stream_wait(transfer->stream, &ignored);
    if (transfer->copier.handle)
        dn_stream_wait(&transfer->copier, &ignored);
    for (int i = 0; i < transfer->slot_count; i++) {
        struct dn_slot *slot = &transfer->slots[i];
        av_frame_free(&slot->held);
        if (slot->filled)
            backend_of(transfer)->event_close(slot->filled);
        if (slot->emptied)
            backend_of(transfer)->event_close(slot->emptied);
        if (slot->memory)
            backend_of(transfer)->free(transfer->stream, slot->memory);
    }
    av_buffer_pool_uninit(&transfer->blocks);
    dn_stream_close(&transfer->copier);
}

static struct dn_slot *current(struct dn_transfer *transfer)
{
    return &transfer->slots[transfer->begun % transfer->slot_count];
}

static void copy_plane(struct dn_stream *stream, const struct dn_layout *layout, int plane,
                       uint8_t *to, const uint8_t *from, int from_stride)
{
    const size_t rows = dn_pixels_plane_rows(layout->pixels, plane, layout->height),
                 row_bytes = dn_layout_make(layout->pixels, layout->width, layout->height, 1)
                                 .linesize[plane],
                 stride = layout->linesize[plane];
    const struct dn_backend *backend = stream->device.backend;
    if (from_stride == layout->linesize[plane])
        backend->copy(stream,
                      &(struct dn_copy){to, from, 0, 0, (rows - 1) * stride + row_bytes, 1});
    else if (from_stride > 0)
        backend->copy(stream, &(struct dn_copy){to, from, stride, from_stride, row_bytes, rows});
    for (size_t y = 0; from_stride < 0 && y < rows; y++)
        backend->copy(stream, &(struct dn_copy){to + y * stride, from + (ptrdiff_t)y * from_stride,
                                                0, 0, row_bytes, 1});
}

static struct dn_image upload(struct dn_transfer *up, uint8_t *memory, const AVFrame *frame)
{
    uint8_t *data[4];
    int linesize[4];
    dn_layout_point(&up->layout, memory, data);
    for (int p = 0; p < 4; p++) {
        /* A picture that is stored bottom up travels so. */
        const int last_row = dn_pixels_plane_rows(frame->format, p, frame->height) - 1;
        const ptrdiff_t flip = frame->linesize[p] < 0 ? last_row : 0;
        linesize[p] = flip ? -up->layout.linesize[p] : up->layout.linesize[p];
        if (!data[p])
            continue;
        copy_plane(&up->copier, &up->layout, p, data[p], frame->data[p] + flip * frame->linesize[p],
                   abs(frame->linesize[p]));
        data[p] -= flip * linesize[p];
    }
    return dn_pixels_image(frame->format, data, linesize);
}

enum dn_status dn_upload_begin(struct dn_transfer *up, AVFrame *frame, struct dn_image *image,
                               struct dn_error *err)
{
    struct dn_slot *slot = current(up);
    if (backend_of(up)->event_wait(slot->emptied, err))
        return err->status;
    av_frame_unref(slot->held);
    av_frame_move_ref(slot->held, frame);
    const AVFrame *held = slot->held;
    if (held->format == AV_PIX_FMT_CUDA)
        *image = dn_pixels_image(dn_hardware_pixels(held), held->data, held->linesize);
    else if (is_direct(up))
        *image = dn_pixels_image(held->format, held->data, held->linesize);
    else
        *image = upload(up, slot->memory, held);
    if (!is_direct(up)) { /* NVDEC's last step is on the copier too */
        backend_of(up)->event_record(&up->copier, slot->filled);
        backend_of(up)->event_follow(up->stream, slot->filled);
    }
    return check(up, err);
}

void dn_upload_end(struct dn_transfer *up)
{
    struct dn_slot *slot = current(up);
    backend_of(up)->event_record(up->stream, slot->emptied);
    if (is_direct(up))
        av_frame_unref(slot->held);
    up->begun++;
}

enum dn_status dn_download_begin(struct dn_transfer *down, const AVFrame *source, AVFrame *out,
                                 struct dn_image *image, struct dn_error *err)
{
    const struct dn_layout *layout = &down->layout;
    struct dn_slot *slot = current(down);
    if (down->device_frames) {
        if (dn_hardware_take_frame(down->device_frames, out, err))
            return err->status;
        out->width = layout->width;
        out->height = layout->height;
        *image = dn_pixels_image(dn_hardware_pixels(out), out->data, out->linesize);
        return DN_OK;
    }
    if (!dn_layout_attach(layout, down->blocks, out))
        return dn_fail_memory(err);
    out->format = layout->pixels;
    out->width = layout->width;
    out->height = layout->height;
    uint8_t *data[4];
    dn_layout_point(layout, is_direct(down) ? out->data[0] : slot->memory, data);
    *image = dn_pixels_image(layout->pixels, data, layout->linesize);
    const int carried = dn_pixels_carried_plane(layout->pixels);
    if (carried < 0)
        return DN_OK;
    av_frame_unref(slot->held);
    copy_plane(down->stream, layout, carried, data[carried], source->data[carried],
               source->linesize[carried]);
    return is_direct(down) || av_frame_ref(slot->held, source) >= 0 ? DN_OK : dn_fail_memory(err);
}

enum dn_status dn_download_end(struct dn_transfer *down, const AVFrame *out, struct dn_error *err)
{
    const struct dn_backend *backend = backend_of(down);
    struct dn_slot *slot = current(down);
    down->begun++;
    if (!slot->memory) {
        backend->event_record(down->stream, slot->emptied);
        return check(down, err);
    }
    backend->event_record(down->stream, slot->filled);
    backend->event_follow(&down->copier, slot->filled);
    backend->copy(&down->copier,
                  &(struct dn_copy){out->data[0], slot->memory, 0, 0, down->layout.bytes, 1});
    backend->event_record(&down->copier, slot->emptied);
    return check(down, err);
}

enum dn_status dn_download_await(struct dn_transfer *down, struct dn_error *err)
{
    return backend_of(down)->event_wait(down->slots[down->awaited++ % down->slot_count].emptied,
                                        err);
}
