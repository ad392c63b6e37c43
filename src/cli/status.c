/* denoised status and denoised cancel. */
#include "cli/client.h"
#include "cli/show.h"
#include "job/json.h"

static const struct dn_param params[] = {DN_CLIENT_PARAMS, {0}};

static enum dn_status list_jobs(struct dn_client *client, struct dn_error *err)
{
    if (client->options->wait)
        return dn_fail(err, DN_INVALID_FIELD, "--wait needs a job's id");
    if (dn_client_call(client, "/v1/jobs?page_size=50", NULL, err))
        return err->status;
    const json_t *jobs = json_object_get(client->reply, "jobs");
    if (client->options->json)
        dn_print_json(client->reply);
    else if (!json_array_size(jobs))
        fputs("There are no jobs.\n", stderr);
    for (size_t i = 0; !client->options->json && i < json_array_size(jobs); i++)
        dn_print_job_row(json_array_get(jobs, i));
    return DN_OK;
}

static enum dn_status show_job(struct dn_client *client, const char *id, bool cancel,
                               struct dn_error *err)
{
    const struct dn_client_options *options = client->options;
    if (dn_client_call_job(client, id, cancel ? "/cancel" : "", cancel ? "" : NULL, err) ||
        (options->wait && dn_client_wait(client, err)))
        return err->status;
    if (options->json)
        dn_print_json(client->reply);
    else if (cancel)
        dn_print_job_row(client->reply);
    else
        dn_print_job(client->reply);
    return options->wait && !cancel ? dn_job_verdict(client->reply, err) : DN_OK;
}

static enum dn_status run(const struct dn_args *args, bool cancel, struct dn_error *err)
{
    struct dn_client client;
    enum dn_status status = dn_client_open(&client, args->options, err);
    if (!status)
        status = args->operand_count ? show_job(&client, args->operands[0], cancel, err)
                                     : list_jobs(&client, err);
    dn_client_close(&client);
    return status;
}

static enum dn_status run_status(const struct dn_args *args, struct dn_error *err)
{
    return run(args, false, err);
}

static enum dn_status run_cancel(const struct dn_args *args, struct dn_error *err)
{
    return run(args, true, err);
}

const struct dn_command dn_command_status = {
    .name = "status",
    .operands = "[ID]",
    .help = "Show one of a daemon's jobs, or the 50 newest",
    .max_operands = 1,
    .params = params,
    .options_bytes = sizeof(struct dn_client_options),
    .run = run_status,
};

const struct dn_command dn_command_cancel = {
    .name = "cancel",
    .operands = "ID",
    .help = "Cancel one of a daemon's jobs",
    .min_operands = 1,
    .max_operands = 1,
    .params = params,
    .options_bytes = sizeof(struct dn_client_options),
    .run = run_cancel,
};
