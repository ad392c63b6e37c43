/* fastnlm: the search, with whole weights from a table. */
#include "nlm_search.cuh"

/* USUAL leaves out all but 32-bit sums of squared distances, with the table in shared memory. */
template <bool USUAL> struct fastnlm_rule {
    using args_t = dn_fastnlm_args;
    using value_t = uint32_t;
    using sum_t = std::conditional_t<USUAL, uint32_t, uint64_t>;
    static constexpr int LIMBS = USUAL ? 2 : 3;
    static constexpr bool MIRROR = true;

    template <int CHANNELS> struct sums {
        sum_t value[CHANNELS], total;
    };

    const args_t &args;
    const uint32_t *table;

    /* The search passes a barrier before it weighs anything. */
    __device__ fastnlm_rule(const args_t &args_, void *shared) : args(args_), table(args.table)
    {
        if (USUAL) {
            for (int i = threadIdx.x; i <= args.last; i += blockDim.x)
                static_cast<uint32_t *>(shared)[i] = args.table[i];
            table = static_cast<uint32_t *>(shared);
        }
    }

    template <int CHANNELS>
    __device__ __forceinline__ float distance(const float (&a)[CHANNELS],
                                              const float (&b)[CHANNELS]) const
    {
        const bool absolute = !USUAL && args.search.metric == DN_NLM_ABSOLUTE;
        const float distance =
            dn_nlm_distance(absolute ? DN_NLM_ABSOLUTE : DN_NLM_SQUARED, CHANNELS, a, b, 0);
        return USUAL ? distance : dn_nlm_limit(distance);
    }

    __device__ __forceinline__ uint32_t weight(uint32_t distance, bool counts) const
    {
        return __ldg(table + min(distance >> args.shift | (counts ? 0 : ~0u), args.last));
    }

    /* The distance comes scaled by 2^-24, which is what a float's last bit is worth just below 1.
     * So one instruction, which rounds down and stops at 1, shifts and limits it. */
    __device__ __forceinline__ uint32_t weight(float distance, bool counts) const
    {
        const int one = __float_as_int(1.0f), first = one - args.last;
        float place;
        asm("fma.rz.sat.f32 %0, %1, %2, %3;"
            : "=f"(place)
            : "f"(distance), "f"(__int_as_float(one - (args.shift << 23))),
              "f"(__int_as_float(counts ? first : one)));
        uint32_t weight; /* in one piece, or the compiler works out the table's place each time */
        asm volatile("{ .reg .u32 at; mad.lo.u32 at, %1, 4, %2; ld.shared.u32 %0, [at]; }"
                     : "=r"(weight)
                     : "r"(__float_as_uint(place)),
                       "r"(uint32_t(__cvta_generic_to_shared(table)) - 4u * first));
        return weight;
    }

    template <int CHANNELS, typename Distance>
    __device__ __forceinline__ void add(sums<CHANNELS> &sums, Distance distance,
                                        const uint32_t (&value)[CHANNELS], bool counts) const
    {
        const sum_t found = weight(distance, counts);
        sums.total += found;
#pragma unroll
        for (int c = 0; c < CHANNELS; c++)
            sums.value[c] += found * value[c];
    }

    template <int CHANNELS>
    __device__ uint16_t mean(const sums<CHANNELS> &sums, int c, int own) const
    {
        const sum_t own_weight = table[0], total = sums.total + own_weight;
        return uint16_t((sums.value[c] + own_weight * own + total / 2) / total);
    }
};

/* Two limbs are exact as far as such a table reaches. */
static bool launch_usual(dn_stream *stream, const dn_fastnlm_args &args)
{
    const dn_nlm_search &search = args.search;
    if (search.metric != DN_NLM_SQUARED || args.wide || dn_nlm_overflows(&search) ||
        search.patch_radius > 3 || search.search_radius < 2 ||
        args.last > DN_NLM_MAX_DISTANCE >> args.shift)
        return false;
    using rule = fastnlm_rule<true>;
    const size_t bytes = (args.last + 1) * sizeof *args.table;
    if (search.channels == 1)
        return launch_search<nlm_shape<rule, 1, 1, 4, 7, 21, 3>>(stream, args, bytes);
    if (search.channels == 2)
        return launch_search<nlm_shape<rule, 2, 1, 4, 7, 21, 2>>(stream, args, bytes);
    return launch_search<nlm_shape<rule, 3, 1, 2, 7, 21, 2>>(stream, args, bytes);
}

void dn_cuda_fastnlm(dn_stream *stream, const dn_fastnlm_args *args)
{
    if (!launch_usual(stream, *args))
        launch_general<fastnlm_rule<false>>(stream, *args);
}
