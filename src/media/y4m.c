/* Writing y4m frames. */
#include "media/y4m.h"

int64_t dn_y4m_write(AVIOContext *io, const AVFrame *frame)
{
    const struct dn_layout tight = dn_layout_make(frame->format, frame->width, frame->height, 1);
    uint8_t *planes[4];
    dn_layout_point(&tight, frame->data[0], planes);
    avio_write(io, (const uint8_t *)"FRAME\n", 6);
    io->direct = !memcmp(planes, frame->data, sizeof planes) &&
                 !memcmp(tight.linesize, frame->linesize, sizeof tight.linesize);
    if (io->direct)
        avio_write(io, frame->data[0], (int)tight.bytes);
    for (int p = 0; p < 4 && planes[p] && !io->direct; p++)
        for (int y = 0; y < dn_pixels_plane_rows(frame->format, p, frame->height); y++)
            avio_write(io, frame->data[p] + (ptrdiff_t)y * frame->linesize[p], tight.linesize[p]);
    io->direct = false;
    return 6 + (int64_t)tight.bytes;
}
