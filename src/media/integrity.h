/* Signs of truncation and damage that FFmpeg passes over in silence. */
#ifndef DN_MEDIA_INTEGRITY_H
#define DN_MEDIA_INTEGRITY_H

#include "media/input.h"

/* Whether dn_input_is_cut is sure to know. */
bool dn_input_declares_size(const struct dn_input *input);

/* Whether the container's own sizes, index or last packet reach past the end of the file. */
bool dn_input_is_cut(const struct dn_input *input);

/* Whether a transport stream has a hole near its end, where no later frame would show it. */
bool dn_input_has_late_hole(const struct dn_input *input);

/* The frames that an AVI or MXF file lists, whose demuxers skip over damage; otherwise 0. */
int64_t dn_input_indexed_frames(const struct dn_input *input);

/* Once all is read: whether it came to less than the duration that the header declares. */
bool dn_input_ended_early(const struct dn_input *input);

/* Whether reading is within a few frames of the end of a file that declares no length, and that
 * does not end where one of its packs would. Damage there is a cut. */
bool dn_input_ends_raggedly(struct dn_input *input);

/* Fails with DN_INPUT_TRUNCATED, saying how far the picture goes. time is in its time base. */
enum dn_status dn_fail_truncated(const struct dn_input *input, int64_t frames, int64_t time,
                                 struct dn_error *err);

/* Adds the way past damage to the failure in err. */
enum dn_status dn_advise_concealing(struct dn_error *err);

/* Fails so, after a quick read through, if the input is cut. */
enum dn_status dn_input_check_whole(struct dn_input *input, struct dn_error *err);

#endif
