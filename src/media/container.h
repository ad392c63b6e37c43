/* The kinds of file that can be written, by extension. */
#ifndef DN_MEDIA_CONTAINER_H
#define DN_MEDIA_CONTAINER_H

#include "media/input.h"

enum dn_container_trait {
    DN_QUICKTIME = 1 << 0,
    DN_MATROSKA = 1 << 1,
    DN_TRANSPORT = 1 << 2,
    DN_STILL = 1 << 3,        /* a packet is a whole file, and there is no muxer */
    DN_PICTURE_ONLY = 1 << 4, /* one stream */
    DN_FIXED_RATE = 1 << 5,   /* frames have no times of their own */
    DN_TIMECODE = 1 << 6,
    DN_NO_REORDERING = 1 << 7, /* it stores only decoding times */
};

struct dn_container {
    const char *extensions; /* the first names it in messages */
    const char *muxer, *demuxer;
    unsigned traits;
    const char *usual; /* the codecs to fall back on, best first */
    const char *only;  /* for a muxer that would take anything: the codecs that can be read back */
};

enum dn_status dn_container_find(const char *path, const struct dn_container **container,
                                 struct dn_error *err);

/* The container with this extension, which must exist. */
const struct dn_container *dn_container_named(const char *extension);

/* Its name in messages, such as "mp4", written into name. */
const char *dn_container_name(const struct dn_container *container, char name[8]);
#define DN_CONTAINER_NAME(container) dn_container_name(container, (char[8]){0})

bool dn_container_is_y4m(const struct dn_container *container);

/* Whether the input is a file of the same family. */
bool dn_container_matches(const struct dn_container *container, const struct dn_input *input);

/* False if it surely cannot hold the codec; only writing a header shows that it can. */
bool dn_container_may_hold(const struct dn_container *container, enum AVCodecID id);

#endif
