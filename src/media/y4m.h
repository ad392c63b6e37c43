/* The frames of a y4m file, written without the copy that FFmpeg's muxer makes. */
#ifndef DN_MEDIA_Y4M_H
#define DN_MEDIA_Y4M_H

#include "media/pixels.h"

struct dn_y4m_writer;

/* io writes to fd, and gets the header before the first frame. NULL when there is no memory. */
struct dn_y4m_writer *dn_y4m_open(AVIOContext *io, int fd, int threads);

/* Waits for the frames still being copied. */
void dn_y4m_close(struct dn_y4m_writer **closing);

/* May keep a reference to the frame. An error can also stay in io. */
enum dn_status dn_y4m_write(struct dn_y4m_writer *writer, const AVFrame *frame,
                            struct dn_error *err);

#endif
