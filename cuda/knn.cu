/* knn. Two pixels give each other the same weight, so it is worked out once for both.
 *
 * A block is one warp, which walks down a strip with the last RADIUS rows in registers. A lane owns
 * four columns, and the outer lanes are only halo. Each new row is paired with the rows above it;
 * what that adds to other lanes' columns is then handed to them. */
#include "launch.cuh"

#include "kernel/knn.h"
#include "run.cuh"

constexpr int LANES = 32, COLUMNS = 4;
constexpr int WARPS_PER_MULTIPROCESSOR = 8, MAX_STRIP_COST = 2000;

struct strip_args {
    dn_knn_args knn;
    int rows[DN_MAX_GROUPS]; /* in a strip */
    int first_strips;        /* how many the first group has */
};

static constexpr __host__ __device__ int halo_lanes(int radius)
{
    return (radius + COLUMNS - 1) / COLUMNS;
}

static constexpr __host__ __device__ int strip_width(int radius)
{
    return (LANES - 2 * halo_lanes(radius)) * COLUMNS;
}

static __device__ float reciprocal(float value)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

/* A byte for each value: 255 if it is negative, and otherwise 0. */
static __device__ unsigned signs(const float (&value)[COLUMNS])
{
    unsigned pair[2];
#pragma unroll
    for (int i = 0; i < 2; i++)
        asm("prmt.b32 %0, %1, %2, 0xfb;"
            : "=r"(pair[i])
            : "r"(__float_as_uint(value[2 * i])), "r"(__float_as_uint(value[2 * i + 1])));
    return __byte_perm(pair[0], pair[1], 0x5410);
}

/* From a sum of signs to a count in each byte. The factor is the inverse of 255. */
static __device__ unsigned counts_of(unsigned sum_of_signs)
{
    return sum_of_signs * 0xfefefeff;
}

static __device__ __noinline__ void paint(const dn_knn_args &args, int x, int y, unsigned smooth)
{
    for (int i = 0; i < COLUMNS && x + i < args.format.width; i++)
        dn_knn_paint(&args, x + i, y, smooth >> 8 * i & 0x80);
}

/* Exponents are measured from the limit for being alike, so a sign says whether a neighbour is.
 * That multiplies every weight by one factor, which cancels. */
template <int PLANES, int RADIUS> struct strip {
    struct pixel {
        float sample[PLANES]; /* times the group's scale */
        float pull[PLANES];   /* the sum of weight * (neighbour - sample) */
        float total;
    };

    struct row {
        pixel column[COLUMNS];
        unsigned alike; /* a sum of signs */
    };

    /* The newest row, which reaches into the lanes on each side. */
    struct wide_row {
        pixel column[COLUMNS + 2 * RADIUS];
        unsigned alike[1 + 2 * RADIUS]; /* for the four columns from each one on */
    };

    struct codes {
        uint2 four[PLANES];
    };

    const dn_knn_args &args;
    const dn_group &group;
    const float scale, unscale;
    const int x;
    row above[RADIUS]; /* the nearest first */

    __device__ codes fetch(int y) const
    {
        const dn_plane *planes = args.in.plane + group.first;
        const int index = dn_clamp(y, 0, group.height - 1) * planes->stride_px +
                          dn_clamp(x, 0, (group.width - 1) & -COLUMNS);
        codes fetched;
#pragma unroll
        for (int c = 0; c < PLANES; c++)
            fetched.four[c] = __ldg(reinterpret_cast<const uint2 *>(planes[c].data + index));
        return fetched;
    }

    /* Columns past the picture's edge repeat it. */
    __device__ void decode(pixel *own, const codes &fetched) const
    {
#pragma unroll
        for (int i = 0; i < COLUMNS; i++) {
            const unsigned selector = 0x10 + 0x22 * (dn_clamp(x + i, 0, group.width - 1) % COLUMNS);
#pragma unroll
            for (int c = 0; c < PLANES; c++) {
                const unsigned code = __byte_perm(fetched.four[c].x, fetched.four[c].y, selector);
                own[i].sample[c] = fmaf(__uint_as_float(__byte_perm(code, 0x4b00, 0x5410)), scale,
                                        -0x1p23f * scale);
            }
        }
    }

    /* Sums start at -0, which unlike 0 lets the compiler leave the first addition out. */
    __device__ wide_row start_row(const codes &fetched) const
    {
        wide_row wide = {};
        pixel *own = wide.column + RADIUS;
        decode(own, fetched);
#pragma unroll
        for (int i = -RADIUS; i < COLUMNS + RADIUS; i++) {
            const int lanes = i >> 2;
#pragma unroll
            for (int c = 0; c < PLANES; c++) {
                if (lanes)
                    own[i].sample[c] =
                        __shfl_sync(ALL_LANES, own[i & 3].sample[c], threadIdx.x + lanes);
                own[i].pull[c] = -0.0f;
            }
            own[i].total = lanes ? -0.0f : exp2f(DN_KNN_ALIKE_EXPONENT);
        }
        return wide;
    }

    /* Returns the weight's exponent. */
    static __device__ float couple(pixel &a, pixel &b, float exponent)
    {
        float difference[PLANES];
#pragma unroll
        for (int c = 0; c < PLANES; c++) {
            difference[c] = b.sample[c] - a.sample[c];
            exponent = fmaf(difference[c], difference[c], exponent);
        }
        const float weight = dn_exp2_neg(exponent);
#pragma unroll
        for (int c = 0; c < PLANES; c++) {
            a.pull[c] = fmaf(weight, difference[c], a.pull[c]);
            b.pull[c] = fmaf(weight, -difference[c], b.pull[c]);
        }
        a.total += weight;
        b.total += weight;
        return exponent;
    }

    template <int FIRST_DX>
    static __device__ void couple_rows(pixel *upper, unsigned &upper_alike, wide_row &wide, int dy)
    {
#pragma unroll
        for (int dx = FIRST_DX; dx <= RADIUS; dx++) {
            const float base = DN_KNN_FALLOFF(RADIUS) * (dx * dx + dy * dy) - DN_KNN_ALIKE_EXPONENT;
            float exponent[COLUMNS];
#pragma unroll
            for (int i = 0; i < COLUMNS; i++)
                exponent[i] = couple(upper[i], wide.column[RADIUS + dx + i], base);
            const unsigned alike = signs(exponent);
            upper_alike += alike;
            wide.alike[RADIUS + dx] += alike;
        }
    }

    /* A sum of signs may be shifted by whole bytes once it has been made counts. */
    static __device__ unsigned hand_over_alike(const wide_row &wide)
    {
        constexpr int REACH = halo_lanes(RADIUS);
        unsigned for_lane[2 * REACH + 2] = {};
#pragma unroll
        for (int dx = -RADIUS; dx <= RADIUS; dx++) {
            const unsigned counts = counts_of(wide.alike[RADIUS + dx]);
            for_lane[REACH + (dx >> 2)] += counts << 8 * (dx & 3);
            for_lane[REACH + (dx >> 2) + 1] += __funnelshift_l(counts, 0, 8 * (dx & 3));
        }
        unsigned counts = for_lane[REACH];
#pragma unroll
        for (int lanes = -REACH; lanes <= REACH; lanes++)
            if (lanes)
                counts += __shfl_sync(ALL_LANES, for_lane[REACH + lanes], threadIdx.x - lanes);
        return counts * 255;
    }

    static __device__ row hand_over(const wide_row &wide)
    {
        const pixel *from = wide.column + RADIUS;
        row own = {{from[0], from[1], from[2], from[3]}, hand_over_alike(wide)};
#pragma unroll
        for (int i = -RADIUS; i < COLUMNS + RADIUS; i++) {
            if (i >> 2 == 0)
                continue;
            const int lane = threadIdx.x - (i >> 2);
#pragma unroll
            for (int c = 0; c < PLANES; c++)
                own.column[i & 3].pull[c] += __shfl_sync(ALL_LANES, from[i].pull[c], lane);
            own.column[i & 3].total += __shfl_sync(ALL_LANES, from[i].total, lane);
        }
        return own;
    }

    /* Returns the row that this one completes. */
    __device__ row add_row(const codes &fetched)
    {
        wide_row wide = start_row(fetched);
#pragma unroll
        for (int dy = RADIUS; dy > 0; dy--)
            couple_rows<-RADIUS>(above[dy - 1].column, above[dy - 1].alike, wide, dy);
        couple_rows<1>(wide.column + RADIUS, wide.alike[RADIUS], wide, 0);
        const row done = above[RADIUS - 1];
#pragma unroll
        for (int dy = RADIUS - 1; dy > 0; dy--)
            above[dy] = above[dy - 1];
        above[0] = hand_over(wide);
        return done;
    }

    __device__ void store(const row &done, int y) const
    {
        /* Sets a byte's top bit if the count in it, with the pixel itself, is enough. */
        const unsigned smooth =
            counts_of(done.alike) + 0x01010101u * (129 - DN_KNN_SMOOTH_COUNT(RADIUS));
        if (args.diagnostic) {
            paint(args, x, y, smooth);
            return;
        }
        const dn_plane *planes = args.out.plane + group.first;
#pragma unroll
        for (int c = 0; c < PLANES; c++) {
            float code[COLUMNS];
#pragma unroll
            for (int i = 0; i < COLUMNS; i++) {
                const pixel &own = done.column[i];
                const float share = smooth >> 8 * i & 0x80 ? args.share[1] : args.share[0];
                const float result = own.sample[c] + own.pull[c] * (share * reciprocal(own.total));
                code[i] = result * unscale;
            }
            *reinterpret_cast<uint2 *>(planes[c].data + (y * planes->stride_px + x)) = {
                dn_code_pair(code[0], code[1]), dn_code_pair(code[2], code[3])};
        }
    }

    __device__ void walk(int top, int end)
    {
        const bool stores =
            threadIdx.x - halo_lanes(RADIUS) < strip_width(RADIUS) / COLUMNS && x < group.width;
#pragma unroll
        for (int dy = 0; dy < RADIUS; dy++)
            decode(above[dy].column, fetch(top - 1 - dy));
        codes next = fetch(top);
#pragma unroll 1
        for (int y = top - RADIUS; y < end; y++) {
            const codes fetched = next;
            next = fetch(y + RADIUS + 1);
            const row done = add_row(fetched);
            if (stores && y >= top)
                store(done, y);
        }
    }
};

template <int PLANES, int RADIUS>
static __device__ void walk_strip(const strip_args &args, int g, int index)
{
    const dn_group &group = args.knn.groups.group[g];
    const int across = dn_div_up(group.width, strip_width(RADIUS));
    const int left = index % across * strip_width(RADIUS), top = index / across * args.rows[g];
    const int x = left + (int(threadIdx.x) - halo_lanes(RADIUS)) * COLUMNS;
    const float scale = args.knn.scale[g];
    strip<PLANES, RADIUS>{args.knn, group, scale, 1 / scale, x, {}}.walk(
        top, min(top + args.rows[g], group.height));
}

/* Where registers allow, it leaves room for other streams' kernels to run beside it. */
template <bool RGB, int RADIUS>
static __global__ void __launch_bounds__(LANES, RADIUS <= 3 && !RGB ? 12 : 1)
    knn(const __grid_constant__ strip_args args)
{
    const int g = blockIdx.x >= args.first_strips, index = blockIdx.x - g * args.first_strips;
    if constexpr (RGB)
        walk_strip<3, RADIUS>(args, 0, index);
    else if (args.knn.groups.group[g].planes == 2)
        walk_strip<2, RADIUS>(args, g, index);
    else
        walk_strip<1, RADIUS>(args, g, index);
}

/* A row's time, measured in instructions for each pair of pixels. */
static int row_cost(const dn_group &group)
{
    return 5 + 5 * group.planes;
}

/* Cuts every group into strips of about the same cost, and returns how many there are. */
static int cut_strips(strip_args &args, int strip_cost)
{
    const dn_knn_args &all = args.knn;
    int strips = 0;
    for (int g = 0; g < all.groups.count; g++) {
        const dn_group &group = all.groups.group[g];
        args.rows[g] = dn_max(strip_cost / row_cost(group) - all.radius, all.radius + 1);
        strips += dn_group_tiles(&group, strip_width(all.radius), args.rows[g]);
        if (g == 0)
            args.first_strips = strips;
    }
    return strips;
}

void dn_cuda_knn(dn_stream *stream, const dn_knn_args *all)
{
    static constexpr void (*kernels[2][DN_KNN_MAX_RADIUS])(strip_args) = {
        {knn<false, 1>, knn<false, 2>, knn<false, 3>, knn<false, 4>, knn<false, 5>},
        {knn<true, 1>, knn<true, 2>, knn<true, 3>, knn<true, 4>, knn<true, 5>},
    };
    int multiprocessors = 1;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, stream->device.index);
    /* Each strip pays for radius more rows, so they are as long as still fills the GPU. */
    strip_args args = {*all};
    int strips = 0;
    for (int cost = 0; cost <= MAX_STRIP_COST; cost += 10)
        if ((strips = cut_strips(args, cost)) <= WARPS_PER_MULTIPROCESSOR * multiprocessors)
            break;
    dn_launch(stream, kernels[all->format.rgb][all->radius - 1], strips, LANES, 0, args);
}
