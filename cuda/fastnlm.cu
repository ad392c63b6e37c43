/* fastnlm: the search, with whole weights from a table. */
#include "nlm_search.cuh"

/* USUAL leaves out all but 32-bit sums of squared distances, with the table in shared memory. */
template <bool USUAL> struct fastnlm_rule {
    using args_t = dn_fastnlm_args;
    using value_t = uint32_t;
    using sum_t = std::conditional_t<USUAL, uint32_t, uint64_t>;
    static constexpr int LIMBS = USUAL ? 2 : 3;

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

    __device__ dn_nlm_metric metric(int) const
    {
        return !USUAL && args.search.metric == DN_NLM_ABSOLUTE ? DN_NLM_ABSOLUTE : DN_NLM_SQUARED;
    }

    __device__ bool overflows() const
    {
        return !USUAL;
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
        uint32_t weight;
        const uint32_t base = uint32_t(__cvta_generic_to_shared(table)) - 4u * first;
        asm volatile("ld.shared.u32 %0, [%1];"
                     : "=r"(weight)
                     : "r"(base + 4 * __float_as_uint(place)));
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

template <typename Shape> static bool launch_usual(dn_stream *stream, const dn_fastnlm_args &args)
{
    const size_t table_bytes = (args.last + 1) * sizeof *args.table;
    if (Shape::bytes(Shape::RUN) + table_bytes > NLM_MAX_SHARED_BYTES)
        return false;
    launch_search<fastnlm_rule<true>, Shape>(stream, args, table_bytes);
    return true;
}

void dn_cuda_fastnlm(dn_stream *stream, const dn_fastnlm_args *args)
{
    const dn_nlm_search &search = args->search;
    const bool usual = search.metric == DN_NLM_SQUARED && !args->wide && !search.overflows &&
                       search.patch_radius <= 3 && search.search_radius >= 2 &&
                       args->last <= (DN_NLM_MAX_DISTANCE >> args->shift);
    if (!usual || !(search.channels == 1   ? launch_usual<nlm_shape<1, 1, 4, 7, 3>>(stream, *args)
                    : search.channels == 2 ? launch_usual<nlm_shape<2, 1, 2, 7, 3>>(stream, *args)
                                           : launch_usual<nlm_shape<3, 1, 2, 7, 2>>(stream, *args)))
        launch_any<fastnlm_rule<false>>(stream, *args);
}
