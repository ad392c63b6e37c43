/* A second opinion, from software, on damage that NVDEC reports. */
#ifndef DN_MEDIA_RECHECK_H
#define DN_MEDIA_RECHECK_H

#include "media/decoder.h"

/* Opens that decoder's input afresh and decodes the second around a time of its video's. Fails as a
 * job on that part would. */
enum dn_status dn_recheck(const struct dn_decoder_setup *first, int64_t time, struct dn_error *err);

#endif
