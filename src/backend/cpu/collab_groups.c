/* Groups on the CPU. A task is a few rows of one plane's grid, and a vector is a row of a block. */
#include <sched.h>
#include <stdatomic.h>

#include "backend/cpu.h"
#include "backend/cpu/lanes.h"

#define SHRINK_STEP DN_INLINE
#include "kernel/collab_shrink.h"

enum {
    TASK_ROWS = 4,
    BATCH = 8, /* groups that are added to the sums under one lock */
    BANDS = 64,
};

struct run {
    const struct dn_groups_args *args;
    int first_task[DN_MAX_PLANES + 1];
    /* Tracks can lead anywhere, so each band of each frame's sums has a lock. */
    atomic_bool (*busy)[DN_MEMBERS][BANDS];
};

struct work {
    lanes roots[8], per_roots[8];
    lanes pilot[64];
    lanes cubes[BATCH / ROWS][64]; /* [t * 8 + y], and [t * 8 + u] between the transforms */
    struct dn_place places[BATCH][DN_MEMBERS];
    int weights[BATCH];
};

static const lanes lane_numbers = {0, 1, 2, 3, 4,
                                   5, 6, 7,
#ifdef __AVX512F__
                                   0, 1, 2, 3, 4,
                                   5, 6, 7
#endif
};

static void load_tiny_block(const struct dn_plane *shape, const uint16_t *const corners[ROWS],
                            lanes block[8])
{
    for (int y = 0; y < 8; y++)
        for (int i = 0; i < 8 * ROWS; i++)
            block[y][i] = corners[i / 8][dn_min(y, shape->height - 1) * shape->stride_px +
                                         dn_min(i % 8, shape->width - 1)];
}

static void load_and_transform(const struct dn_plane *shape, const uint16_t *const *frames,
                               struct dn_place (*places)[DN_MEMBERS], float scale, lanes cube[64])
{
    const ptrdiff_t stride = shape->stride_px;
    for (int t = 0; t < DN_MEMBERS; t++) {
        const uint16_t *corners[ROWS];
        for (int r = 0; r < ROWS; r++)
            corners[r] = frames[t] + places[r][t].y * stride + places[r][t].x;
        const bool tiny = shape->width < 8 || shape->height < 8;
        if (tiny)
            load_tiny_block(shape, corners, cube + t * 8);
        lanes block[8];
        DN_UNROLL
        for (int y = 0; y < 8; y++)
            block[y] = scale * (tiny ? cube[t * 8 + y] : load_codes(corners, y * stride));
        dct(block, 1);
        transpose(block);
        dct(block, 1);
        DN_UNROLL
        for (int u = 0; u < 8; u++)
            cube[t * 8 + u] = block[u];
    }
    for (int u = 0; u < 8; u++)
        dct(cube + u, 8);
}

static void transform_back(lanes cube[64], lanes scale)
{
    for (int u = 0; u < 8; u++)
        inverse_dct(cube + u, 8);
    for (int t = 0; t < DN_MEMBERS; t++) {
        lanes block[8];
        DN_UNROLL
        for (int u = 0; u < 8; u++)
            block[u] = cube[t * 8 + u];
        inverse_dct(block, 1);
        transpose(block);
        inverse_dct(block, 1);
        DN_UNROLL
        for (int y = 0; y < 8; y++)
            cube[t * 8 + y] = (lanes)round_lanes(block[y] * (scale * dn_window_at(y)));
    }
}

static lanes noise_of(const struct dn_groups_args *args, const struct dn_group_plane *plane,
                      const struct dn_place starts[ROWS], const lanes cube[64])
{
    lanes sigma = {0};
    for (int r = 0; r < ROWS; r++) {
        float brightness = plane == args->planes ? cube[0][8 * r] * args->to_8_bits / 512 : 0;
        for (int lane = 0; lane < 8 && plane != args->planes; lane++)
            brightness += dn_luma_share(args, plane, starts[r].x, starts[r].y, lane);
        const float value =
            __builtin_sqrtf(plane->profile.level[dn_level_of(brightness)]) / args->to_8_bits;
        for (int lane = 0; lane < 8; lane++)
            sigma[8 * r + lane] = value;
    }
    return sigma;
}

DN_INLINE lanes shrink_cube(const struct dn_rule *rule, struct work *work, bool piloted,
                            lanes sigma, lanes *restrict cube)
{
    struct group g;
    start_group(&g, work->roots, work->per_roots, sigma, lane_numbers);
    for (int t = 1; t < DN_MEMBERS; t++) {
        add_moving(&g, cube + t * 8, g.noisy_moving);
        if (piloted)
            add_moving(&g, work->pilot + t * 8, g.pilot_moving);
    }
    for (int t = 0; t < DN_MEMBERS; t++)
        shrink(&g, rule, t, piloted, cube + t * 8, work->pilot + t * 8);
    return across(g.noise_kept);
}

/* Fills in groups first to first + ROWS - 1 of the batch. */
static void filter_groups(const struct dn_groups_args *args, const struct dn_group_plane *plane,
                          const struct dn_place starts[ROWS], struct work *work, int first)
{
    lanes *cube = work->cubes[first / ROWS];
    for (int r = 0; r < ROWS; r++)
        for (int t = 0; t < DN_MEMBERS; t++)
            work->places[first + r][t] = dn_follow(&args->tracks[t], &plane->shape, plane->shift_x,
                                                   plane->shift_y, starts[r].x, starts[r].y);
    load_and_transform(&plane->shape, plane->noisy, work->places + first, 1, cube);
    const lanes sigma = noise_of(args, plane, starts, cube);
    if (plane->pilot[0])
        load_and_transform(&plane->shape, plane->pilot, work->places + first, dn_pilot_scale(args),
                           work->pilot);
    const lanes noise_kept = plane->pilot[0] ? shrink_cube(&plane->rule, work, true, sigma, cube)
                                             : shrink_cube(&plane->rule, work, false, sigma, cube);
    lanes scale = {0};
    for (int r = 0; r < ROWS; r++) {
        const int weight = work->weights[first + r] = dn_group_weight(noise_kept[8 * r]);
        DN_UNROLL
        for (int x = 0; x < 8; x++)
            scale[8 * r + x] = dn_removed_scale(args, weight) * dn_window_at(x);
    }
    transform_back(cube, scale);
}

static void add_member(const struct dn_group_plane *plane, const struct work *work, int count,
                       int t)
{
    const ptrdiff_t stride = plane->shape.stride_px;
    for (int i = 0; i < count; i++) {
        const ptrdiff_t corner = work->places[i][t].y * stride + work->places[i][t].x;
        const sum_row *rows = (const sum_row *)(work->cubes[i / ROWS] + t * 8) + i % ROWS;
        uint32_t *removed = plane->sums[t].removed + corner;
        DN_UNROLL
        for (int y = 0; y < 8; y++)
            *(sum_row *)(removed + y * stride) += rows[y * ROWS];
        plane->sums[t].weights[corner] += work->weights[i];
    }
}

static void add_batch(const struct run *run, int p, const struct work *work, int count)
{
    const struct dn_group_plane *plane = &run->args->planes[p];
    const int band_px = dn_max(16, dn_div_up(plane->shape.height, BANDS));
    for (int t = 0; t < DN_MEMBERS; t++) {
        int frame = 0, top = INT32_MAX, bottom = 0;
        while (plane->sums[frame].removed != plane->sums[t].removed)
            frame++;
        for (int i = 0; i < count; i++) {
            top = dn_min(top, work->places[i][t].y);
            bottom = dn_max(bottom, work->places[i][t].y + 7);
        }
        atomic_bool *busy = run->busy[p][frame];
        const int first = top / band_px, last = bottom / band_px;
        for (int band = first; band <= last; band++)
            while (atomic_exchange_explicit(&busy[band], true, memory_order_acquire))
                sched_yield();
        add_member(plane, work, count, t);
        for (int band = first; band <= last; band++)
            atomic_store_explicit(&busy[band], false, memory_order_release);
    }
}

static void filter_row(const struct run *run, int p, int row, struct work *work)
{
    const struct dn_groups_args *args = run->args;
    const struct dn_group_plane *plane = &args->planes[p];
    for (int column = 0; column < plane->columns; column += BATCH) {
        const int count = dn_min(BATCH, plane->columns - column);
        for (int first = 0; first < count; first += ROWS) {
            struct dn_place starts[ROWS];
            for (int r = 0; r < ROWS; r++)
                starts[r] = dn_group_start(args, plane, column + first + r, row);
            filter_groups(args, plane, starts, work, first);
        }
        add_batch(run, p, work, count);
    }
}

static void filter_rows(const void *context, int task, void *scratch)
{
    const struct run *run = context;
    struct work *work = scratch;
    int p = 0;
    while (task >= run->first_task[p + 1])
        p++;
    const struct dn_group_plane *plane = &run->args->planes[p];
    for (int u = 0; u < 8; u++) {
        for (int i = 0; i < 8 * ROWS; i++)
            work->roots[u][i] = __builtin_sqrtf(plane->profile.spectrum[i % 8 * 8 + u]);
        work->per_roots[u] = 1.0f / work->roots[u];
    }
    const int first = (task - run->first_task[p]) * TASK_ROWS;
    for (int row = first; row < dn_min(first + TASK_ROWS, plane->rows); row++)
        filter_row(run, p, row, work);
}

void DN_CPU(groups)(struct dn_stream *stream, const struct dn_groups_args *args)
{
    atomic_bool busy[DN_MAX_PLANES][DN_MEMBERS][BANDS] = {0};
    struct run run = {.args = args, .busy = busy};
    for (int p = 0; p < DN_MAX_PLANES; p++)
        run.first_task[p + 1] = run.first_task[p] + dn_div_up(args->planes[p].rows, TASK_ROWS);
    dn_cpu_run(stream, run.first_task[DN_MAX_PLANES], filter_rows, &run);
}
