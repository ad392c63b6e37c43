/* denoised worker: the hidden command that the daemon runs as its child. */
#include "worker/worker.h"
#include "cli/command.h"

#define OPTION(...) DN_PARAM(struct dn_worker_options, __VA_ARGS__)

static const struct dn_param params[] = {
    OPTION(device, .def_text = "none", .help = "The device to hold"),
    OPTION(survey, .help = "Report what this machine has, and exit"),
    OPTION(streams, .max = DN_MAX_STREAMS, .help = "Jobs at once"),
    OPTION(cores, .def = 1, .min = 1, .max = 65536, .help = "This device's share of the cores"),
    OPTION(settle_seconds, .max = 86400, .help = "As for serve"),
    {0},
};

static enum dn_status run(const struct dn_args *args, struct dn_error *err)
{
    /* The daemon has resolved the roots already. */
    struct dn_roots roots = {.count = args->operand_count};
    for (int i = 0; i < roots.count; i++)
        roots.path[i] = (char *)args->operands[i];
    return dn_worker_run(args->options, &roots, err);
}

const struct dn_command dn_command_worker = {
    .name = "worker",
    .operands = "MEDIA_ROOT...",
    .min_operands = 1,
    .max_operands = DN_MAX_ROOTS,
    .params = params,
    .options_bytes = sizeof(struct dn_worker_options),
    .run = run,
};
