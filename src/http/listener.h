/* The listening socket. */
#ifndef DN_HTTP_LISTENER_H
#define DN_HTTP_LISTENER_H

#include <sys/socket.h>

#include "base/error.h"

struct dn_listener {
    int fd;
    bool loopback;
    char address[128]; /* such as 127.0.0.1:8420 or [::1]:8420 */
};

/* Takes systemd's socket if it passed one, and otherwise binds ADDRESS:PORT. Unless has_token,
 * only loopback is accepted. On failure fd is -1. */
enum dn_status dn_listener_open(struct dn_listener *listener, const char *address, bool has_token,
                                struct dn_error *err);

bool dn_address_is_loopback(const struct sockaddr *address);

/* Splits NAME, NAME:PORT or [IPv6]:PORT, dropping the brackets. *port points at digits, if there
 * are any, or at "". False if the text has another form. */
bool dn_address_split(const char *address, char *host, size_t size, const char **port);

#endif
