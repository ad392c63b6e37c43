/* The table of the daemon's settings, and how flags and the file combine. */
#include "daemon/settings.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/config.h"

#define SETTING(...) DN_PARAM(struct dn_settings, __VA_ARGS__)

const struct dn_param dn_settings_params[] = {
    SETTING(config, .help = "A file of these settings, as name = value lines; flags override it"),
    SETTING(listen, .def_text = DN_DEFAULT_LISTEN,
            .help = "ADDRESS:PORT to serve on; any but loopback needs a token"),
    SETTING(state_dir, .help = "The queue's folder; by default ~/.local/state/denoised"),
    SETTING(media_root, .help = "A folder that jobs may read and write; may repeat; by default the "
                                "current folder"),
    SETTING(token_file, .help = "A file with the bearer token that clients must send"),
    SETTING(tls_cert_file, .help = "A PEM certificate chain, to serve HTTPS"),
    SETTING(tls_key_file, .help = "The certificate's PEM private key"),
    SETTING(allow_host, .help = "A host name that a proxy on this machine forwards; may repeat"),
    SETTING(device, .def_text = "auto",
            .help = "auto, none, or a list such as cuda:0,cuda:1,cpu; auto is every GPU, or else "
                    "the CPU"),
    SETTING(streams, .max = 64, .help = "Jobs at once on each device; 0 follows cores and memory"),
    SETTING(database, .help = "A postgresql:// URL that nodes share; by default SQLite"),
    SETTING(node_name, .help = "This node's name in the queue; by default the host's"),
    SETTING(webhook, .help = "A URL that is told of each finished job; may repeat"),
    SETTING(webhook_secret_file, .help = "A file with the whsec_ secret that signs webhooks"),
    SETTING(webhook_retry_seconds, .def = 5, .above_min = true, .max = 3600,
            .help = "The first wait after a failed webhook; it doubles, up to an hour"),
    SETTING(max_queued, .def = 100000, .min = 1, .max = 1e9,
            .help = "Unfinished jobs beyond which submissions get queue_full"),
    SETTING(max_connections, .def = 1000, .min = 4, .max = 100000,
            .help = "Open connections beyond which the one idle longest is closed"),
    SETTING(request_seconds, .def = 30, .min = 0.1, .max = 3600,
            .help = "The time that a client has to start a request, to send it, and to read the "
                    "reply"),
    SETTING(max_attempts, .def = 3, .min = 1, .max = 100,
            .help = "Attempts at a job that meets passing faults"),
    SETTING(retry_seconds, .def = 10, .max = 86400, .help = "The first wait after a passing fault"),
    SETTING(lease_seconds, .def = 30, .min = 1, .max = 3600,
            .help = "The silence after which a node's jobs go to another"),
    SETTING(stall_seconds, .def = 120, .above_min = true, .max = 86400,
            .help = "The time without progress that ends an attempt"),
    SETTING(settle_seconds, .def = 5, .max = 86400,
            .help = "An input written to more recently is still arriving, and its job waits"),
    SETTING(drain_seconds, .def = 60, .max = 604800,
            .help = "The time that running jobs get after SIGTERM before they are requeued"),
    SETTING(keep_days, .def = 7, .max = 36500,
            .help = "How long the records of succeeded and canceled jobs stay"),
    SETTING(keep_failed_days, .def = 30, .max = 36500,
            .help = "How long the records of failed jobs stay"),
    {0},
};

bool dn_setting_repeats(const char *name)
{
    return !strcmp(name, "media_root") || !strcmp(name, "allow_host") || !strcmp(name, "webhook");
}

bool dn_setting_is_path(const char *name)
{
    return strstr(name, "_file") || strstr(name, "_dir") || strstr(name, "_root");
}

static enum dn_status append(char **list, int *count, int limit, const struct dn_flag *flag,
                             struct dn_error *err)
{
    if (*count == limit)
        return dn_fail(err, DN_INVALID_FIELD, "%s is given more than %d times", flag->name, limit);
    if (!(list[*count] = strdup(flag->value)))
        return dn_fail(err, DN_OUT_OF_MEMORY, "no memory for %s", flag->name);
    ++*count;
    return DN_OK;
}

static enum dn_status apply(struct dn_settings *s, const struct dn_flag *flag, struct dn_error *err)
{
    /* An unset shell variable must not turn a token or a root off. */
    if (!*flag->value)
        return dn_fail(err, DN_INVALID_FIELD, "%s is empty; give a value or leave it out",
                       flag->name);
    if (dn_param_set_text(dn_param_find(dn_settings_params, flag->name), s, flag->value, err))
        return err->status;
    if (!strcmp(flag->name, "media_root"))
        return dn_roots_add(&s->roots, flag->value, err);
    if (!strcmp(flag->name, "allow_host") && strpbrk(flag->value, ":/*, "))
        return dn_fail(err, DN_INVALID_FIELD,
                       "allow_host takes one whole name, such as denoise.example.com, with no "
                       "scheme or port");
    if (!strcmp(flag->name, "allow_host"))
        return append(s->hosts, &s->host_count, DN_MAX_HOSTS, flag, err);
    if (!strcmp(flag->name, "webhook"))
        return append(s->webhook_url, &s->webhook_count, DN_MAX_WEBHOOKS, flag, err);
    return DN_OK;
}

struct loading {
    struct dn_settings *settings;
    const struct dn_flag *flags;
    int flag_count;
};

static const char *last_flag(const struct loading *loading, const char *name)
{
    for (int i = loading->flag_count - 1; i >= 0; i--)
        if (!strcmp(loading->flags[i].name, name))
            return loading->flags[i].value;
    return NULL;
}

static enum dn_status apply_line(void *context, const struct dn_flag *line, struct dn_error *err)
{
    const struct loading *loading = context;
    return last_flag(loading, line->name) ? DN_OK : apply(loading->settings, line, err);
}

/* "--device cuda:0 --device cuda:1" means both. */
static enum dn_status join_devices(const struct loading *loading, struct dn_error *err)
{
    char list[2 * sizeof loading->settings->device] = "";
    for (int i = 0; i < loading->flag_count; i++) {
        const size_t used = strlen(list);
        if (!strcmp(loading->flags[i].name, "device"))
            snprintf(list + used, sizeof list - used, "%s%s", used ? "," : "",
                     loading->flags[i].value);
    }
    return *list ? apply(loading->settings, &(struct dn_flag){"device", list}, err) : DN_OK;
}

static enum dn_status choose_state_dir(struct dn_settings *s, struct dn_error *err)
{
    const char *state_home = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(geteuid());
    home = user ? user->pw_dir : home;
    if (state_home && *state_home == '/')
        snprintf(s->state_dir, sizeof s->state_dir, "%s/denoised", state_home);
    else if (home && *home)
        snprintf(s->state_dir, sizeof s->state_dir, "%s/.local/state/denoised", home);
    else
        return dn_fail(err, DN_INVALID_FIELD, "this user has no home folder; set state_dir");
    return DN_OK;
}

static enum dn_status complete(struct dn_settings *s, struct dn_error *err)
{
    if (!*s->tls_cert_file != !*s->tls_key_file)
        return dn_fail(err, DN_INVALID_FIELD, "set both tls_cert_file and tls_key_file");
    if (s->webhook_count && !*s->webhook_secret_file)
        return dn_fail(err, DN_INVALID_FIELD, "webhook needs webhook_secret_file");
    if (!s->roots.count) {
        if (dn_roots_add(&s->roots, ".", err))
            return err->status;
        /* Services start in /, where the default would open every file to clients. */
        if (!strcmp(s->roots.path[0], "/"))
            return dn_fail(err, DN_INVALID_FIELD, "the current folder is /; set media_root");
    }
    return *s->state_dir ? DN_OK : choose_state_dir(s, err);
}

enum dn_status dn_settings_load(struct dn_settings *settings, const struct dn_flag *flags,
                                int flag_count, struct dn_error *err)
{
    memset(settings, 0, sizeof *settings);
    dn_params_set_defaults(dn_settings_params, settings);
    struct loading loading = {settings, flags, flag_count};
    const char *config = last_flag(&loading, "config");
    if (config && dn_config_read(config, apply_line, &loading, err))
        return err->status;
    for (int i = 0; i < flag_count; i++)
        if (apply(settings, &flags[i], err))
            return err->status;
    return join_devices(&loading, err) ? err->status : complete(settings, err);
}

void dn_settings_free(struct dn_settings *settings)
{
    dn_roots_free(&settings->roots);
    while (settings->host_count)
        free(settings->hosts[--settings->host_count]);
    while (settings->webhook_count)
        free(settings->webhook_url[--settings->webhook_count]);
}
