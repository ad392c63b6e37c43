/* Setting up a muxer as a plan says. */
#ifndef DN_MEDIA_MUX_H
#define DN_MEDIA_MUX_H

#include "media/plan.h"

/* Writes a header to nowhere, for the plan's picture and one other stream or NULL. If the
 * container cannot hold the picture, another stands in for it beside a stream. An FFmpeg code. */
int dn_mux_try(const struct dn_plan *plan, const struct dn_container *container,
               const AVStream *other);

/* Makes the muxer and writes its header to io. places gets the output stream of each input
 * stream, or -1. skipped_us is as for dn_tags_carry. An FFmpeg code; free *muxer in any case. */
int dn_mux_start(const struct dn_plan *plan, AVIOContext *io, int64_t skipped_us,
                 AVFormatContext **muxer, int *places);

#endif
