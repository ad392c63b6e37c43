/* nlmeans: non-local means across space and time, as in KNLMeansCL and av-denoise. */
#include <math.h>

#include "filter/nlmeans_guide.h"
#include "kernel/guide.h"

enum channels {
    CHANNELS_AUTO,
    CHANNELS_LUMA,
    CHANNELS_CHROMA,
    CHANNELS_LUMA_CHROMA,
    CHANNELS_YUV,
    CHANNELS_RGB
};
enum prefilter {
    PREFILTER_NONE,
    PREFILTER_BILATERAL
};

static const char *const channel_names[] = {"auto", "luma", "chroma", "luma+chroma",
                                            "yuv",  "rgb",  NULL};
static const char *const weight_names[] = {"exponential", "linear", "square", "eighth_power", NULL};
static const char *const prefilter_names[] = {"none", "bilateral", NULL};

/* h for each code of noise, by weight mode, and the shares of that for a guide and for frames that
 * motion has lined up: the best PSNR on real footage with white noise. */
static const double H_PER_SIGMA[] = {1.15, 2.2, 2.5, 3.9};
static const double GUIDED_SHARE = 0.6, ALIGNED_SHARE = 0.85;
/* Noise alone sets two patches twice its variance apart. */
static const double FAIR_ERROR_PER_VARIANCE = 3;
/* In 8-bit codes. Here only equal patches have weight, and the gain still fits a float. */
static const double LEAST_H = 1e-6;

struct nlmeans_options {
    int temporal_radius, search_radius, patch_radius;
    double h, chroma_h, self_weight;
    enum channels channels;
    enum dn_weight_mode weight_mode;
    bool motion;
    int motion_block_size, motion_search_radius, motion_levels;
    double motion_overlap;
    enum prefilter prefilter;
    double prefilter_sigma_s, prefilter_sigma_r;
    char reference[DN_PATH_MAX];
};
_Static_assert(sizeof(struct nlmeans_options) <= sizeof((struct dn_denoise){0}.options),
               "the options fit a job");

#define OPTION(...) DN_PARAM(struct nlmeans_options, __VA_ARGS__)
static const struct dn_param nlmeans_params[] = {
    OPTION(temporal_radius, .def = 1, .max = DN_NLM_MAX_FRAMES >> 1,
           .help = "Frames searched on each side; cost grows in step with it"),
    OPTION(search_radius, .def = 2, .max = 8,
           .help = "How far away similar patches are looked for; cost grows with its square"),
    OPTION(patch_radius, .def = 4, .max = DN_NLM_MAX_PATCH_RADIUS,
           .help = "Half-width of the patches that are compared"),
    OPTION(h, .automatic = true, .above_min = true, .max = 255,
           .help = "The patch difference, in 8-bit codes, at which a weight falls to 1/e; "
                   "auto follows the measured noise"),
    OPTION(chroma_h, .automatic = true, .above_min = true, .max = 255,
           .help = "The same for U and V when they are filtered apart from Y; auto follows h"),
    OPTION(self_weight, .def = 1, .max = 1000,
           .help = "A pixel's own weight, as a multiple of its best match's"),
    OPTION(channels, .choices = channel_names,
           .help = "The planes that are filtered and share weights; auto is luma+chroma, or rgb"),
    OPTION(weight_mode, .choices = weight_names,
           .help = "How a weight falls with the patch difference; KNLMeansCL's wmode 0 to 3"),
    OPTION(motion, .help = "Lines the other frames up with this one first, for moving footage"),
    OPTION(motion_block_size, .def = 16, .min = 4, .max = DN_WARP_MAX_BLOCK,
           .help = "Side of the blocks whose motion is found; even"),
    OPTION(motion_overlap, .automatic = true, .max = DN_WARP_MAX_BLOCK - 1,
           .help = "Pixels by which blocks overlap and blend; auto is half of motion_block_size"),
    OPTION(motion_search_radius, .def = 4, .min = 1, .max = 8,
           .help = "How far motion is searched for at the coarsest level"),
    OPTION(motion_levels, .def = 4, .min = 1, .max = DN_MAX_LEVELS,
           .help = "Levels of the motion search; each doubles its reach"),
    OPTION(prefilter, .choices = prefilter_names,
           .help = "Compares patches in a smoothed copy of the picture"),
    OPTION(prefilter_sigma_s, .def = 3, .min = 0.1, .max = DN_BILATERAL_MAX_RADIUS >> 1,
           .help = "The prefilter's reach in pixels"),
    OPTION(prefilter_sigma_r, .automatic = true, .above_min = true, .max = 1,
           .help = "The differences that the prefilter smooths, with white at 1; "
                   "auto follows the measured noise"),
    OPTION(reference, .help = "A clip of the same size and format in which patches are compared"),
    {0},
};

struct nlmeans {
    const struct dn_filter_setup *setup;
    const struct nlmeans_options *options;
    struct dn_groups groups;
    struct dn_guide guide;
};

static enum dn_status check_nlmeans(const void *values, struct dn_error *err)
{
    const struct nlmeans_options *o = values;
    if (o->motion_block_size % 2) {
        dn_fail(err, DN_INVALID_FIELD, "motion_block_size is %d; use an even number",
                o->motion_block_size);
        return dn_blame(err, "motion_block_size");
    }
    if (o->motion_overlap >= o->motion_block_size || fmod(o->motion_overlap, 1) > 0) {
        dn_fail(err, DN_INVALID_FIELD,
                "motion_overlap is %g; use a whole number below motion_block_size, %d",
                o->motion_overlap, o->motion_block_size);
        return dn_blame(err, "motion_overlap");
    }
    if (o->prefilter && *o->reference) {
        dn_fail(err, DN_INVALID_FIELD, "prefilter and reference both name a guide; use only one");
        return dn_blame(err, "prefilter");
    }
    if (!isnan(o->chroma_h) && o->channels >= CHANNELS_YUV) {
        dn_fail(err, DN_INVALID_FIELD, "chroma_h has no use with channels %s, whose planes share h",
                channel_names[o->channels]);
        return dn_blame(err, "chroma_h");
    }
    return DN_OK;
}

/* What the video would have to be for these channels, or NULL if it is. */
static const char *format_needed(enum channels channels, const struct dn_format *format)
{
    const bool yuv = format->planes == 3 && !format->rgb;
    if (channels == CHANNELS_RGB && !format->rgb)
        return "RGB";
    if (channels == CHANNELS_YUV && (!yuv || format->chroma_shift_x || format->chroma_shift_y))
        return "YUV 4:4:4";
    if (channels == CHANNELS_CHROMA && !yuv)
        return "YUV";
    if ((channels == CHANNELS_LUMA || channels == CHANNELS_LUMA_CHROMA) && format->rgb)
        return "YUV or grey";
    return NULL;
}

static struct dn_groups choose_groups(const struct dn_filter_setup *setup, enum channels channels)
{
    const struct dn_groups all = dn_groups_of(setup);
    if (channels == CHANNELS_YUV && all.count)
        return (struct dn_groups){{{0, 3, setup->format.width, setup->format.height}}, 1};
    struct dn_groups chosen = {0};
    for (int g = 0; g < all.count; g++)
        if (channels != (all.group[g].first ? CHANNELS_LUMA : CHANNELS_CHROMA))
            chosen.group[chosen.count++] = all.group[g];
    return chosen;
}

/* NaN if it follows the noise. */
static double given_h(const struct nlmeans_options *options, const struct dn_group *group)
{
    return group->first && !isnan(options->chroma_h) ? options->chroma_h : options->h;
}

static enum dn_status open_nlmeans(void *state, const struct dn_filter_setup *setup,
                                   struct dn_needs *needs, struct dn_error *err)
{
    struct nlmeans *nlm = state;
    const struct nlmeans_options *o = nlm->options = (const void *)setup->denoise->options;
    const char *needed = format_needed(o->channels, &setup->format);
    if (needed)
        return dn_fail(err, DN_UNSUPPORTED_FORMAT,
                       "channels is %s, which needs %s video; use auto for this one",
                       channel_names[o->channels], needed);
    nlm->setup = setup;
    nlm->groups = choose_groups(setup, o->channels);
    needs->before = needs->after = o->temporal_radius;
    needs->noise = o->motion || (o->prefilter && isnan(o->prefilter_sigma_r));
    for (int g = 0; g < nlm->groups.count; g++)
        needs->noise |= isnan(given_h(o, &nlm->groups.group[g]));
    needs->skips_plane[0] = o->channels == CHANNELS_CHROMA;
    needs->skips_plane[1] = needs->skips_plane[2] = o->channels == CHANNELS_LUMA;
    const int overlap =
        isnan(o->motion_overlap) ? o->motion_block_size / 2 : (int)o->motion_overlap;
    dn_guide_open(&nlm->guide, &(struct dn_guide_setup){
                                   .filter = setup,
                                   .groups = nlm->groups,
                                   .radius = o->temporal_radius,
                                   .bilateral = o->prefilter == PREFILTER_BILATERAL,
                                   .sigma_s = o->prefilter_sigma_s,
                                   .sigma_r = o->prefilter_sigma_r,
                                   .motion = o->motion,
                                   .block = o->motion_block_size,
                                   .overlap = overlap,
                                   .motion_radius = o->motion_search_radius,
                                   .levels = o->motion_levels,
                               });
    return DN_OK;
}

static double measured_h(const struct nlmeans *nlm, double sigma)
{
    const bool guided = nlm->options->prefilter || nlm->setup->has_reference;
    const double share = guided ? GUIDED_SHARE : nlm->guide.motion ? ALIGNED_SHARE : 1;
    return H_PER_SIGMA[nlm->options->weight_mode] * share * sigma;
}

/* The factor between z, a patch's mean squared difference over h squared, and a weight's argument.
 */
static double weight_unit(enum dn_weight_mode mode)
{
    return mode == DN_WEIGHT_EXPONENTIAL ? M_LOG2E : 1;
}

/* The originals average a pixel with its best match however poor that is, which blurs fine detail.
 * Where h follows the noise, it is known what a fair match weighs, and a pixel counts no less. */
static float least_best_weight(enum dn_weight_mode mode)
{
    const double z = FAIR_ERROR_PER_VARIANCE / (H_PER_SIGMA[mode] * H_PER_SIGMA[mode]);
    return dn_nlmeans_weight(mode, (float)(weight_unit(mode) * z));
}

static void filter_group(const struct nlmeans *nlm, const struct dn_group *group,
                         const struct dn_nlm_frames *frames, const struct dn_view *view)
{
    const struct nlmeans_options *o = nlm->options;
    const double sigma = dn_group_rms(group, view->slot[0]->sigma), given = given_h(o, group);
    const double h_8bit =
        (isnan(given) ? measured_h(nlm, sigma) : given) * dn_group_rms(group, nlm->setup->strength);
    const double h = fmax(h_8bit, LEAST_H) * frames->guide_peak / 255;
    struct dn_nlmeans_args args = {
        .search = {.peak = dn_format_peak(&nlm->setup->format),
                   .search_radius = o->search_radius,
                   .patch_radius = o->patch_radius,
                   .metric = nlm->setup->format.rgb ? DN_NLM_RGB : DN_NLM_SQUARED},
        .mode = o->weight_mode,
        .self = {(float)o->self_weight, isnan(given) ? least_best_weight(o->weight_mode) : 0},
    };
    dn_nlm_aim(&args.search, group, frames, view->out, h);
    if (isnan(given) && sigma < DN_NLM_LEAST_SIGMA)
        dn_nlm_search_nothing(&args.search);
    const double patch_h = h * args.search.scale * (2 * o->patch_radius + 1);
    args.gain = (float)(weight_unit(o->weight_mode) / (patch_h * patch_h * group->planes));
    DN_RUN(nlm->setup->arena->stream, nlmeans, &args);
}

static void process_nlmeans(void *state, const struct dn_view *view)
{
    struct nlmeans *nlm = state;
    const struct dn_nlm_frames frames = dn_guide_prepare(&nlm->guide, view);
    for (int g = 0; g < nlm->groups.count; g++)
        filter_group(nlm, &nlm->groups.group[g], &frames, view);
}

const struct dn_filter dn_filter_nlmeans = {
    .name = "nlmeans",
    .help = "Non-local means across space and time, as in KNLMeansCL and av-denoise",
    .params = nlmeans_params,
    .state_bytes = sizeof(struct nlmeans),
    .check = check_nlmeans,
    .open = open_nlmeans,
    .process = process_nlmeans,
};
