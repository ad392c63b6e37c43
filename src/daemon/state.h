/* The state folder: its locks, and the memory of how many GPUs this machine has. */
#ifndef DN_DAEMON_STATE_H
#define DN_DAEMON_STATE_H

#include "base/param.h"

struct dn_state {
    char path[DN_PATH_MAX]; /* absolute */
    int daemon_lock_fd, workers_lock_fd;
};

/* Makes the folder, refuses one that another daemon uses, and waits a little for the workers of the
 * last one to be gone. Close it on failure too. */
enum dn_status dn_state_open(struct dn_state *state, const char *folder, struct dn_error *err);
void dn_state_close(struct dn_state *state);

/* Stores found if it is the most yet, and returns the most. A GPU that vanishes then shows as out
 * of service, where otherwise its work would move to the CPU unnoticed. */
int dn_state_most_gpus(const struct dn_state *state, int found);

#endif
