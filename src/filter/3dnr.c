/* 3dnr: each 4x4 block is averaged with the blocks around it, in this frame and in earlier ones. */
#include "kernel/3dnr.h"

#include <math.h>

#include "filter/group.h"

/* The gain setting for each unit of the measured noise's variance. */
static const double GAIN_PER_VARIANCE = 1.0 / 450;
/* libXCam's own constants. */
static const double GAIN_OFFSET = 0.0001, GAIN_SCALE = 5, GRADIENT_SCALE = 0.00098039;
/* Here a difference of one code already has no weight, and every product still fits a float. */
static const double MAX_KERNEL_GAIN = 256;

enum mode {
    MODE_IIR,
    MODE_FIR
};

struct nr3d_options {
    double gain, threshold, chroma_threshold;
    enum mode mode;
    int references;
};

static const char *const modes[] = {"iir", "fir", NULL};

static const struct dn_param nr3d_params[] = {
    DN_PARAM(struct nr3d_options, gain, .automatic = true, .max = 25,
             .help = "Larger is stronger, as in libXCam; auto follows the measured noise"),
    DN_PARAM(struct nr3d_options, threshold, .def = 0.05, .max = 1,
             .help = "Blocks with more texture than this must match twice as well"),
    DN_PARAM(struct nr3d_options, chroma_threshold, .def = 0.05, .max = 1,
             .help = "The same for U and V"),
    DN_PARAM(struct nr3d_options, mode, .choices = modes,
             .help = "iir searches the last output; fir searches the last inputs"),
    DN_PARAM(struct nr3d_options, references, .def = 3, .min = 1, .max = DN_3DNR_MAX_FRAMES,
             .help = "The frames that fir searches, the current one included"),
    {0},
};

struct nr3d {
    const struct dn_filter_setup *setup;
    const struct nr3d_options *options;
    float *history[2][DN_MAX_PLANES]; /* iir's outputs, by the parity of the frame's number */
    struct dn_nr3d_args args;
};

static void take_history(struct nr3d *nr3d)
{
    const struct dn_format *format = &nr3d->setup->format;
    for (int p = 0; p < format->planes; p++) {
        const size_t stride_px = dn_align_up(dn_plane_width(format, p), DN_ROW_ALIGN_PX);
        for (int parity = 0; parity < 2; parity++)
            nr3d->history[parity][p] = dn_arena_device(
                nr3d->setup->arena, stride_px * dn_plane_height(format, p) * sizeof(float));
    }
}

static enum dn_status open_nr3d(void *state, const struct dn_filter_setup *setup,
                                struct dn_needs *needs, struct dn_error *err)
{
    (void)err;
    struct nr3d *nr3d = state;
    const struct nr3d_options *options = (const void *)setup->denoise->options;
    struct dn_nr3d_args *args = &nr3d->args;
    nr3d->setup = setup;
    nr3d->options = options;
    args->groups = dn_groups_of(setup);
    args->peak = dn_format_peak(&setup->format);
    for (int g = 0; g < args->groups.count; g++) {
        const struct dn_group *group = &args->groups.group[g];
        const double threshold = group->first ? options->chroma_threshold : options->threshold;
        args->texture[g] = (float)(2 * threshold * DN_3DNR_SIDE * group->planes * args->peak /
                                   (255 * GRADIENT_SCALE));
    }
    if (options->mode == MODE_IIR)
        take_history(nr3d);
    needs->before = options->mode == MODE_FIR ? options->references - 1 : 0;
    needs->scenes = options->mode == MODE_IIR;
    needs->noise = isnan(options->gain);
    return DN_OK;
}

static float kernel_gain(const struct nr3d *nr3d, const struct dn_group *group,
                         const struct dn_slot *slot)
{
    const double given = nr3d->options->gain, peak = nr3d->args.peak;
    const double measured = GAIN_PER_VARIANCE * pow(dn_group_rms(group, slot->sigma), 2);
    const double gain = (isnan(given) ? measured : given + GAIN_OFFSET) *
                        pow(dn_group_rms(group, nr3d->setup->strength), 2);
    const double unit = M_LOG2E * GAIN_SCALE / (peak * peak * group->planes);
    return (float)(unit / fmax(gain, unit / MAX_KERNEL_GAIN));
}

/* A scene's first frame stands in for the frames before it. */
static void process_nr3d(void *state, const struct dn_view *view)
{
    struct nr3d *nr3d = state;
    struct dn_nr3d_args *args = &nr3d->args;
    const bool recursive = nr3d->options->mode == MODE_IIR;
    const int parity = (int)(view->slot[0]->number & 1);
    args->inputs = recursive ? 1 + view->starts_scene : nr3d->options->references;
    for (int k = 0; k < args->inputs; k++)
        args->in[k] = view->slot[-dn_min(k, view->before)]->picture;
    for (int p = 0; p < DN_MAX_PLANES; p++) {
        args->last[p] = view->starts_scene ? NULL : nr3d->history[!parity][p];
        args->next[p] = nr3d->history[parity][p];
    }
    for (int g = 0; g < args->groups.count; g++)
        args->gain[g] = kernel_gain(nr3d, &args->groups.group[g], view->slot[0]);
    args->out = *view->out;
    if (args->groups.count)
        DN_RUN(nr3d->setup->arena->stream, nr3d, args);
}

const struct dn_filter dn_filter_3dnr = {
    .name = "3dnr",
    .help = "A quick temporal filter with no look-ahead, as in Intel's libXCam",
    .params = nr3d_params,
    .state_bytes = sizeof(struct nr3d),
    .open = open_nr3d,
    .process = process_nr3d,
};
