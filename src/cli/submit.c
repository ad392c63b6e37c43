/* denoised submit: hands a job to a daemon. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/show.h"
#include "job/json.h"

static const struct dn_param params[] = {
    DN_CLIENT_PARAMS,
    DN_PARAM(struct dn_client_options, dry_run, .help = "Prints the plan, and queues nothing"),
    DN_PARAM(struct dn_client_options, metadata, .help = "A JSON object to keep with the job"),
    DN_PARAM(struct dn_client_options, idempotency_key,
             .help = "Repeating the command with this key returns the same job"),
    {0},
};

/* A path means here what it would mean to any other command, whatever the daemon's folder is. */
static enum dn_status make_request(json_t **request, const struct dn_args *args,
                                   struct dn_error *err)
{
    const struct dn_client_options *options = args->options;
    struct dn_spec spec = args->spec;
    char folder[DN_PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        return dn_fail_errno(err, errno, "cannot name the current folder");
    if (dn_spec_anchor(&spec, folder, err))
        return err->status;
    *request = dn_spec_to_json(&spec);
    if (*options->metadata &&
        json_object_set_new(*request, "metadata",
                            dn_json_parse(options->metadata, strlen(options->metadata), err)))
        return dn_fail(err, DN_INVALID_JSON, "metadata, %s", err->message);
    return DN_OK;
}

static enum dn_status post(struct dn_client *client, const struct dn_args *args,
                           struct dn_error *err)
{
    /* There is always a key, so that a request whose reply was lost can be sent again. */
    char key[sizeof client->options->idempotency_key];
    unsigned long long random[2];
    if (getentropy(random, sizeof random))
        return dn_fail_errno(err, errno, "cannot make an idempotency key");
    snprintf(key, sizeof key, "%016llx%016llx", random[0], random[1]);
    const char *given = client->options->idempotency_key;
    json_t *request = NULL;
    char *body = NULL;
    const bool failed =
        dn_client_add_header(client, "Idempotency-Key", *given ? given : key, err) ||
        make_request(&request, args, err) ||
        (!(body = json_dumps(request, JSON_COMPACT)) &&
         dn_fail(err, DN_OUT_OF_MEMORY, "no memory for the request")) ||
        dn_client_call(client, client->options->dry_run ? "/v1/jobs?dry_run=true" : "/v1/jobs",
                       body, err);
    free(body);
    json_decref(request);
    return failed ? err->status : DN_OK;
}

static enum dn_status follow(struct dn_client *client, struct dn_error *err)
{
    const struct dn_client_options *options = client->options;
    const bool as_json = options->json || options->dry_run;
    const bool waits = options->wait && !options->dry_run;
    if (!as_json) {
        puts(dn_member_text(client->reply, "id"));
        fflush(stdout);
    }
    if (waits && dn_client_wait(client, err))
        return err->status;
    if (as_json)
        dn_print_json(client->reply);
    else
        dn_print_warnings(json_object_get(client->reply, "warnings"));
    return waits ? dn_job_verdict(client->reply, err) : DN_OK;
}

static enum dn_status submit(const struct dn_args *args, struct dn_error *err)
{
    struct dn_client client;
    const bool failed = dn_client_open(&client, args->options, err) || post(&client, args, err) ||
                        follow(&client, err);
    dn_client_close(&client);
    return failed ? err->status : DN_OK;
}

const struct dn_command dn_command_submit = {
    .name = "submit",
    .operands = "IN OUT",
    .help = "Queue a job on a daemon, and print its id",
    .min_operands = 2,
    .max_operands = 2,
    .params = params,
    .options_bytes = sizeof(struct dn_client_options),
    .job_flags = DN_JOB_FLAGS_ALL,
    .run = submit,
};
