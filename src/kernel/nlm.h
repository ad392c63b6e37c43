/* Non-local means: one search for similar patches, and the two rules that weigh what it finds. */
#ifndef DN_KERNEL_NLM_H
#define DN_KERNEL_NLM_H

#include "kernel/common.h"

enum {
    DN_NLM_MAX_FRAMES = 17,
    DN_NLM_MAX_PATCH_RADIUS = 16,
    DN_NLM_MAX_SEARCH_RADIUS = 32,
    DN_NLM_MAX_DISTANCE = (1 << 19) - 1, /* between two pixels; a patch's sum then fits 31 bits */
};

enum dn_nlm_metric {
    DN_NLM_SQUARED,
    DN_NLM_ABSOLUTE,
    DN_NLM_RGB /* squared, with red and blue counting by how red the two pixels are */
};

/* Every pixel of frame centre is compared with all others within search_radius in all frames. A
 * patch's distance is the sum of its pixels' distances, which are whole so that sums can be exact.
 */
struct dn_nlm_search {
    int width, height, stride_px;
    int peak, guide_peak;
    int channels, frames, centre;
    int search_radius, patch_radius;
    enum dn_nlm_metric metric;
    float scale;   /* a power of two that multiplies the guide's codes */
    float redness; /* for DN_NLM_RGB: 1 / (6 * the guide's peak * scale) */
    const uint16_t *guide[DN_NLM_MAX_FRAMES][DN_MAX_PLANES]; /* what is compared */
    const uint16_t *value[DN_NLM_MAX_FRAMES][DN_MAX_PLANES]; /* what is averaged */
    uint16_t *out[DN_MAX_PLANES];                            /* NULL: not wanted */
};

enum dn_weight_mode {
    DN_WEIGHT_EXPONENTIAL,
    DN_WEIGHT_LINEAR,
    DN_WEIGHT_SQUARE,
    DN_WEIGHT_EIGHTH_POWER
};

/* A pixel's own weight is factor times its best match's, or times least if that is more. */
struct dn_self_weight {
    float factor, least;
};

struct dn_nlmeans_args {
    struct dn_nlm_search search;
    enum dn_weight_mode mode;
    float gain; /* turns a patch's distance into the argument of dn_nlmeans_weight */
    struct dn_self_weight self;
};

/* A patch at distance d weighs table[min(d >> shift, last)]. table[last] is 0. */
struct dn_fastnlm_args {
    struct dn_nlm_search search;
    const uint32_t *table;
    int shift, last;
    bool wide; /* the sums need 64 bits */
};

/* Adding this to a float rounds it to a whole number, which is then its low 23 bits. */
#define DN_NLM_WHOLE 8388608.0f

/* Where a read lands along a side of length samples: nlmeans clamps, and fastnlm mirrors. */
DN_INLINE int dn_nlm_border(int index, int length, bool mirror)
{
    if (!mirror)
        return dn_clamp(index, 0, length - 1);
    const int period = dn_max(2 * (length - 1), 1);
    const int folded = (int)((unsigned)dn_abs(index) % (unsigned)period);
    return dn_min(folded, period - folded);
}

/* DN_NLM_WHOLE plus the distance between two pixels of scaled codes. */
DN_INLINE float dn_nlm_distance(enum dn_nlm_metric metric, int channels, const float *a,
                                const float *b, float redness)
{
    const float red = (a[0] + b[0]) * redness;
    const float rgb[DN_MAX_PLANES] = {2.0f / 3 + red, 4.0f / 3, 1 - red};
    float sum = DN_NLM_WHOLE;
    DN_UNROLL
    for (int c = 0; c < channels; c++) {
        const float d = a[c] - b[c];
        sum += metric == DN_NLM_SQUARED    ? d * d
               : metric == DN_NLM_ABSOLUTE ? __builtin_fabsf(d)
                                           : rgb[c] * d * d;
    }
    return sum;
}

/* Whether two pixels can be further apart than the limit, which they then count as. */
DN_INLINE bool dn_nlm_overflows(const struct dn_nlm_search *search)
{
    const double widest = (double)search->guide_peak * search->scale;
    return search->metric != DN_NLM_ABSOLUTE &&
           search->channels * widest * widest > (double)DN_NLM_MAX_DISTANCE;
}

DN_INLINE float dn_nlm_limit(float distance)
{
    return dn_min_positive(distance, DN_NLM_WHOLE + (float)DN_NLM_MAX_DISTANCE);
}

DN_INLINE float dn_nlmeans_weight(enum dn_weight_mode mode, float z)
{
    if (mode == DN_WEIGHT_EXPONENTIAL)
        return dn_exp2_neg(z);
    const float linear = dn_max_positive(1 - z, 0), square = linear * linear;
    const float fourth = square * square;
    return mode == DN_WEIGHT_LINEAR ? linear : mode == DN_WEIGHT_SQUARE ? square : fourth * fourth;
}

/* A pixel's result from its candidates' weighted sum, their total weight and their best weight. */
DN_INLINE uint16_t dn_nlmeans_mean(float sum, float total, float best, struct dn_self_weight self,
                                   float own, int peak)
{
    const float tiny = 1e-30f, all = total + self.factor * dn_max_positive(best, self.least);
    const float share = (float)(dn_float_bits(all) > dn_float_bits(tiny));
    return dn_round_code(own + share * (sum - total * own) / dn_max_positive(all, tiny), peak);
}

#endif
