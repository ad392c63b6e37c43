/* Tags, timecode and chapters, on their way from an input to a muxer. */
#ifndef DN_MEDIA_TAGS_H
#define DN_MEDIA_TAGS_H

#include "media/container.h"

/* The tag after previous, or the first for NULL. */
static inline const AVDictionaryEntry *dn_tag_next(const AVDictionary *tags,
                                                   const AVDictionaryEntry *previous)
{
    return av_dict_get(tags, "", previous, AV_DICT_IGNORE_SUFFIX);
}

/* Whether the tag tells of the file's making, so that a new file has its own or none. */
bool dn_tag_is_renewed(const char *key);

/* Copies the others. */
void dn_tags_copy(AVDictionary **to, const AVDictionary *from);

/* The first frame's timecode, wherever the container keeps it, or NULL. */
const char *dn_source_timecode(const struct dn_input *input);

/* Gives the muxer and its picture the file's tags, timecode and chapters. skipped_us is how much
 * of the input's clock lies before the output's zero. False when there is no memory. */
bool dn_tags_carry(const struct dn_input *input, const struct dn_container *container,
                   int64_t skipped_us, AVFormatContext *muxer, AVStream *picture);

/* Writes the encoder's matrix into a DNxHR frame's header, where FFmpeg always puts BT.709. */
void dn_tags_mark_matrix(const AVCodecContext *encoder, AVPacket *packet);

/* Whether some tag has no atom of its own, and needs QuickTime's free-form keys. */
bool dn_tags_need_keys(const AVDictionary *tags, bool mp4);

#endif
