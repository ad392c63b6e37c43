/* Delivery of the store's outbox, in the Standard Webhooks format. On the loop's thread. */
#ifndef DN_DAEMON_WEBHOOKS_H
#define DN_DAEMON_WEBHOOKS_H

#include "daemon/settings.h"
#include "store/store.h"

struct dn_webhooks;

/* Checks the URLs and the secret, and starts sending. It watches DN_STORE_FINISHED. With no URLs
 * it sets *out to NULL. */
enum dn_status dn_webhooks_open(struct dn_webhooks **out, uv_loop_t *loop,
                                const struct dn_settings *settings, struct dn_store *store,
                                struct dn_error *err);

/* Call once the store has stopped; the loop must then run until it is empty. Accepts NULL. */
void dn_webhooks_close(struct dn_webhooks *webhooks);

#endif
