/* The daemon's settings, from flags and the configuration file. */
#ifndef DN_DAEMON_SETTINGS_H
#define DN_DAEMON_SETTINGS_H

#include "base/path.h"

enum {
    DN_MAX_WEBHOOKS = 8
};

struct dn_settings {
    struct dn_roots roots;       /* at least one */
    char state_dir[DN_PATH_MAX]; /* never empty; the daemon makes it */
    char database[1024];         /* a PostgreSQL URL, which may hold a password; empty: SQLite */
    char node_name[64];          /* empty: the host's name */
    char device[256];            /* "auto", "none", or a list such as "cuda:0,cuda:1,cpu" */
    int streams;                 /* for each device, up to 64; 0: from cores and device memory */
    int max_queued;              /* 100000 */
    int max_attempts;            /* 3 */
    double retry_seconds;        /* 10: the first wait after a passing fault */
    double lease_seconds;        /* 30, at least 1 */
    double stall_seconds;        /* 120 without progress end an attempt */
    double settle_seconds;       /* 5: an input written to more recently may still be arriving */
    double drain_seconds;        /* 60 for running jobs to finish after SIGTERM */
    double keep_days;            /* 7, for jobs that succeeded or were canceled */
    double keep_failed_days;     /* 30 */
    int webhook_count;
    char *webhook_url[DN_MAX_WEBHOOKS];
};

#endif
