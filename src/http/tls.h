/* The certificate and key for HTTPS. */
#ifndef DN_HTTP_TLS_H
#define DN_HTTP_TLS_H

#include "daemon/settings.h"

/* PEM text; both are NULL for plain HTTP. */
struct dn_tls {
    char *certificate, *key;
};

/* Reads the files, if they are set, and checks that they belong together. Free on failure too. */
enum dn_status dn_tls_load(struct dn_tls *tls, const struct dn_settings *settings,
                           struct dn_error *err);
void dn_tls_free(struct dn_tls *tls);

#endif
