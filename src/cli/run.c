/* The run command: one job, with no daemon. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/bar.h"
#include "cli/command.h"
#include "cli/show.h"
#include "job/json.h"

struct options {
    char device[32];
    int threads;
    bool json, verbose;
};

static const struct dn_param params[] = {
    DN_PARAM(struct options, device, .def_text = "auto", .help = "auto, cpu or cuda:N"),
    DN_PARAM(struct options, threads, .max = 1024,
             .help = "Threads for the codecs and for filters on the CPU; 0 is one for each core"),
    DN_PARAM(struct options, json, .help = "Prints the finished job"),
    DN_PARAM(struct options, verbose, .help = "Prints FFmpeg's warnings"),
    {0},
};

static atomic_bool interrupted;

static void interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

/* The first signal cancels the job, which removes its temporary; a second one kills. */
static void prepare_process(void)
{
    const struct sigaction once = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction before;
        if (!sigaction(signals[i], NULL, &before) &&
            (signals[i] != SIGHUP || before.sa_handler != SIG_IGN))
            sigaction(signals[i], &once, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* No file of the job's may land on a standard descriptor that the caller closed. */
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close(fd);
}

static void show_progress(void *context, const struct dn_progress *progress)
{
    (void)context;
    dn_bar_draw(progress);
}

static void show_log(void *context, const char *line)
{
    (void)context;
    dn_log(DN_LOG_WARNING, NULL, "%s", line);
}

static enum dn_status denoise(const struct dn_args *args, struct dn_outcome *outcome,
                              struct dn_error *err)
{
    const struct options *options = args->options;
    const struct dn_spec *spec = &args->spec;
    if (!strcmp(spec->output, "-") && isatty(STDOUT_FILENO))
        return dn_fail(err, DN_INVALID_FIELD, "the output is y4m, and will not go to a terminal");
    unsigned long long chance = 0;
    if (getrandom(&chance, sizeof chance, 0) < 0)
        return dn_fail(err, DN_IO_ERROR, "the system gives no random numbers");
    char tag[32];
    snprintf(tag, sizeof tag, "run-%llx", chance);
    struct dn_device device;
    struct dn_stream stream;
    if (dn_device_find(options->device, &device, err) ||
        dn_stream_open(&stream, &device, options->threads, err))
        return err->status;
    const struct dn_run run = {.spec = spec,
                               .tag = tag,
                               .stream = &stream,
                               .codec_threads = options->threads,
                               .cancel = &interrupted,
                               .on_progress = isatty(STDERR_FILENO) ? show_progress : NULL,
                               .on_log = options->verbose ? show_log : NULL};
    const struct dn_paths paths = {NULL,           spec->input, spec->output, spec->overwrite,
                                   spec->sequence, tag};
    enum dn_status status = dn_pipeline_run(&run, outcome, err);
    if (!status && (status = dn_output_publish(&paths, err)))
        dn_output_discard(&paths);
    dn_bar_clear();
    dn_stream_close(&stream);
    return status;
}

static json_t *describe_job(const struct dn_spec *spec, const struct dn_outcome *outcome,
                            const struct dn_error *err, int64_t started_ms)
{
    char started[DN_TIME_SIZE], finished[DN_TIME_SIZE];
    json_t *job = json_pack("{s:s, s:i, s:s, s:s}", "state",
                            !err                         ? "succeeded"
                            : err->status == DN_CANCELED ? "canceled"
                                                         : "failed",
                            "attempt", 1, "started_at", dn_time_format(started, started_ms),
                            "finished_at", dn_time_format(finished, dn_time_now_ms()));
    json_object_update_new(job, dn_spec_to_json(spec));
    json_object_set(job, "result", !err ? outcome->result : json_null());
    json_object_set_new(job, "warnings",
                        outcome->warnings ? json_incref(outcome->warnings) : json_array());
    json_object_set_new(job, "error", err ? dn_problem_to_json(err) : json_null());
    return job;
}

static enum dn_status run(const struct dn_args *args, struct dn_error *err)
{
    const struct options *options = args->options;
    const int64_t started_ms = dn_time_now_ms();
    struct dn_outcome outcome = {0};
    prepare_process();
    dn_pipeline_init();
    const enum dn_status status = denoise(args, &outcome, err);
    json_t *job = describe_job(&args->spec, &outcome, status ? err : NULL, started_ms);
    if (options->json) {
        FILE *to = strcmp(args->spec.output, "-") ? stdout : stderr;
        json_dumpf(job, to, DN_JSON_PRETTY);
        fputc('\n', to);
    } else if (!status) {
        dn_print_warnings(outcome.warnings);
    }
    json_decref(job);
    json_decref(outcome.result);
    json_decref(outcome.warnings);
    return status;
}

const struct dn_command dn_command_run = {
    .name = "run",
    .operands = "IN OUT",
    .help = "Denoise one file, with no daemon; - is y4m on a pipe",
    .min_operands = 2,
    .max_operands = 2,
    .params = params,
    .options_bytes = sizeof(struct options),
    .job_flags = DN_JOB_FLAGS_ALL,
    .run = run,
};
