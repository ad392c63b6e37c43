/* The token, and the guards against other origins and rebound names. */
#include "http/access.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <string.h>
#include <unistd.h>

#include "daemon/config.h"
#include "http/listener.h"

void dn_headers_add(struct dn_headers *headers, const char *name, const char *value)
{
    const struct {
        const char *name;
        const char **value;
    } known[] = {
        {"Host", &headers->host},
        {"Origin", &headers->origin},
        {"Authorization", &headers->authorization},
        {"Sec-Fetch-Site", &headers->fetch_site},
        {"Sec-Fetch-Mode", &headers->fetch_mode},
        {"Content-Length", &headers->content_length},
        {"Transfer-Encoding", &headers->transfer_encoding},
        {"Expect", &headers->expect},
        {"Idempotency-Key", &headers->idempotency_key},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (!strcasecmp(known[i].name, name)) {
            headers->repeated = *known[i].value ? known[i].name : headers->repeated;
            *known[i].value = value ? value : "";
            return;
        }
    }
}

enum dn_status dn_access_init(struct dn_access *access, const struct dn_settings *settings,
                              struct dn_error *err)
{
    *access = (struct dn_access){.settings = settings, .has_token = *settings->token_file};
    gethostname(access->host_name, sizeof access->host_name - 1);
    if (!access->has_token)
        return DN_OK;
    char token[DN_SECRET_MAX];
    if (dn_secret_read(settings->token_file, token, err))
        return err->status;
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, token, strlen(token), access->token_digest))
        return dn_fail(err, DN_IO_ERROR, "GnuTLS cannot compute SHA-256");
    return DN_OK;
}

/* Digests are compared, so that the time taken tells nothing of the token's length either. */
static bool has_right_token(const struct dn_access *access, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (!access->has_token || !authorization ||
        strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *token = authorization + strlen(scheme);
    token += strspn(token, " ");
    size_t length = strlen(token);
    while (length && strchr(" \t", token[length - 1]))
        length--;
    unsigned char digest[sizeof access->token_digest];
    return !gnutls_hash_fast(GNUTLS_DIG_SHA256, token, length, digest) &&
           !gnutls_memcmp(digest, access->token_digest, sizeof digest);
}

/* Whether no stranger can point this name at us: an address, or a name of this machine's. */
static bool is_our_name(const struct dn_access *access, const char *authority)
{
    char host[256];
    const char *port;
    struct in6_addr ip;
    if (!dn_address_split(authority, host, sizeof host, &port))
        return false;
    for (int i = 0; i < access->settings->host_count; i++)
        if (!strcasecmp(host, access->settings->hosts[i]))
            return true;
    return inet_pton(*authority == '[' ? AF_INET6 : AF_INET, host, &ip) == 1 ||
           !strcasecmp(host, "localhost") || !strcasecmp(host, access->host_name);
}

static bool is_cross_origin(const struct dn_headers *h, bool open)
{
    if (h->origin) {
        const char *authority = strstr(h->origin, "://");
        if (!authority || !h->host || strcasecmp(authority + 3, h->host) != 0)
            return true;
    }
    /* Browsers send no Origin for a picture or a link. A link to the web page is welcome. */
    const bool link = open && h->fetch_mode && !strcmp(h->fetch_mode, "navigate");
    return h->fetch_site && strcmp(h->fetch_site, "same-origin") != 0 &&
           strcmp(h->fetch_site, "none") != 0 && !link;
}

enum dn_status dn_access_check(const struct dn_access *access, const struct dn_headers *headers,
                               bool local, bool open, struct dn_error *err)
{
    const bool has_token = has_right_token(access, headers->authorization);
    /* A node that serves its network has names unknown to it; the token vouches for them. */
    const bool check_name = access->loopback_only || (local && !has_token);
    if (check_name && headers->host && !is_our_name(access, headers->host))
        return dn_fail(err, DN_ORIGIN_NOT_ALLOWED,
                       "the Host header names another machine; behind a proxy, set allow_host");
    if (is_cross_origin(headers, open))
        return dn_fail(err, DN_ORIGIN_NOT_ALLOWED, "web pages of other sites may not use this API");
    if (access->has_token && !has_token && !open)
        return dn_fail(err, DN_UNAUTHORIZED, "%s",
                       headers->authorization ? "the token is not this daemon's"
                                              : "send the header Authorization: Bearer TOKEN");
    return DN_OK;
}
