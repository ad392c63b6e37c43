/* The frames of a y4m file, written without the copy that FFmpeg's muxer makes. */
#ifndef DN_MEDIA_Y4M_H
#define DN_MEDIA_Y4M_H

#include "media/pixels.h"

/* Returns how many bytes that takes. An error stays in io. */
int64_t dn_y4m_write(AVIOContext *io, const AVFrame *frame);

#endif
