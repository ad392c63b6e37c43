/* nlmeans on the CPU: the search, with weights worked out in floats. */
#include "backend/cpu/nlm_search.h"

/* The sums of a row of a tile; only the channels in use are there. */
struct sums {
    float total[DN_NLM_TILE_WIDTH], best[DN_NLM_TILE_WIDTH];
    float value[][DN_NLM_TILE_WIDTH];
};

DN_INLINE void weigh_as(enum dn_weight_mode mode, float gain, const int32_t *a, const int32_t *b,
                        const int32_t *c, float *restrict weights, int count)
{
#pragma omp simd
    for (int x = 0; x < count; x++)
        weights[x] = dn_nlmeans_weight(mode, (float)dn_nlm_add(a[x], b[x], c[x]) * gain);
}

static void weigh(const void *context, const int32_t *a, const int32_t *b, const int32_t *c,
                  void *weights, int count)
{
    const struct dn_nlmeans_args *args = context;
    if (args->mode == DN_WEIGHT_EXPONENTIAL)
        weigh_as(DN_WEIGHT_EXPONENTIAL, args->gain, a, b, c, weights, count);
    else if (args->mode == DN_WEIGHT_LINEAR)
        weigh_as(DN_WEIGHT_LINEAR, args->gain, a, b, c, weights, count);
    else if (args->mode == DN_WEIGHT_SQUARE)
        weigh_as(DN_WEIGHT_SQUARE, args->gain, a, b, c, weights, count);
    else
        weigh_as(DN_WEIGHT_EIGHTH_POWER, args->gain, a, b, c, weights, count);
}

DN_INLINE void gather_as(struct dn_nlm_terms terms, struct sums *restrict sums, int count,
                         int channels)
{
#pragma omp simd
    for (int x = 0; x < count; x++) {
        float total = sums->total[x], best = sums->best[x];
        DN_UNROLL
        for (int n = 0; n < DN_NLM_TERMS; n++) {
            total += ((const float *)terms.weight[n])[x];
            best = dn_max_positive(best, ((const float *)terms.weight[n])[x]);
        }
        DN_UNROLL
        for (int c = 0; c < channels; c++) {
            float sum = sums->value[c][x];
            DN_UNROLL
            for (int n = 0; n < DN_NLM_TERMS; n++)
                sum += ((const float *)terms.weight[n])[x] *
                       ((const float *)terms.value[n])[c * DN_NLM_AREA + x];
            sums->value[c][x] = sum;
        }
        sums->total[x] = total;
        sums->best[x] = best;
    }
}

static void gather(const struct dn_nlm_terms *terms, int channels, void *sums, int count)
{
    DN_WITH_CHANNELS(channels, gather_as, *terms, sums, count);
}

static void finish(const void *context, const void *row, int channel, const uint16_t *own,
                   uint16_t *out, int count)
{
    const struct dn_nlmeans_args *args = context;
    const struct sums *sums = row;
    const struct dn_self_weight self = args->self;
    const int peak = args->search.peak;
#pragma omp simd
    for (int x = 0; x < count; x++)
        out[x] = dn_nlmeans_mean(sums->value[channel][x], sums->total[x], sums->best[x], self,
                                 own[x], peak);
}

void DN_CPU(nlmeans)(struct dn_stream *stream, const struct dn_nlmeans_args *args)
{
    const size_t sums_bytes = (2 + args->search.channels) * sizeof(float[DN_NLM_TILE_WIDTH]);
    const struct dn_nlm_rule rule = {false, true, sums_bytes, weigh, gather, finish};
    DN_CPU(nlm_search)(stream, &args->search, &rule, args);
}
