/* The daemon's settings, from flags and the configuration file. */
#ifndef DN_DAEMON_SETTINGS_H
#define DN_DAEMON_SETTINGS_H

#include "base/path.h"

#define DN_DEFAULT_LISTEN "127.0.0.1:8420"

enum {
    DN_MAX_WEBHOOKS = 8,
    DN_MAX_HOSTS = 16,
    DN_SECRET_MAX = 512
};

/* The defaults and meanings are in dn_settings_params. */
struct dn_settings {
    char config[DN_PATH_MAX];
    char listen[256];
    char state_dir[DN_PATH_MAX]; /* never empty; the daemon makes it */
    char database[1024];         /* a PostgreSQL URL, which may hold a password; empty: SQLite */
    char node_name[64];          /* empty: the host's name */
    char device[256];            /* "auto", "none", or a list such as "cuda:0,cuda:1,cpu" */
    int streams;                 /* for each device; 0: from cores and device memory */
    int max_queued, max_attempts, max_connections;
    double retry_seconds, lease_seconds, stall_seconds, settle_seconds, drain_seconds;
    double request_seconds, webhook_retry_seconds;
    double keep_days, keep_failed_days;
    char token_file[DN_PATH_MAX], tls_cert_file[DN_PATH_MAX], tls_key_file[DN_PATH_MAX];
    char webhook_secret_file[DN_PATH_MAX];

    /* The last value of each setting that may repeat, and then all of them. */
    char media_root[DN_PATH_MAX], allow_host[256], webhook[2048];
    struct dn_roots roots; /* at least one */
    int host_count, webhook_count;
    char *hosts[DN_MAX_HOSTS];
    char *webhook_url[DN_MAX_WEBHOOKS];
};

extern const struct dn_param dn_settings_params[];

/* Takes the defaults, then the file that the flag "config" names, then the flags. A flag that may
 * repeat replaces the file's whole list. Free settings on failure too. */
enum dn_status dn_settings_load(struct dn_settings *settings, const struct dn_flag *flags,
                                int flag_count, struct dn_error *err);
void dn_settings_free(struct dn_settings *settings);

/* Whether a setting may be given several times, and whether it names a file or folder. */
bool dn_setting_repeats(const char *name);
bool dn_setting_is_path(const char *name);

#endif
