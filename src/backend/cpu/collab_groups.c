/* Groups on the CPU. A task is a few rows of one plane's grid, and a vector is a row of a block. */
#include <sched.h>
#include <stdatomic.h>

#include "backend/cpu.h"
#include "backend/cpu/cubes.h"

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
    struct roots roots;
    struct cubes cubes;
    lanes removed[BATCH / ROWS][64];
    struct dn_place places[BATCH][DN_MEMBERS];
    int weights[BATCH];
};

/* A row of groups walks along 200 rows of memory at once, more than a processor will follow. */
static void fetch_ahead(const struct dn_group_plane *plane, const struct dn_place at, int t)
{
    const ptrdiff_t stride = plane->shape.stride_px, corner = at.y * stride + at.x;
    __builtin_prefetch(plane->sums[t].weights + corner, 1);
    for (int y = 0; y < 8 && at.x + 24 < stride; y++)
        __builtin_prefetch(plane->sums[t].removed + corner + y * stride + 24, 1);
}

/* Leaves the spectrum of what to remove, and returns the noise that each group keeps. */
DN_INLINE lanes shrink_and_fetch(const struct dn_group_plane *plane, const struct work *work,
                                 bool piloted, lanes *restrict removed)
{
    const struct cubes *c = &work->cubes;
    struct group g;
    prepare_to_shrink(c, &work->roots, piloted, &g);
    for (int t = 0; t < DN_MEMBERS; t++) {
        fetch_ahead(plane, c->places[0][t], t);
        shrink(&g, &plane->rule, t, piloted, c->noisy + t * 8, c->pilot + t * 8, removed + t * 8);
    }
    return across(g.noise_kept);
}

/* From the cubes, fills in groups first to first + ROWS - 1 of the batch. */
static void filter_groups(const struct dn_groups_args *args, const struct dn_group_plane *plane,
                          struct work *work, int first)
{
    lanes *removed = work->removed[first / ROWS];
    const lanes noise_kept = plane->pilot[0] ? shrink_and_fetch(plane, work, true, removed)
                                             : shrink_and_fetch(plane, work, false, removed);
    lanes scale = {0};
    for (int r = 0; r < ROWS; r++) {
        const int weight = work->weights[first + r] = dn_group_weight(noise_kept[8 * r]);
        DN_UNROLL
        for (int x = 0; x < 8; x++)
            scale[8 * r + x] = dn_removed_scale(args, weight) * dn_window_at(x);
    }
    transform_back(removed, scale);
    memcpy(work->places + first, work->cubes.places, sizeof work->cubes.places);
}

static void add_member(const struct dn_group_plane *plane, const struct work *work, int count,
                       int t)
{
    const ptrdiff_t stride = plane->shape.stride_px;
    /* Neighbours overlap, and a load stalls on a recent store that covers only part of it. */
    for (int turn = 0; turn < BATCH; turn++) {
        const int i = turn * 3 % BATCH;
        if (i >= count)
            continue;
        const ptrdiff_t corner = work->places[i][t].y * stride + work->places[i][t].x;
        const sum_row *rows = (const sum_row *)(work->removed[i / ROWS] + t * 8) + i % ROWS;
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
            load_cubes(args, plane, column + first, row, &work->cubes);
            filter_groups(args, plane, work, first);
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
    find_roots(&plane->profile, &work->roots);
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
