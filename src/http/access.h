/* Who gets an answer: the token, and the guards against web pages of other sites. */
#ifndef DN_HTTP_ACCESS_H
#define DN_HTTP_ACCESS_H

#include "daemon/settings.h"

/* The headers that matter, or NULL for those that are absent. */
struct dn_headers {
    const char *host, *origin, *authorization, *fetch_site, *fetch_mode;
    const char *content_length, *transfer_encoding, *expect, *idempotency_key;
    const char *repeated; /* the name of one that came twice */
};

void dn_headers_add(struct dn_headers *headers, const char *name, const char *value);

struct dn_access {
    const struct dn_settings *settings;
    bool has_token;
    unsigned char token_digest[32];
    bool loopback_only; /* the listener cannot be reached from other machines */
    char host_name[256];
};

enum dn_status dn_access_init(struct dn_access *access, const struct dn_settings *settings,
                              struct dn_error *err);

/* local: the client is on this machine. open: the route needs no token. */
enum dn_status dn_access_check(const struct dn_access *access, const struct dn_headers *headers,
                               bool local, bool open, struct dn_error *err);

#endif
