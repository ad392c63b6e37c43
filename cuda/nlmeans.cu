/* nlmeans: the search, with weights worked out in floats. */
#include "nlm_search.cuh"

/* USUAL has only exponential weights, and squared distances in halves. */
template <bool USUAL> struct nlmeans_rule {
    using args_t = dn_nlmeans_args;
    using value_t = float;
    static constexpr int LIMBS = USUAL ? 1 : 2;
    static constexpr bool MIRROR = false;

    template <int CHANNELS> struct sums {
        float value[CHANNELS], total, best;
    };

    const args_t &args;

    __device__ nlmeans_rule(const args_t &args_, void *) : args(args_)
    {
    }

    template <int CHANNELS>
    __device__ __forceinline__ float distance(const float (&a)[CHANNELS],
                                              const float (&b)[CHANNELS]) const
    {
        const bool rgb = CHANNELS == 3 && args.search.metric == DN_NLM_RGB;
        return dn_nlm_limit(dn_nlm_distance(rgb ? DN_NLM_RGB : DN_NLM_SQUARED, CHANNELS, a, b,
                                            args.search.redness));
    }

    template <int CHANNELS>
    __device__ __forceinline__ half2 distance(const half2 (&a)[CHANNELS],
                                              const half2 (&b)[CHANNELS]) const
    {
        half2 sum = __hmul2(a[0] - b[0], a[0] - b[0]);
#pragma unroll
        for (int c = 1; c < CHANNELS; c++)
            sum = __hfma2(a[c] - b[c], a[c] - b[c], sum);
        return sum;
    }

    template <int CHANNELS>
    __device__ __forceinline__ void add(sums<CHANNELS> &sums, float distance,
                                        const float (&value)[CHANNELS], bool counts) const
    {
        const float z = fmaf(distance, args.gain * (USUAL ? 1 : 0x1p24f), counts ? 0 : INFINITY);
        const float weight = dn_nlmeans_weight(USUAL ? DN_WEIGHT_EXPONENTIAL : args.mode, z);
        sums.total += weight;
        sums.best = fmaxf(sums.best, weight);
#pragma unroll
        for (int c = 0; c < CHANNELS; c++)
            sums.value[c] += weight * value[c];
    }

    template <int CHANNELS>
    __device__ uint16_t mean(const sums<CHANNELS> &sums, int c, int own) const
    {
        return dn_nlmeans_mean(sums.value[c], sums.total, sums.best, args.self,
                               dn_code_to_float(own), args.search.peak);
    }
};

/* Halves round a sum by one part in 4,000, which a patch's many columns average out. They also
 * round codes of more than 12 bits, which is lost in an h of two 8-bit codes or more. */
static bool launch_usual(dn_stream *stream, dn_nlmeans_args args)
{
    dn_nlm_search &search = args.search;
    if (args.mode != DN_WEIGHT_EXPONENTIAL || search.metric != DN_NLM_SQUARED ||
        search.patch_radius < 2 || search.patch_radius > 4 || search.search_radius < 2)
        return false;
    for (; search.guide_peak * search.scale >= NLM_HALF_RANGE; search.scale /= 2)
        args.gain *= 4;
    const float patch_h = (2 * search.patch_radius + 1) * 2 * NLM_HALF_RANGE / 256;
    if (search.guide_peak >= 1 << 12 && args.gain * search.channels * patch_h * patch_h > M_LOG2E)
        return false;
    using rule = nlmeans_rule<true>;
    if (search.channels == 1)
        return launch_search<nlm_shape<rule, 1, 1, 4, 5, 17, 4>>(stream, args);
    if (search.channels == 2)
        return launch_search<nlm_shape<rule, 2, 1, 4, 5, 17, 2>>(stream, args);
    return launch_search<nlm_shape<rule, 3, 1, 2, 5, 17, 3>>(stream, args);
}

void dn_cuda_nlmeans(dn_stream *stream, const dn_nlmeans_args *args)
{
    if (!launch_usual(stream, *args))
        launch_general<nlmeans_rule<false>>(stream, *args);
}
