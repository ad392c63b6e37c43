/* Image files, which keep the headers that FFmpeg's encoders know nothing of. */
#ifndef DN_MEDIA_STILL_H
#define DN_MEDIA_STILL_H

#include "media/plan.h"

/* Writes the output's image with this index, counted from 0, to fd or, for a sequence, into the
 * folder fd. Adds the file's bytes to *size. */
enum dn_status dn_still_write(const struct dn_plan *plan, const struct dn_paths *paths, int fd,
                              int64_t index, AVPacket *packet, int64_t *size, struct dn_error *err);

/* Its name in a sequence, which has the number of the image that it came from. */
void dn_still_name(const struct dn_plan *plan, const struct dn_paths *paths, int64_t index,
                   char name[NAME_MAX + 1]);

#endif
