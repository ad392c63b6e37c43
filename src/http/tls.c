/* The certificate and key, tried here because libmicrohttpd would not say what is wrong. */
#include "http/tls.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config.h"

enum dn_status dn_tls_load(struct dn_tls *tls, const struct dn_settings *settings,
                           struct dn_error *err)
{
    if (!*settings->tls_cert_file)
        return DN_OK;
    if (!(tls->certificate = dn_text_file_read(settings->tls_cert_file, err)) ||
        !(tls->key = dn_text_file_read(settings->tls_key_file, err)))
        return err->status;
    const gnutls_datum_t certificate = {(unsigned char *)tls->certificate,
                                        strlen(tls->certificate)};
    const gnutls_datum_t key = {(unsigned char *)tls->key, strlen(tls->key)};
    gnutls_certificate_credentials_t pair;
    int code = gnutls_certificate_allocate_credentials(&pair);
    if (!code) {
        code = gnutls_certificate_set_x509_key_mem(pair, &certificate, &key, GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(pair);
    }
    if (code < 0)
        return dn_fail(err, DN_INVALID_FIELD,
                       "%s and %s are not a PEM certificate and its unencrypted key: %s",
                       settings->tls_cert_file, settings->tls_key_file, gnutls_strerror(code));
    return DN_OK;
}

void dn_tls_free(struct dn_tls *tls)
{
    free(tls->certificate);
    free(tls->key);
}
