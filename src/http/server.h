/* The HTTP front-end: libmicrohttpd on the daemon's loop. */
#ifndef DN_HTTP_SERVER_H
#define DN_HTTP_SERVER_H

#include "daemon/daemon.h"

struct dn_http;

/* Takes the socket, systemd's if it passed one, and reads the token and the TLS files. Call it
 * before anything is started, since it is where most bad settings show. settings outlives it. */
enum dn_status dn_http_open(struct dn_http **out, uv_loop_t *loop,
                            const struct dn_settings *settings, struct dn_error *err);

/* Starts to answer, and logs "listening on URL". */
void dn_http_start(struct dn_http *http, struct dn_daemon *daemon);

/* Call between dn_daemon_stop and dn_daemon_close; the loop must then run until it is empty.
 * Accepts NULL. */
void dn_http_close(struct dn_http *http);

#endif
