/* nlmeans: the search, with weights worked out in floats. */
#include "nlm_search.cuh"

/* USUAL leaves out all but exponential weights of squared distances that cannot overflow. */
template <bool USUAL> struct nlmeans_rule {
    using args_t = dn_nlmeans_args;
    using value_t = float;
    static constexpr int LIMBS = 2;

    template <int CHANNELS> struct sums {
        float value[CHANNELS], total, best;
    };

    const args_t &args;

    __device__ nlmeans_rule(const args_t &args_, void *) : args(args_)
    {
    }

    __device__ dn_nlm_metric metric(int channels) const
    {
        return !USUAL && channels == 3 && args.search.metric == DN_NLM_RGB ? DN_NLM_RGB
                                                                           : DN_NLM_SQUARED;
    }

    __device__ bool overflows() const
    {
        return !USUAL;
    }

    template <int CHANNELS>
    __device__ __forceinline__ void add(sums<CHANNELS> &sums, float distance,
                                        const float (&value)[CHANNELS], bool counts) const
    {
        const float z = fmaf(distance, args.gain * 0x1p24f, counts ? 0 : INFINITY);
        const float weight = dn_nlmeans_weight(USUAL ? DN_WEIGHT_EXPONENTIAL : args.mode, z);
        sums.total += weight;
        sums.best = __int_as_float(max(__float_as_int(sums.best), __float_as_int(weight)));
#pragma unroll
        for (int c = 0; c < CHANNELS; c++)
            sums.value[c] += weight * value[c];
    }

    template <int CHANNELS>
    __device__ uint16_t mean(const sums<CHANNELS> &sums, int c, int own) const
    {
        return dn_nlmeans_mean(sums.value[c], sums.total, sums.best, args.self_weight,
                               dn_code_to_float(own), args.search.peak);
    }
};

void dn_cuda_nlmeans(dn_stream *stream, const dn_nlmeans_args *args)
{
    const dn_nlm_search &search = args->search;
    if (args->mode != DN_WEIGHT_EXPONENTIAL || search.overflows || search.channels == 3 ||
        search.patch_radius > 4 || search.search_radius < 2)
        launch_any<nlmeans_rule<false>>(stream, *args);
    else if (search.channels == 1)
        launch_search<nlmeans_rule<true>, nlm_shape<1, 1, 4, 5, 3>>(stream, *args);
    else
        launch_search<nlmeans_rule<true>, nlm_shape<2, 1, 2, 5, 3>>(stream, *args);
}
