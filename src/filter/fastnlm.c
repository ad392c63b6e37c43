/* fastnlm: OpenCV's fastNlMeansDenoising and its Multi form, bit for bit. */
#include <math.h>

#include "filter/nlm_search.h"

enum {
    /* The farthest that two pixels can be apart, and a zero after it. */
    TABLE_CAPACITY = DN_MAX_PLANES * UINT16_MAX + 2,
    /* Weights end at a thousandth of the full one, so it must be at least this. */
    LEAST_FULL_WEIGHT = 1000,
};

enum norm {
    NORM_L2,
    NORM_L1
};

static const char *const norm_names[] = {"l2", "l1", NULL};

/* h for each code of noise: the best PSNR on real footage with white noise. */
static const double H_PER_SIGMA = 1.05;

struct fastnlm_options {
    double h, chroma_h, second_h, third_h;
    int template_size, search_size, temporal_size;
    enum norm norm;
};

#define OPTION(...) DN_PARAM(struct fastnlm_options, __VA_ARGS__)
static const struct dn_param fastnlm_params[] = {
    OPTION(h, .automatic = true, .max = UINT16_MAX,
           .help = "OpenCV's h, in the video's own codes; auto follows the measured noise"),
    OPTION(chroma_h, .automatic = true, .max = UINT16_MAX,
           .help = "The same for U and V; auto follows h"),
    OPTION(second_h, .automatic = true, .max = UINT16_MAX,
           .help = "The same for U or green alone; auto follows chroma_h or h"),
    OPTION(third_h, .automatic = true, .max = UINT16_MAX,
           .help = "The same for V or blue alone; auto follows chroma_h or h"),
    OPTION(template_size, .def = 7, .min = 1, .max = 31,
           .help = "Side of the patches that are compared; an even one is raised by 1"),
    OPTION(search_size, .def = 21, .min = 1, .max = 2 * DN_NLM_MAX_SEARCH_RADIUS + 1,
           .help = "Side of the area searched; an even one is raised by 1; cost grows with its "
                   "square"),
    OPTION(temporal_size, .def = 1, .min = 1, .max = DN_NLM_MAX_FRAMES, .odd = true,
           .help = "Frames searched, this one included; fewer near the ends of a scene"),
    OPTION(norm, .choices = norm_names, .help = "Compares patches by squared or absolute error"),
    {0},
};

/* All that a table of weights depends on and that can change between frames. */
struct curve {
    float h; /* in the search's scaled codes */
    int frames;
};

struct table {
    struct curve curve;
    uint32_t *device;
    int last;
};

struct fastnlm {
    const struct dn_filter_setup *setup;
    const struct fastnlm_options *options;
    struct dn_groups groups;
    struct table tables[DN_MAX_PLANES];
    uint32_t *weights; /* where a table is built */
};

/* NaN if it follows the noise. */
static double given_h(const struct fastnlm *nlm, int plane)
{
    const struct fastnlm_options *o = nlm->options;
    const double own = plane == 0 ? o->h : plane == 1 ? o->second_h : o->third_h;
    if (!isnan(own))
        return own;
    return plane && !nlm->setup->format.rgb && !isnan(o->chroma_h) ? o->chroma_h : o->h;
}

static enum dn_status open_fastnlm(void *state, const struct dn_filter_setup *setup,
                                   struct dn_needs *needs, struct dn_error *err)
{
    (void)err;
    struct fastnlm *nlm = state;
    nlm->setup = setup;
    nlm->options = (const void *)setup->denoise->options;
    nlm->groups = dn_groups_of(setup);
    nlm->weights = dn_arena_host(setup->arena, TABLE_CAPACITY * sizeof *nlm->weights);
    needs->before = needs->after = nlm->options->temporal_size / 2;
    for (int p = 0; p < setup->format.planes; p++) {
        nlm->tables[p].device = dn_arena_device(setup->arena, TABLE_CAPACITY * sizeof(uint32_t));
        needs->noise |= isnan(given_h(nlm, p));
    }
    return DN_OK;
}

/* In the video's codes, and 0 if there is no noise. It moves in steps of 1%, so that a table serves
 * many frames. The absolute norm squares the sum of the channels' mean errors, each of which is
 * sqrt(2 / pi) of the root mean square. */
static double measured_h(const struct fastnlm *nlm, const struct dn_group *group, double sigma)
{
    if (sigma < DN_NLM_LEAST_SIGMA)
        return 0;
    const double norm = nlm->options->norm == NORM_L1 ? sqrt(M_2_PI * group->planes) : 1;
    const double h = H_PER_SIGMA * norm * sigma * dn_format_peak(&nlm->setup->format) / 255;
    return exp(round(100 * log(h)) / 100);
}

/* The weight of a patch that is equal. OpenCV has no squared norm above 8 bits; there the weight is
 * its 8-bit one, or as near as 32-bit sums allow. */
static uint32_t full_weight(const struct dn_nlm_search *search)
{
    const uint32_t side = 2 * search->search_radius + 1, candidates = side * side * search->frames;
    const uint32_t shallow = INT32_MAX / (candidates * UINT8_MAX);
    if (search->peak == UINT8_MAX)
        return shallow;
    const uint32_t fitting = UINT32_MAX / candidates / (search->peak + 1);
    if (search->metric == DN_NLM_ABSOLUTE || fitting < LEAST_FULL_WEIGHT)
        return INT32_MAX;
    return fitting < shallow ? fitting : shallow;
}

/* Every step has OpenCV's precision and order. Returns the place of the first zero. */
static int fill_weights(uint32_t *weights, const struct dn_fastnlm_args *args, float h)
{
    const int side = 2 * args->search.patch_radius + 1;
    const double full = full_weight(&args->search),
                 step = (double)(1 << args->shift) / (side * side);
    const float square = h * h, spread = square * (float)args->search.channels;
    int last = 0;
    for (; last < TABLE_CAPACITY - 1; last++) {
        const double z = last * step;
        const double falloff = exp((args->search.metric == DN_NLM_ABSOLUTE ? -z * z : -z) / spread);
        const double weight = nearbyint(full * (isnan(falloff) ? 1 : falloff));
        if (weight < 0.001 * full)
            break;
        weights[last] = (uint32_t)weight;
    }
    weights[last] = 0;
    return last;
}

static void attach_table(struct fastnlm *nlm, struct table *table, struct dn_fastnlm_args *args,
                         double h)
{
    const int side = 2 * args->search.patch_radius + 1;
    while (1 << args->shift < side * side)
        args->shift++;
    const struct curve curve = {(float)(h * args->search.scale), args->search.frames};
    if (curve.h != table->curve.h || curve.frames != table->curve.frames) {
        struct dn_stream *stream = nlm->setup->arena->stream;
        table->curve = curve;
        table->last = fill_weights(nlm->weights, args, curve.h);
        /* A copy from ordinary memory has read it by the time it is enqueued. */
        const size_t bytes = (table->last + 1) * sizeof *nlm->weights;
        stream->device.backend->copy(
            stream, &(struct dn_copy){table->device, nlm->weights, bytes, bytes, bytes, 1});
    }
    args->table = table->device;
    args->last = table->last;
    args->wide = full_weight(&args->search) == INT32_MAX;
}

/* Channels share their distances, and those with the same h share a search as well. A negative h
 * leaves a channel as it is. */
static void filter_group(struct fastnlm *nlm, const struct dn_group *group, const double *h,
                         const struct dn_view *view)
{
    const struct fastnlm_options *o = nlm->options;
    const int peak = dn_format_peak(&nlm->setup->format);
    const struct dn_nlm_frames frames =
        dn_nlm_frames_of(view, dn_min(view->before, view->after), peak);
    for (int c = 0; c < group->planes; c++) {
        int first = 0;
        while (h[first] != h[c])
            first++;
        if (first < c)
            continue;
        struct dn_fastnlm_args args = {
            .search = {.peak = peak,
                       .search_radius = o->search_size / 2,
                       .patch_radius = o->template_size / 2,
                       .metric = o->norm == NORM_L1 ? DN_NLM_ABSOLUTE : DN_NLM_SQUARED}};
        dn_nlm_aim(&args.search, group, &frames, view->out, h[c]);
        for (int other = 0; other < group->planes; other++)
            if (h[other] != h[c])
                args.search.out[other] = NULL;
        if (h[c] < 0)
            dn_nlm_search_nothing(&args.search);
        attach_table(nlm, &nlm->tables[group->first + c], &args, h[c]);
        DN_RUN(nlm->setup->arena->stream, fastnlm, &args);
    }
}

static void process_fastnlm(void *state, const struct dn_view *view)
{
    struct fastnlm *nlm = state;
    for (int g = 0; g < nlm->groups.count; g++) {
        const struct dn_group *group = &nlm->groups.group[g];
        const double measured = measured_h(nlm, group, dn_group_rms(group, view->slot[0]->sigma));
        double h[DN_MAX_PLANES] = {0};
        for (int c = 0; c < group->planes; c++) {
            const double given = given_h(nlm, group->first + c);
            h[c] = isnan(given) && !measured
                       ? -1
                       : (isnan(given) ? measured : given) * nlm->setup->strength[group->first + c];
        }
        filter_group(nlm, group, h, view);
    }
}

const struct dn_filter dn_filter_fastnlm = {
    .name = "fastnlm",
    .help = "Non-local means with a wide search, bit for bit as in OpenCV",
    .params = fastnlm_params,
    .state_bytes = sizeof(struct fastnlm),
    .open = open_fastnlm,
    .process = process_fastnlm,
};
