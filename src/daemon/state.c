/* The state folder. */
#include "daemon/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "base/log.h"

enum {
    DAEMON_WAIT_MS = 500, /* a killed daemon holds its lock until its last thread has ended */
    WORKERS_WAIT_MS = 10000,
    RETRY_MS = 10
};

static int open_file(const struct dn_state *state, const char *name)
{
    char path[DN_PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", state->path, name);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

static bool lock_within(int fd, int limit_ms)
{
    for (int waited_ms = 0; flock(fd, LOCK_EX | LOCK_NB); waited_ms += RETRY_MS) {
        if (waited_ms >= limit_ms)
            return false;
        uv_sleep(RETRY_MS);
    }
    return true;
}

static bool make_folders(const char *folder)
{
    char path[DN_PATH_MAX];
    snprintf(path, sizeof path, "%s", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    return !mkdir(path, 0700) || errno == EEXIST;
}

enum dn_status dn_state_open(struct dn_state *state, const char *folder, struct dn_error *err)
{
    state->daemon_lock_fd = state->workers_lock_fd = -1;
    if (!make_folders(folder) || !realpath(folder, state->path) ||
        (state->daemon_lock_fd = open_file(state, "daemon.lock")) < 0 ||
        (state->workers_lock_fd = open_file(state, "workers.lock")) < 0)
        return dn_fail_errno(err, errno, "cannot use the state folder %.800s", folder);
    if (!lock_within(state->daemon_lock_fd, DAEMON_WAIT_MS))
        return dn_fail(err, DN_STORE_UNAVAILABLE,
                       "another daemon uses the state folder %.800s; stop it or choose another "
                       "state_dir",
                       folder);
    /* Else one of them could make a temporary file just after its job was cleaned up. */
    if (!lock_within(state->workers_lock_fd, WORKERS_WAIT_MS))
        dn_log(DN_LOG_WARNING, NULL, "a worker of the last daemon is stuck and has not exited");
    return DN_OK;
}

void dn_state_close(struct dn_state *state)
{
    if (state->daemon_lock_fd >= 0)
        close(state->daemon_lock_fd);
    if (state->workers_lock_fd >= 0)
        close(state->workers_lock_fd);
}

int dn_state_most_gpus(const struct dn_state *state, int found)
{
    const int fd = open_file(state, "gpus");
    if (fd < 0)
        return found;
    char text[8] = "";
    const int before = pread(fd, text, sizeof text - 1, 0) > 0 ? (int)strtol(text, NULL, 10) : 0;
    if (found > before)
        dprintf(fd, "%d\n", found);
    close(fd);
    return found > before ? found : before;
}
