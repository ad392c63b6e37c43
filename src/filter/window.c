/* An entry goes round: free, waiting for its survey, among the frames, and free again. */
#include "filter/window.h"

#include <assert.h>
#include <math.h>

enum {
    MAX_LAG = 8,
    MAX_REPEATS = 3,
    MAX_SPAN = 64,
    MEASURE_EVERY = 96, /* frames, while the grain stays as it was */
    MEASURE_AT_MOST_EVERY = 12,
};

struct dn_window {
    struct dn_window_setup setup;
    int ahead; /* frames after the next one that must be known before it is made */
    int lag;   /* surveys left in flight, so that the host does not wait for the device */
    struct dn_scenes *scenes;
    struct dn_noise_meter *meter;

    struct dn_entry *free[MAX_SPAN + MAX_LAG];
    int free_count;
    struct dn_entry *waiting[MAX_LAG + 1];
    int64_t added, judged;
    struct dn_entry *frames[MAX_SPAN];
    int64_t oldest, next, count; /* frames[] holds oldest to count - 1 */
    bool finished;
    const struct dn_slot *slots[MAX_SPAN];

    struct dn_noise noise, target; /* noise eases toward each new measurement */
    int64_t profiled;              /* frames that have been given their noise */
    int64_t measured_at;
    float measured_grain;
};

static struct dn_entry *frame(const struct dn_window *w, int64_t number)
{
    return w->frames[number % MAX_SPAN];
}

static int choose_lag(const struct dn_stream *stream, const struct dn_format *format)
{
    if (stream->device.backend->shares_host_memory)
        return 1;
    /* A large frame keeps the device busy for longer, and costs more to hold. */
    return dn_clamp((16 << 20) / format->width / format->height, 2, MAX_LAG);
}

static struct dn_entry *new_entry(struct dn_arena *arena, const struct dn_window_setup *setup)
{
    struct dn_entry *entry = dn_arena_host(arena, sizeof *entry);
    if (!entry)
        return NULL;
    entry->source = entry->slot.picture = dn_arena_frame(arena, &setup->format);
    entry->slot.noise = &entry->noise;
    if (setup->converted)
        entry->source = dn_arena_frame(arena, &setup->format);
    if (setup->has_reference)
        entry->slot.reference = dn_arena_frame(arena, &setup->format);
    return entry;
}

struct dn_window *dn_window_open(struct dn_arena *arena, const struct dn_window_setup *setup)
{
    struct dn_window *w = dn_arena_host(arena, sizeof *w);
    if (!w)
        return NULL;
    const struct dn_needs *needs = &setup->needs;
    w->setup = *setup;
    w->ahead = dn_max(needs->after, setup->leave_out != DN_FRAME_NEW);
    dn_noise_set_white(&w->target, isnan(setup->sigma) ? 0 : (float)setup->sigma);
    if (needs->noise && isnan(setup->sigma)) {
        w->meter = dn_noise_meter_open(arena, &setup->format);
        w->ahead = dn_max(w->ahead, DN_NOISE_FRAMES - 1);
    }
    if (w->ahead || needs->before || needs->scenes) {
        w->lag = choose_lag(arena->stream, &setup->format);
        w->scenes = dn_scenes_open(arena, &setup->format,
                                   setup->leave_out ? setup->format.planes : 1, w->lag + 1);
    }
    const int span = needs->before + 1 + w->ahead;
    assert(span < MAX_SPAN);
    while (w->free_count < span + w->lag)
        w->free[w->free_count++] = new_entry(arena, setup);
    return arena->stream->error.status ? NULL : w;
}

int dn_window_delay(const struct dn_window *w)
{
    return (w->ahead + 1) * (w->setup.leave_out ? 1 + MAX_REPEATS : 1) + w->lag;
}

/* Frees the frames that no view will show again. */
static void drop_old_frames(struct dn_window *w)
{
    while (w->oldest < w->next - w->setup.needs.before)
        w->free[w->free_count++] = frame(w, w->oldest++);
}

struct dn_entry *dn_window_free_entry(struct dn_window *w)
{
    drop_old_frames(w);
    assert(w->free_count > 0);
    return w->free[w->free_count - 1];
}

static void judge_one(struct dn_window *w)
{
    struct dn_entry *entry = w->waiting[w->judged++ % (MAX_LAG + 1)];
    entry->verdict = w->scenes ? dn_scenes_judge(w->scenes) : (struct dn_verdict){.cut = !w->count};
    struct dn_entry *last = w->count ? frame(w, w->count - 1) : NULL;
    if (last && w->setup.leave_out && entry->verdict.likeness >= w->setup.leave_out &&
        last->repeats < MAX_REPEATS) {
        last->repeats++;
        w->free[w->free_count++] = entry;
        return;
    }
    entry->scene = last ? last->scene + entry->verdict.cut : 0;
    entry->repeats = 0;
    entry->held = last && w->setup.leave_out && entry->verdict.likeness == DN_FRAME_REPEAT;
    entry->starts_run = !entry->held && (!last || entry->verdict.cut || last->held);
    entry->slot.number = last ? last->slot.number + !entry->held : 0;
    w->frames[w->count++ % MAX_SPAN] = entry;
}

void dn_window_add(struct dn_window *w)
{
    struct dn_entry *entry = w->free[--w->free_count];
    if (w->scenes) {
        const struct dn_entry *last = w->added ? w->waiting[(w->added - 1) % (MAX_LAG + 1)] : NULL;
        dn_scenes_survey(w->scenes, &entry->slot.picture, last ? &last->slot.picture : NULL);
    }
    w->waiting[w->added++ % (MAX_LAG + 1)] = entry;
    if (w->added - w->judged > w->lag)
        judge_one(w);
}

void dn_window_finish(struct dn_window *w)
{
    w->finished = true;
    while (w->judged < w->added) {
        drop_old_frames(w);
        judge_one(w);
    }
}

bool dn_window_ready(const struct dn_window *w)
{
    return w->count - w->next > (w->finished ? 0 : w->ahead);
}

/* How many frames in a direction share the next frame's scene, up to a limit. */
static int reach(const struct dn_window *w, int direction, int limit)
{
    int steps = 0;
    for (int64_t n = w->next + direction; steps < limit && n >= w->oldest && n < w->count;
         n += direction, steps++)
        if (frame(w, n)->held || frame(w, n + (direction < 0))->starts_run)
            break;
    return steps;
}

/* Measures on the latest distinct frames from the next one to last. False if there are too few. */
static bool measure(struct dn_window *w, int64_t last, int fewest, struct dn_noise *noise)
{
    struct dn_frame frames[DN_NOISE_FRAMES];
    int first = DN_NOISE_FRAMES;
    for (int64_t n = last; n >= w->next && first > 0; n--)
        if (n == w->next || !frame(w, n)->verdict.likeness)
            frames[--first] = frame(w, n)->slot.picture;
    if (DN_NOISE_FRAMES - first < fewest)
        return false;
    w->measured_at = last;
    w->measured_grain = frame(w, last)->verdict.grain;
    /* Grain is the finest detail only, and real noise is mostly coarser. */
    dn_noise_measure(w->meter, frames + first, DN_NOISE_FRAMES - first, 1.5f * w->measured_grain,
                     noise);
    return true;
}

static void keep_noise_current(struct dn_window *w, bool starts_scene)
{
    const int64_t last = w->next + reach(w, 1, w->ahead);
    struct dn_noise fresh;
    if (starts_scene) {
        /* The opening frames are measured too, if the window holds about twice what is needed. */
        const bool twice = last - w->next >= 2 * DN_NOISE_FRAMES - 3 &&
                           measure(w, w->next + DN_NOISE_FRAMES - 1, 1, &fresh);
        measure(w, last, 1, &w->target);
        if (twice)
            dn_noise_blend(&w->target, &fresh, 0.5f);
        return;
    }
    const float grain = frame(w, last)->verdict.grain;
    const bool drifted = fabsf(grain - w->measured_grain) > 0.2f * w->measured_grain + 0.1f;
    if (last - w->measured_at >= (drifted ? MEASURE_AT_MOST_EVERY : MEASURE_EVERY) &&
        measure(w, last, DN_NOISE_FRAMES / 2, &fresh))
        dn_noise_blend(&w->target, &fresh, drifted ? 1 : 0.5f);
}

static void give_noise(struct dn_window *w, const struct dn_view *view)
{
    if (w->meter && !frame(w, w->next)->held)
        keep_noise_current(w, view->starts_scene);
    if (view->starts_scene)
        w->noise = w->target;
    for (; w->profiled <= w->next + view->after; w->profiled++) {
        struct dn_entry *entry = frame(w, w->profiled);
        dn_noise_blend(&w->noise, &w->target, 0.2f);
        entry->noise = w->noise;
        for (int p = 0; p < DN_MAX_PLANES; p++)
            entry->slot.sigma[p] = sqrtf(w->noise.variance[p]);
    }
}

const struct dn_entry *dn_window_next(struct dn_window *w, struct dn_view *view)
{
    const struct dn_entry *entry = frame(w, w->next);
    const int before = reach(w, -1, w->setup.needs.before);
    *view = (struct dn_view){.slot = w->slots + before,
                             .before = before,
                             .after = reach(w, 1, w->setup.needs.after),
                             .starts_scene = entry->starts_run};
    for (int k = -before; k <= view->after; k++)
        w->slots[before + k] = &frame(w, w->next + k)->slot;
    give_noise(w, view);
    w->next++;
    return entry;
}
