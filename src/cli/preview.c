/* The preview command: one frame's pictures as files, with no daemon. */
#include "pipeline/preview.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/show.h"
#include "job/json.h"

struct options {
    double time;
    char prefix[DN_PATH_MAX], device[32];
    int threads;
    bool sequence, overwrite, json;
};

static const struct dn_param params[] = {
    DN_PARAM(struct options, time, .max = 1e7,
             .help = "The frame's time, in seconds from the start"),
    DN_PARAM(struct options, prefix,
             .help = "What goes before before.png, after.png and difference.png, such as a "
                     "folder and its slash; by default the input's name and a dot"),
    DN_PARAM(struct options, overwrite, .help = "Replaces the pictures if they exist"),
    DN_PARAM(struct options, sequence,
             .help = "The input is a numbered pattern, such as scan.%04d.dpx"),
    DN_PARAM(struct options, device, .def_text = "auto", .help = "auto, cpu or cuda:N"),
    DN_PARAM(struct options, threads, .max = 1024, .help = "Cores to use; 0 is all"),
    DN_PARAM(struct options, json, .help = "Print the result as JSON"),
    {0},
};

struct session {
    const struct options *options;
    struct dn_spec spec;
    char prefix[DN_PATH_MAX], tag[32];
    json_t *files;
};

static void choose_prefix(struct session *session)
{
    const char *name = basename(session->spec.input), *dot = strrchr(name, '.');
    if (*session->options->prefix)
        snprintf(session->prefix, sizeof session->prefix, "%s", session->options->prefix);
    else
        snprintf(session->prefix, sizeof session->prefix, "%.*s.",
                 dot && dot > name ? (int)(dot - name) : (int)strlen(name), name);
}

/* Good until the next call. */
static struct dn_paths paths_for(struct session *session, const char *name)
{
    struct dn_spec *spec = &session->spec;
    snprintf(spec->output, sizeof spec->output, "%s%s", session->prefix, name);
    return (struct dn_paths){.input = spec->input,
                             .output = spec->output,
                             .overwrite = session->options->overwrite,
                             .tag = session->tag};
}

/* A sequence is no one file, so its pictures are checked only as they are put in place. */
static enum dn_status check_outputs(struct session *session, struct dn_error *err)
{
    for (int i = 0; i < DN_PREVIEW_FILES && !session->spec.sequence; i++) {
        const struct dn_paths paths = paths_for(session, dn_preview_names[i]);
        char key[DN_PATH_MAX];
        if (dn_paths_check(&paths, key, err))
            return err->status;
    }
    return DN_OK;
}

static enum dn_status write_whole(int fd, const char *data, size_t size, const char *path,
                                  struct dn_error *err)
{
    for (ssize_t count; size; data += count, size -= (size_t)count)
        if ((count = write(fd, data, size)) < 0)
            return dn_fail_errno(err, errno, "cannot write %s", path);
    return fsync(fd) ? dn_fail_errno(err, errno, "cannot write %s", path) : DN_OK;
}

static enum dn_status save(void *context, const char *name, const void *png, size_t size,
                           struct dn_error *err)
{
    struct session *session = context;
    const struct dn_paths paths = paths_for(session, name);
    int fd;
    if (dn_output_create(&paths, &fd, err))
        return err->status;
    const bool failed =
        write_whole(fd, png, size, paths.output, err) || dn_output_publish(&paths, err);
    close(fd);
    dn_output_discard(&paths);
    json_array_append_new(session->files, dn_json_text(paths.output));
    return failed ? err->status : DN_OK;
}

static void print_outcome(const struct session *session, const struct dn_outcome *outcome)
{
    if (session->options->json) {
        json_t *all = json_pack("{s:O, s:O, s:O}", "files", session->files, "result",
                                outcome->result, "warnings", outcome->warnings);
        dn_print_json(all);
        json_decref(all);
        return;
    }
    dn_print_warnings(outcome->warnings);
    fprintf(stderr, "The frame at %g s",
            json_number_value(json_object_get(outcome->result, "time")));
    const char *plane, *separator = " has noise";
    json_t *value;
    json_object_foreach (json_object_get(outcome->result, "noise"), plane, value) {
        fprintf(stderr, "%s %c %.1f", separator, toupper(*plane), json_number_value(value));
        separator = ",";
    }
    fputs(":\n", stderr);
    for (size_t i = 0; i < json_array_size(session->files); i++) {
        dn_print_text(stdout, json_string_value(json_array_get(session->files, i)));
        putchar('\n');
    }
}

static enum dn_status run(const struct dn_args *args, struct dn_error *err)
{
    const struct options *options = args->options;
    struct session session = {.options = options, .spec = args->spec};
    session.spec.start = options->time;
    session.spec.sequence = options->sequence;
    if (dn_param_set_text(dn_param_find(dn_spec_params, "input"), &session.spec, args->operands[0],
                          err))
        return err->status;
    choose_prefix(&session);
    snprintf(session.tag, sizeof session.tag, "preview-%d", getpid());
    struct dn_device device;
    struct dn_stream stream;
    dn_pipeline_init();
    if (check_outputs(&session, err) || dn_device_find(options->device, &device, err) ||
        dn_stream_open(&stream, &device, options->threads, err))
        return err->status;
    session.files = json_array();
    const struct dn_run preview = {.spec = &session.spec,
                                   .stream = &stream,
                                   .codec_threads = options->threads,
                                   .context = &session};
    struct dn_outcome outcome = {0};
    const enum dn_status status = dn_pipeline_preview(&preview, save, &outcome, err);
    if (!status)
        print_outcome(&session, &outcome);
    json_decref(outcome.result);
    json_decref(outcome.warnings);
    json_decref(session.files);
    dn_stream_close(&stream);
    return status;
}

const struct dn_command dn_command_preview = {
    .name = "preview",
    .operands = "IN",
    .help = "Write one frame before and after denoising, and the difference, as PNG files",
    .min_operands = 1,
    .max_operands = 1,
    .params = params,
    .options_bytes = sizeof(struct options),
    .job_flags = DN_JOB_FLAGS_DENOISE,
    .run = run,
};
