/* The listening socket: bound here, or passed by systemd. */
#include "http/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

bool dn_address_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == 127;
    const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return address->sa_family == AF_INET6 &&
           (IN6_IS_ADDR_LOOPBACK(ip) || (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == 127));
}

bool dn_address_split(const char *address, char *host, size_t size, const char **port)
{
    const bool bracketed = *address == '[';
    const char *start = address + bracketed;
    const size_t length = strcspn(start, bracketed ? "]" : ":");
    if (!length || length >= size || (bracketed && !start[length]))
        return false;
    snprintf(host, size, "%.*s", (int)length, start);
    const char *rest = start + length + bracketed;
    *port = rest + (*rest == ':');
    return (!*rest || *rest == ':') && !(*port)[strspn(*port, "0123456789")];
}

static enum dn_status bind_address(int *fd, const char *address, struct dn_error *err)
{
    char host[256];
    const char *port;
    if (!dn_address_split(address, host, sizeof host, &port) || !*port ||
        strtol(port, NULL, 10) > UINT16_MAX)
        return dn_fail(err, DN_INVALID_FIELD,
                       "listen is \"%s\"; use ADDRESS:PORT, such as 127.0.0.1:8420 or [::]:8420",
                       address);
    struct addrinfo *found;
    const int code =
        getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code)
        return dn_fail(err, DN_INVALID_FIELD, "cannot listen on %s: %s", address,
                       gai_strerror(code));
    /* Of a name's addresses, such as localhost's, every client can reach the IPv4 one. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    *fd = socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    enum dn_status status = DN_OK;
    if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(*fd, chosen->ai_addr, chosen->ai_addrlen))
        status = dn_fail_errno(err, errno, "cannot listen on %s", address);
    freeaddrinfo(found);
    return status;
}

static enum dn_status take_socket(int *fd, const char *address, struct dn_error *err)
{
    const int passed = sd_listen_fds(true);
    if (passed <= 0)
        return bind_address(fd, address, err);
    *fd = SD_LISTEN_FDS_START;
    if (passed > 1 || sd_is_socket_inet(*fd, AF_UNSPEC, SOCK_STREAM, true, 0) <= 0)
        return dn_fail(err, DN_INVALID_FIELD, "the socket unit must pass exactly one TCP socket");
    return DN_OK;
}

static enum dn_status start_listening(struct dn_listener *listener, bool has_token,
                                      struct dn_error *err)
{
    struct sockaddr_storage storage = {0};
    struct sockaddr *bound = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    char host[96], port[8];
    if (getsockname(listener->fd, bound, &size) ||
        getnameinfo(bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV))
        return dn_fail_errno(err, errno, "cannot name the listening socket");
    snprintf(listener->address, sizeof listener->address,
             bound->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    listener->loopback = dn_address_is_loopback(bound);
    if (!listener->loopback && !has_token)
        return dn_fail(err, DN_INVALID_FIELD,
                       "%s is open to other machines, which needs a token; set token_file",
                       listener->address);
    if (fcntl(listener->fd, F_SETFL, O_NONBLOCK) || listen(listener->fd, SOMAXCONN))
        return dn_fail_errno(err, errno, "cannot listen on %s", listener->address);
    return DN_OK;
}

enum dn_status dn_listener_open(struct dn_listener *listener, const char *address, bool has_token,
                                struct dn_error *err)
{
    listener->fd = -1;
    if (!take_socket(&listener->fd, address, err) && !start_listening(listener, has_token, err))
        return DN_OK;
    if (listener->fd >= 0)
        close(listener->fd);
    listener->fd = -1;
    return err->status;
}
