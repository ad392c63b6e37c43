/* knn: a bilateral filter that holds back wherever few neighbours are alike. */
#include "kernel/knn.h"

#include <math.h>

#include "filter/group.h"

/* The noise setting, times 255, for each code of measured noise. */
static const double NOISE_PER_SIGMA = 6;
/* Here a difference of one code already has no weight, and every square still fits a float. */
static const double MAX_SCALE = 16;

struct knn_options {
    int radius;
    double noise, chroma_noise, lerp;
    bool diagnostic;
};

static const struct dn_param knn_params[] = {
    DN_PARAM(struct knn_options, radius, .def = 3, .min = 1, .max = DN_KNN_MAX_RADIUS,
             .help = "Half-width of the window in pixels; cost grows with its square"),
    DN_PARAM(struct knn_options, noise, .automatic = true, .above_min = true, .max = 5,
             .help = "The colour distance, with white at 1, at which a weight falls to 1/e; "
                     "auto follows the measured noise"),
    DN_PARAM(struct knn_options, chroma_noise, .automatic = true, .above_min = true, .max = 5,
             .help = "The same for U and V; auto follows noise"),
    DN_PARAM(struct knn_options, lerp, .def = 0.2, .max = 1,
             .help = "The share of the source that smooth areas keep; edges keep 1 - lerp"),
    DN_PARAM(struct knn_options, diagnostic,
             .help = "Paints smooth areas red and edges blue in place of the picture"),
    {0},
};

struct knn {
    const struct dn_filter_setup *setup;
    double noise[DN_MAX_GROUPS]; /* NaN: follows the measured noise */
    struct dn_knn_args args;
};

/* Blue and red. The BT.709 codes are still plainly blue and red under any other matrix or range. */
static void choose_paint(struct dn_knn_args *args)
{
    static const uint16_t yuv[2][DN_MAX_PLANES] = {{32, 240, 118}, {63, 102, 240}};
    if (args->format.planes == 1) {
        args->paint[true][0] = (uint16_t)args->peak;
    } else if (args->format.rgb) {
        args->paint[true][0] = args->paint[false][2] = (uint16_t)args->peak;
    } else {
        for (int smooth = 0; smooth < 2; smooth++)
            for (int p = 0; p < DN_MAX_PLANES; p++)
                args->paint[smooth][p] = (uint16_t)(yuv[smooth][p] << (args->format.depth - 8));
    }
}

static enum dn_status open_knn(void *state, const struct dn_filter_setup *setup,
                               struct dn_needs *needs, struct dn_error *err)
{
    (void)err;
    struct knn *knn = state;
    const struct knn_options *options = (const void *)setup->denoise->options;
    knn->setup = setup;
    knn->args = (struct dn_knn_args){
        .groups = dn_groups_of(setup),
        .radius = options->radius,
        .peak = dn_format_peak(&setup->format),
        .share = {(float)options->lerp, (float)(1 - options->lerp)},
        .diagnostic = options->diagnostic,
        .format = setup->format,
    };
    if (options->diagnostic) {
        const struct dn_format *format = &setup->format;
        knn->args.groups =
            (struct dn_groups){{{0, format->rgb ? 3 : 1, format->width, format->height}}, 1};
        choose_paint(&knn->args);
    }
    for (int g = 0; g < knn->args.groups.count; g++) {
        const bool own = knn->args.groups.group[g].first && !isnan(options->chroma_noise);
        knn->noise[g] = own ? options->chroma_noise : options->noise;
        needs->noise |= isnan(knn->noise[g]);
    }
    return DN_OK;
}

static void process_knn(void *state, const struct dn_view *view)
{
    struct knn *knn = state;
    struct dn_knn_args *args = &knn->args;
    for (int g = 0; g < args->groups.count; g++) {
        const struct dn_group *group = &args->groups.group[g];
        const double measured = NOISE_PER_SIGMA / 255 * dn_group_rms(group, view->slot[0]->sigma);
        const double noise = (isnan(knn->noise[g]) ? measured : knn->noise[g]) *
                             dn_group_rms(group, knn->setup->strength);
        /* Every group's distance is scaled to that of three channels. */
        const double unit = sqrt(M_LOG2E * 3 / group->planes) / args->peak;
        args->scale[g] = (float)(unit / fmax(noise, unit / MAX_SCALE));
    }
    args->in = view->slot[0]->picture;
    args->out = *view->out;
    if (args->groups.count)
        DN_RUN(knn->setup->arena->stream, knn, args);
}

const struct dn_filter dn_filter_knn = {
    .name = "knn",
    .help = "A quick spatial filter: K nearest neighbours, as in NVIDIA's imageDenoising sample",
    .params = knn_params,
    .state_bytes = sizeof(struct knn),
    .open = open_knn,
    .process = process_knn,
};
