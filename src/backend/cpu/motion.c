/* The motion search on the CPU. A task is a row of cells. */
#include "kernel/motion.h"

#include "backend/cpu.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum {
    MAX_BLOCK = 32,
    BAND_ROWS = 32
};

/* Windows are first copied into one run, widened, so that a comparison is a single flat loop. */
DN_INLINE void gather(int16_t *restrict to, const uint8_t *restrict from, int stride, int width,
                      int rows)
{
    for (int y = 0; y < rows; y++) {
#pragma omp simd
        for (int x = 0; x < width; x++)
            to[y * width + x] = from[y * stride + x];
    }
}

DN_INLINE int squared_error(const int16_t *restrict a, const int16_t *restrict b, int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++) {
        const int16_t difference = (int16_t)(a[i] - b[i]);
        sum += difference * difference;
    }
    return sum;
}

/* The window last copied, which the next comparison is likely to want again. */
struct matcher {
    _Alignas(64) int16_t window[MAX_BLOCK * MAX_BLOCK];
    _Alignas(64) int16_t moved[3][(MAX_BLOCK + 2) * MAX_BLOCK];
    const uint8_t *copied;
};

DN_INLINE void compare(struct matcher *m, const struct dn_probe *probe, int block, int reach,
                       const uint8_t *at, int *errors)
{
    const int side = 2 * reach + 1;
    if (m->copied != probe->window)
        gather(m->window, probe->window, probe->stride, block, block);
    m->copied = probe->window;
    for (int dx = 0; dx < side; dx++)
        gather(m->moved[dx], at - reach * probe->stride + dx - reach, probe->stride, block,
               block + 2 * reach);
    for (int i = 0; i < side * side; i++)
        errors[i] = squared_error(m->window, m->moved[i % side] + i / side * block, block * block);
}

#ifdef __AVX2__
DN_INLINE __m256i widen(const uint8_t *from)
{
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from));
}

/* The sums of four vectors. */
DN_INLINE __m128i totals(__m256i a, __m256i b, __m256i c, __m256i d)
{
    const __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
    return _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
}

/* A row of the usual window is one vector, so nothing is copied. It saves a quarter of the time. */
DN_INLINE void compare_16(struct matcher *m, const struct dn_probe *probe, int reach,
                          const uint8_t *at, int *errors)
{
    (void)m;
    const int side = 2 * reach + 1, last = side * side - 1;
    const ptrdiff_t stride = probe->stride;
    __m256i sums[9] = {0};
    /* Unrolled, each row of the searched frame is widened once for the three rows that it meets. */
    DN_UNROLL
    for (int y = 0; y < 16; y++) {
        const __m256i own = widen(probe->window + y * stride);
        DN_UNROLL
        for (int i = 0; i <= last; i++) {
            const __m256i difference = _mm256_sub_epi16(
                own, widen(at + (y + i / side - reach) * stride + i % side - reach));
            sums[i] = _mm256_add_epi32(sums[i], _mm256_madd_epi16(difference, difference));
        }
    }
    for (int i = 0; i < last; i += 4)
        _mm_storeu_si128((__m128i *)(errors + i),
                         totals(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]));
    errors[last] = _mm_cvtsi128_si32(totals(sums[last], sums[last], sums[last], sums[last]));
}
#else
DN_INLINE void compare_16(struct matcher *m, const struct dn_probe *probe, int reach,
                          const uint8_t *at, int *errors)
{
    compare(m, probe, 16, reach, at, errors);
}
#endif

DN_INLINE void compare_any(struct matcher *m, const struct dn_probe *probe, int reach, int x, int y,
                           int *errors)
{
    const uint8_t *at = probe->searched + y * probe->stride + x;
    if (probe->block == 16)
        compare_16(m, probe, reach, at, errors);
    else
        compare(m, probe, probe->block, reach, at, errors);
}

static int error_at(struct matcher *m, const struct dn_probe *probe, int x, int y)
{
    int error;
    compare_any(m, probe, 0, x, y, &error);
    return error;
}

static void errors_around(struct matcher *m, const struct dn_probe *probe, int x, int y,
                          int errors[9])
{
    compare_any(m, probe, 1, x, y, errors);
}

#define SEARCH_STEP static inline
#define MATCHER struct matcher *
#include "kernel/motion_search.h"

static void match_row(const void *context, int row, void *scratch)
{
    const struct dn_match_args *args = context;
    struct matcher *m = scratch;
    m->copied = NULL;
    for (int side = 0; side < 2 && args->found[side].data; side++)
        for (int column = 0; column < args->found[side].columns; column++)
            match_cell(m, args, side, column, row);
}

void DN_CPU(match)(struct dn_stream *stream, const struct dn_match_args *args)
{
    dn_cpu_run(stream, args->found[0].rows, match_row, args);
}

static void track_row(const void *context, int row, void *scratch)
{
    const struct dn_track_args *args = context;
    struct matcher *m = scratch;
    m->copied = NULL;
    for (int column = 0; column < args->found[0].columns; column++)
        for (int side = 0; side < 2; side++)
            track_cell(m, args, side, column, row);
}

void DN_CPU(track)(struct dn_stream *stream, const struct dn_track_args *args)
{
    dn_cpu_run(stream, args->found[0].rows, track_row, args);
}

static void similar_row(const void *context, int row, void *scratch)
{
    const struct dn_similar_args *args = context;
    struct matcher *m = scratch;
    m->copied = NULL;
    for (int column = 0; column < args->found[0].columns; column++)
        similar_cell(m, args, column, row);
}

void DN_CPU(similar)(struct dn_stream *stream, const struct dn_similar_args *args)
{
    dn_cpu_run(stream, args->found[0].rows, similar_row, args);
}

/* Repeats a finished row's ends into the border, and the row itself if it is the first or last. */
static void extend_row(const struct dn_level *level, int y)
{
    const int border = DN_LEVEL_BORDER_PX;
    uint8_t *row = level->origin + y * level->stride;
    memset(row - border, row[0], border);
    memset(row + level->width, row[level->width - 1], border);
    for (int i = 1; i <= border && y == 0; i++)
        memcpy(row - i * level->stride - border, row - border, level->stride);
    for (int i = 1; i <= border && y == level->height - 1; i++)
        memcpy(row + i * level->stride - border, row - border, level->stride);
}

static void narrow_row(const struct dn_pyramid_args *args, int y)
{
    const uint16_t *restrict from = dn_row(&args->plane, y);
    uint8_t *restrict to = args->levels[0].origin + y * args->levels[0].stride;
    const int gain = args->gain, lift = args->lift, shift = args->shift, width = args->plane.width;
#pragma omp simd
    for (int x = 0; x < width; x++)
        to[x] = dn_level_code(from[x], gain, lift, shift);
    for (int x = 0; x + DN_BLANK_RUN <= width; x += DN_BLANK_RUN)
        if (to[x] <= DN_BLACKEST && !memcmp(to + x, to + x + 1, DN_BLANK_RUN - 1))
            memset(to + x, to[x] + dn_blank_pattern(x, y, args->blank_step), DN_BLANK_RUN);
}

static void shrink_row(const struct dn_pyramid_args *args, int n, int y, uint16_t *restrict sums)
{
    const struct dn_level *base = &args->levels[0], *level = &args->levels[n];
    const int width = level->width << n;
    memset(sums, 0, width * sizeof *sums);
    for (int i = 0; i < 1 << n; i++) {
        const uint8_t *restrict from = base->origin + ((y << n) + i) * base->stride;
#pragma omp simd
        for (int x = 0; x < width; x++)
            sums[x] += from[x];
    }
    uint8_t *restrict to = level->origin + y * level->stride;
    for (int x = 0; x < level->width; x++) {
        int sum = 0;
        for (int i = 0; i < 1 << n; i++)
            sum += sums[(x << n) + i];
        to[x] = dn_level_mean(sum, n);
    }
}

static void pyramid_band(const void *context, int band, void *scratch)
{
    _Static_assert(BAND_ROWS == 1 << (DN_MAX_LEVELS - 1), "a band holds whole rows of every level");
    const struct dn_pyramid_args *args = context;
    for (int n = 0; n < args->count; n++) {
        const int end = dn_min((band + 1) * BAND_ROWS >> n, args->levels[n].height);
        for (int y = band * BAND_ROWS >> n; y < end; y++) {
            if (n == 0)
                narrow_row(args, y);
            else
                shrink_row(args, n, y, scratch);
            extend_row(&args->levels[n], y);
        }
    }
}

void DN_CPU(pyramid)(struct dn_stream *stream, const struct dn_pyramid_args *args)
{
    dn_cpu_run(stream, dn_div_up(args->plane.height, BAND_ROWS), pyramid_band, args);
}
