/* fastnlm on the CPU: the search, with whole weights from a table. A row's sums are its total
 * weights and then each channel's, of 32 bits or, if wide, of 64. */
#include "backend/cpu/nlm_search.h"

static void weigh(const void *context, const int32_t *a, const int32_t *b, const int32_t *c,
                  void *row, int count)
{
    const struct dn_fastnlm_args *args = context;
    const uint32_t *restrict table = args->table, shift = args->shift;
    uint32_t *restrict weights = row;
    const int last = args->last;
#pragma omp simd
    for (int x = 0; x < count; x++)
        weights[x] = table[dn_min((dn_nlm_add(a[x], b[x], c[x]) & INT32_MAX) >> shift, last)];
}

DN_INLINE void add_to(void *sums, int index, uint64_t amount, bool wide)
{
    if (wide)
        ((uint64_t *)sums)[index] += amount;
    else
        ((uint32_t *)sums)[index] += (uint32_t)amount;
}

DN_INLINE void gather_as(struct dn_nlm_terms terms, void *restrict sums, int count, bool wide,
                         int channels)
{
#pragma omp simd
    for (int x = 0; x < count; x++) {
        DN_UNROLL
        for (int c = -1; c < channels; c++) {
            uint64_t wide_sum = 0;
            uint32_t sum = 0;
            DN_UNROLL
            for (int n = 0; n < DN_NLM_TERMS; n++) {
                const uint32_t weight = ((const uint32_t *)terms.weight[n])[x];
                const uint32_t value =
                    c < 0 ? 1 : ((const uint32_t *)terms.value[n])[c * DN_NLM_AREA + x];
                wide_sum += (uint64_t)weight * value;
                sum += weight * value;
            }
            add_to(sums, (c + 1) * DN_NLM_TILE_WIDTH + x, wide ? wide_sum : sum, wide);
        }
    }
}

static void gather_narrow(const struct dn_nlm_terms *terms, int channels, void *sums, int count)
{
    DN_WITH_CHANNELS(channels, gather_as, *terms, sums, count, false);
}

static void gather_wide(const struct dn_nlm_terms *terms, int channels, void *sums, int count)
{
    DN_WITH_CHANNELS(channels, gather_as, *terms, sums, count, true);
}

static void finish_narrow(const void *context, const void *row, int channel, const uint16_t *own,
                          uint16_t *out, int count)
{
    const uint32_t own_weight = ((const struct dn_fastnlm_args *)context)->table[0];
    const uint32_t *totals = row, *sums = totals + (channel + 1) * DN_NLM_TILE_WIDTH;
#pragma omp simd
    for (int x = 0; x < count; x++) {
        /* Doubles divide in vectors, and at 32 bits they round down to the same whole number. */
        const uint32_t total = totals[x] + own_weight;
        const uint32_t sum = sums[x] + own_weight * own[x] + total / 2;
        out[x] = (uint16_t)(int)((double)sum / total);
    }
}

static void finish_wide(const void *context, const void *row, int channel, const uint16_t *own,
                        uint16_t *out, int count)
{
    const uint64_t own_weight = ((const struct dn_fastnlm_args *)context)->table[0];
    const uint64_t *totals = row, *sums = totals + (channel + 1) * DN_NLM_TILE_WIDTH;
    for (int x = 0; x < count; x++) {
        const uint64_t total = totals[x] + own_weight;
        out[x] = (uint16_t)((sums[x] + own_weight * own[x] + total / 2) / total);
    }
}

void DN_CPU(fastnlm)(struct dn_stream *stream, const struct dn_fastnlm_args *args)
{
    const size_t sums = (size_t)(1 + args->search.channels) * DN_NLM_TILE_WIDTH;
    const struct dn_nlm_rule narrow = {true, false, sums * 4, weigh, gather_narrow, finish_narrow};
    const struct dn_nlm_rule wide = {true, false, sums * 8, weigh, gather_wide, finish_wide};
    DN_CPU(nlm_search)(stream, &args->search, args->wide ? &wide : &narrow, args);
}
