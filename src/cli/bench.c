/* The bench command: the speed of the filters alone, as a table or as JSON. */
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "filter/filter.h"
#include "filter/timing.h"
#include "job/json.h"

enum {
    MAX_SIDE = 16384,
    GPU_STREAMS = 4
};

struct options {
    char device[32], size[32], pixel_format[32];
    int threads, streams;
    double seconds;
    bool json;
};

static const struct dn_param params[] = {
    DN_PARAM(struct options, device, .def_text = "auto", .help = "auto, cpu or cuda:N"),
    DN_PARAM(struct options, size, .def_text = "1920x1080", .help = "Width and height, as WxH"),
    DN_PARAM(struct options, pixel_format, .def_text = "yuv420p",
             .help = "A planar format, such as yuv422p10le, gbrp or gray16le"),
    DN_PARAM(struct options, threads, .max = 1024, .help = "Of the CPU's kernels; 0 is all cores"),
    DN_PARAM(struct options, streams, .max = DN_TIMING_MAX_STREAMS,
             .help = "Jobs at once in the second timing; 0 is 4 on a GPU and 1 on the CPU"),
    DN_PARAM(struct options, seconds, .def = 0.5, .max = 600, .help = "How long to time each row"),
    DN_PARAM(struct options, json, .help = "Prints JSON"),
    {0},
};

static bool parse_pixel_format(const char *name, struct dn_format *format)
{
    static const struct {
        const char *prefix;
        struct dn_format format;
    } families[] = {
        {"yuv420p", {.planes = 3, .chroma_shift_x = 1, .chroma_shift_y = 1}},
        {"yuv422p", {.planes = 3, .chroma_shift_x = 1}},
        {"yuv411p", {.planes = 3, .chroma_shift_x = 2}},
        {"yuv444p", {.planes = 3}},
        {"gbrp", {.planes = 3, .rgb = true}},
        {"gray", {.planes = 1}},
    };
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        const size_t length = strlen(families[i].prefix);
        if (strncmp(name, families[i].prefix, length) != 0)
            continue;
        char *end;
        const long depth = strtol(name + length, &end, 10);
        *format = families[i].format;
        format->depth = name[length] ? (int)depth : 8;
        return !name[length] || (depth >= 8 && depth <= 16 && (!*end || !strcmp(end, "le")));
    }
    return false;
}

static enum dn_status parse_format(const struct options *options, struct dn_format *format,
                                   struct dn_error *err)
{
    if (!parse_pixel_format(options->pixel_format, format))
        return dn_fail(
            err, DN_INVALID_FIELD,
            "pixel_format is \"%s\"; use a planar one such as yuv420p, yuv422p10le, gbrp or gray",
            options->pixel_format);
    char *end;
    const long width = strtol(options->size, &end, 10);
    const long height = *end == 'x' ? strtol(end + 1, &end, 10) : 0;
    if (*end || width < 1 || height < 1 || width > MAX_SIDE || height > MAX_SIDE)
        return dn_fail(err, DN_INVALID_FIELD, "size is \"%s\"; use WxH, each from 1 to %d",
                       options->size, MAX_SIDE);
    format->width = (int)width;
    format->height = (int)height;
    return DN_OK;
}

static enum dn_status add_row(const struct options *options, struct dn_timing *timing, json_t *rows,
                              struct dn_error *err)
{
    struct dn_times times;
    if (dn_time_filter(timing, &times, err))
        return err->status;
    const struct dn_denoise *denoise = timing->denoise;
    const char *preset = dn_param_text(dn_param_find(dn_denoise_params, "preset"), denoise);
    const double best_ms = times.shared_ms < times.alone_ms ? times.shared_ms : times.alone_ms;
    if (!options->json)
        printf("%-8s %-9s %12.3f %12.3f %9.0f %10zu\n", denoise->filter->name,
               denoise->filter->uses_preset ? preset : "", times.alone_ms, times.shared_ms,
               1000 / best_ms, times.device_bytes >> 20);
    json_array_append_new(rows, json_pack("{ss ss sf sf sf sf sI}", "algorithm",
                                          denoise->filter->name, "preset", preset, "ms_per_frame",
                                          best_ms, "fps", 1000 / best_ms, "ms_one_stream",
                                          times.alone_ms, "ms_all_streams", times.shared_ms,
                                          "device_bytes", (json_int_t)times.device_bytes));
    return DN_OK;
}

static enum dn_status add_every_filter(const struct options *options, struct dn_timing timing,
                                       json_t *rows, struct dn_error *err)
{
    struct dn_denoise denoise;
    timing.denoise = &denoise;
    for (const struct dn_filter *const *filter = dn_filters; *filter; filter++) {
        for (int preset = DN_PRESET_FAST; preset <= DN_PRESET_BEST; preset++) {
            if (filter != dn_filters && preset != DN_PRESET_BALANCED)
                continue;
            dn_denoise_init(&denoise, (*filter)->name, err);
            denoise.preset = preset;
            if (add_row(options, &timing, rows, err))
                return err->status;
        }
    }
    return DN_OK;
}

static bool has_job_settings(const struct dn_args *args)
{
    for (int i = 0; i < args->flag_count; i++)
        if (!dn_param_find(params, args->flags[i].name))
            return true;
    return false;
}

static enum dn_status run(const struct dn_args *args, struct dn_error *err)
{
    const struct options *options = args->options;
    struct dn_timing timing = {.denoise = &args->spec.denoise,
                               .threads = options->threads,
                               .streams = options->streams,
                               .seconds = options->seconds};
    if (parse_format(options, &timing.format, err) ||
        dn_device_find(options->device, &timing.device, err))
        return err->status;
    if (!timing.streams)
        timing.streams = timing.device.backend->shares_host_memory ? 1 : GPU_STREAMS;
    if (!options->json)
        printf("%s %s on %s (%s); ms a frame\n%-18s %12s %4d at once %9s %10s\n", options->size,
               options->pixel_format, timing.device.name, timing.device.description, "filter",
               "one job", timing.streams, "fps", "MiB a job");
    json_t *rows = json_array();
    const enum dn_status status = has_job_settings(args)
                                      ? add_row(options, &timing, rows, err)
                                      : add_every_filter(options, timing, rows, err);
    json_t *report = json_pack("{ss ss ss ss si so}", "device", timing.device.name, "description",
                               timing.device.description, "size", options->size, "pixel_format",
                               options->pixel_format, "streams", timing.streams, "filters", rows);
    if (options->json && !status) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
        putchar('\n');
    }
    json_decref(report);
    return status;
}

const struct dn_command dn_command_bench = {
    .name = "bench",
    .help = "Time the filters, with frames already on the device",
    .params = params,
    .options_bytes = sizeof(struct options),
    .job_flags = DN_JOB_FLAGS_DENOISE,
    .run = run,
};
