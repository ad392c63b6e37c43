/* Changing a frame's pixel format or size on the host. Most jobs never need to. */
#ifndef DN_MEDIA_CONVERT_H
#define DN_MEDIA_CONVERT_H

#include "media/pixels.h"

struct dn_converter;

/* like gives the format, size, range and matrix to convert to. */
enum dn_status dn_converter_open(struct dn_converter **out, const AVFrame *like, int threads,
                                 struct dn_error *err);
void dn_converter_close(struct dn_converter *converter);

/* Replaces the frame's pixels and keeps the rest. Between formats on the same grid only the depth
 * changes, in a way that the opposite conversion undoes exactly. */
enum dn_status dn_convert(struct dn_converter *converter, AVFrame *frame, struct dn_error *err);

#endif
