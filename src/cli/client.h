/* What submit, status and cancel share: calls to a daemon, and the showing of jobs. */
#ifndef DN_CLI_CLIENT_H
#define DN_CLI_CLIENT_H

#include <curl/curl.h>

#include "cli/command.h"

struct dn_client_options {
    char url[1024], token_file[DN_PATH_MAX], ca_file[DN_PATH_MAX];
    bool json, wait;
    /* Of submit alone. */
    bool dry_run;
    char metadata[32768], idempotency_key[256];
};

// clang-format off
#define DN_CLIENT_PARAMS                                                                           \
    DN_PARAM(struct dn_client_options, url,                                                        \
             .help = "The daemon; by default $DENOISED_URL, or else http://127.0.0.1:8420"),       \
    DN_PARAM(struct dn_client_options, token_file,                                                 \
             .help = "A file with the daemon's token; by default $DENOISED_TOKEN_FILE"),           \
    DN_PARAM(struct dn_client_options, ca_file,                                                    \
             .help = "The PEM certificate to trust for HTTPS, in place of the system's"),          \
    DN_PARAM(struct dn_client_options, json, .help = "Prints the daemon's JSON"),                  \
    DN_PARAM(struct dn_client_options, wait, .help = "Waits until the job has finished")
// clang-format on

struct dn_client {
    const struct dn_client_options *options;
    const char *url;
    CURL *curl;
    struct curl_slist *headers;
    bool reached;  /* the daemon has had a request, so an outage may be a restart */
    json_t *reply; /* to the latest call */
};

/* Close it on failure too. */
enum dn_status dn_client_open(struct dn_client *client, const struct dn_client_options *options,
                              struct dn_error *err);
void dn_client_close(struct dn_client *client);

/* Adds a header to every later call. */
enum dn_status dn_client_add_header(struct dn_client *client, const char *name, const char *value,
                                    struct dn_error *err);

/* A POST if there is a body, and otherwise a GET. It rides out a restart of the daemon, so the call
 * must be safe to repeat. A refusal becomes err. */
enum dn_status dn_client_call(struct dn_client *client, const char *path, const char *body,
                              struct dn_error *err);

/* The same on /v1/jobs/ID, followed by action. */
enum dn_status dn_client_call_job(struct dn_client *client, const char *id, const char *action,
                                  const char *body, struct dn_error *err);

/* The latest reply is a job: polls it, with a bar, until it has finished. */
enum dn_status dn_client_wait(struct dn_client *client, struct dn_error *err);

/* Fails with the error of a job that failed or was canceled. */
enum dn_status dn_job_verdict(const json_t *job, struct dn_error *err);

#endif
