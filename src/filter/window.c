/* An entry goes round: free, waiting for its survey, among the frames, and free again. */
#include "filter/window.h"

#include <assert.h>
#include <math.h>

#include "filter/denoiser.h"
#include "filter/noise_course.h"

enum {
    MAX_LAG = 8,
    MAX_REPEATS = 3,
    MAX_SPAN = 64,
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

    struct dn_noise_course course;
    int64_t profiled; /* frames that have been given their noise */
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
    struct dn_reading given = {.sure = true};
    dn_noise_set_white(&given.noise, isnan(setup->sigma) ? 0 : (float)setup->sigma);
    dn_course_start(&w->course, &given);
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
    const bool same_bar = last && last->beat / DN_BAR_BEATS == entry->beat / DN_BAR_BEATS;
    entry->slot.turn = (same_bar ? last->slot.turn : -1) + !entry->held;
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

/* A tiny picture's grain is mostly chance, and says nothing of how the noise changes. */
static float telling_grain(const struct dn_window *w, int64_t number)
{
    const struct dn_format *format = &w->setup.format;
    return format->width * format->height < 32 * 24 ? 0 : frame(w, number)->verdict.grain;
}

/* Measures on the latest distinct frames from the next one to last. False if there are too few. */
static bool measure(struct dn_window *w, int64_t last, int fewest, struct dn_reading *reading)
{
    struct dn_frame frames[DN_NOISE_FRAMES];
    struct dn_fade fades[DN_NOISE_FRAMES];
    float stirred[DN_NOISE_FRAMES];
    int first = DN_NOISE_FRAMES;
    for (int64_t n = last; n >= w->next && first > 0; n--) {
        const struct dn_entry *entry = frame(w, n);
        if (n == w->next || !entry->verdict.likeness) {
            frames[--first] = entry->slot.picture;
            fades[first] = entry->verdict.fade;
            stirred[first] = entry->verdict.stirred;
        }
    }
    /* Grain is the finest detail only, and real noise is mostly coarser. */
    struct dn_noise_clip clip = {frames + first, fades + first, DN_NOISE_FRAMES - first,
                                 .rough_sigma = 1.5f * frame(w, last)->verdict.grain};
    if (clip.count < fewest)
        return false;
    for (int t = 1; t < clip.count; t++)
        clip.stirred += stirred[first + t] / (float)(clip.count - 1);
    reading->last = last;
    reading->grain = telling_grain(w, last);
    reading->sure = dn_noise_measure(w->meter, &clip, &reading->noise);
    return true;
}

/* The opening frames are measured too, if the window holds about twice what is needed. */
static void measure_new_scene(struct dn_window *w, int64_t last)
{
    struct dn_reading opening, reading;
    const bool twice = last - w->next >= 2 * DN_NOISE_FRAMES - 3 &&
                       measure(w, w->next + DN_NOISE_FRAMES - 1, 1, &opening);
    if (!measure(w, last, 1, &reading))
        return;
    if (twice && opening.sure >= reading.sure) {
        dn_noise_blend(&reading.noise, &opening.noise, opening.sure == reading.sure ? 0.5f : 1);
        reading.sure = opening.sure;
    }
    dn_course_start(&w->course, &reading);
}

static void keep_noise_current(struct dn_window *w, bool starts_scene)
{
    const int64_t last = w->next + reach(w, 1, w->ahead);
    struct dn_reading reading;
    if (starts_scene) {
        measure_new_scene(w, last);
    } else if (dn_course_wants_reading(&w->course, last, telling_grain(w, last)) &&
               measure(w, last, DN_NOISE_FRAMES / 2, &reading)) {
        const int64_t stale = dn_course_add(&w->course, &reading);
        if (stale < w->profiled)
            w->profiled = stale > w->next ? stale : w->next;
    }
}

static void give_noise(struct dn_window *w, const struct dn_view *view)
{
    if (w->meter && !frame(w, w->next)->held)
        keep_noise_current(w, view->starts_scene);
    for (; w->profiled <= w->next + view->after; w->profiled++) {
        struct dn_entry *entry = frame(w, w->profiled);
        entry->noise = *dn_course_noise(&w->course, w->profiled);
        for (int p = 0; p < DN_MAX_PLANES; p++)
            entry->slot.sigma[p] = sqrtf(entry->noise.variance[p]);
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
