/* Reading a finished output back and holding it against its plan. */
#ifndef DN_MEDIA_VERIFY_H
#define DN_MEDIA_VERIFY_H

#include "media/writer.h"

/* Fails with DN_VERIFICATION_FAILED if the picture or a copied stream is not all there, and warns
 * of any tag or mark that the container has let go. fd is as the writer had it. */
enum dn_status dn_verify(const struct dn_plan *plan, const struct dn_paths *paths, int fd,
                         const struct dn_written *written, struct dn_error *err);

#endif
