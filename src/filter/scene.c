/* Judges frames on the host, from a thumbnail of at most about 64 x 36 cells. */
#include "filter/scene.h"

#include <math.h>

#include "kernel/survey.h"

enum {
    MAX_CELLS = 2304,
    FEWEST_CELLS = 12, /* below this, chance alone would make cuts and fades */
    GRAIN_HISTORY = 8,
    PATCH = 6, /* cells on a side of what is matched between thumbnails */
    REACH = 3, /* cells that a patch may have moved */
};

#define CUT_MISMATCH 0.6f

struct survey {
    struct dn_cell *cells; /* the planes one after another */
    struct dn_event *done;
};

struct dn_scenes {
    struct dn_stream *stream;
    struct dn_survey_args args;
    int columns, rows;                 /* of the first plane */
    int first_cell[DN_MAX_PLANES + 1]; /* where each plane starts, then the total */
    struct survey *ring;
    int ring_size;
    int64_t surveyed, judged;
    float last_difference, last_unexplained;
    float least_change;         /* in the last frame that was new */
    float grain[GRAIN_HISTORY]; /* of the scene's latest frames */
    int64_t grain_count;
};

struct dn_scenes *dn_scenes_open(struct dn_arena *arena, const struct dn_format *format, int planes,
                                 int waiting)
{
    struct dn_scenes *s = dn_arena_host(arena, sizeof *s);
    struct survey *ring = dn_arena_host(arena, (waiting + 1) * sizeof *ring);
    if (!s || !ring)
        return NULL;
    int side = 8;
    while (dn_div_up(format->width, side) * dn_div_up(format->height, side) > MAX_CELLS)
        side += 8;
    *s = (struct dn_scenes){
        .stream = arena->stream,
        .args = {.planes = planes, .side = side, .to_8_bits = ldexpf(1, 8 - format->depth)},
        .columns = dn_div_up(format->width, side),
        .rows = dn_div_up(format->height, side),
        .ring = ring,
        .ring_size = waiting + 1,
    };
    for (int p = 0; p < planes; p++)
        s->first_cell[p + 1] = s->first_cell[p] + dn_div_up(dn_plane_width(format, p), side) *
                                                      dn_div_up(dn_plane_height(format, p), side);
    const int total = s->first_cell[planes];
    struct dn_cell *cells = dn_arena_pinned(arena, sizeof *cells * total * s->ring_size);
    for (int i = 0; cells && i < s->ring_size; i++)
        ring[i] = (struct survey){cells + i * total, dn_arena_event(arena)};
    return s;
}

void dn_scenes_survey(struct dn_scenes *s, const struct dn_frame *frame,
                      const struct dn_frame *previous)
{
    const struct survey *survey = &s->ring[s->surveyed++ % s->ring_size];
    s->args.frame = *frame;
    s->args.previous = previous ? *previous : *frame;
    for (int p = 0; p < s->args.planes; p++)
        s->args.cells[p] = survey->cells + s->first_cell[p];
    DN_RUN(s->stream, survey, &s->args);
    s->stream->device.backend->event_record(s->stream, survey->done);
}

/* An odd stride leaves no column out; a few hundred cells are enough. */
static int stride_for(int count)
{
    return count / 400 | 1;
}

/* The grain that a sixth of the cells stay under. Bars are left out. */
static float typical_grain(const struct dn_cell *cells, int count)
{
    enum {
        FRACTION_BITS = 3,
        SHIFT = 23 - FRACTION_BITS,
        BINS = 12 << FRACTION_BITS
    };
    const int lowest = dn_float_bits(1.0f / 16) >> SHIFT;
    int histogram[BINS] = {0}, seen = 0;
    for (int i = 0; i < count; i += stride_for(count), seen++)
        histogram[dn_clamp((dn_float_bits(cells[i].grain) >> SHIFT) - lowest, 0, BINS - 1)]++;
    int wanted = (seen - histogram[0]) / 6;
    for (int bin = 1; bin < BINS; wanted -= histogram[bin++])
        if (wanted < histogram[bin])
            return dn_bits_float(((bin + lowest) << SHIFT) +
                                 ((2 * wanted + 1) << (SHIFT - 1)) / histogram[bin]);
    return 0;
}

/* The least of a few dozen cells' changes, bars aside. */
static float least_change(const struct dn_cell *cells, int count)
{
    float least = INFINITY;
    for (int i = 0; i < count; i += count / 40 | 1)
        least = cells[i].grain > 0 ? fminf(least, cells[i].change) : least;
    return isinf(least) ? 0 : least;
}

static enum dn_likeness likeness(const struct dn_scenes *s, const struct dn_cell *now,
                                 const struct dn_cell *before, float grain)
{
    /* Fresh noise would give a change of at least twice the grain's square. Texture has grain too,
     * so the change must also be far below what new frames have been showing. */
    const float most_change = fminf(0.3f * grain * grain, 0.5f * s->least_change);
    const float most_shift = 0.1f * fminf(grain, 3);
    bool same = true;
    for (int i = 0; i < s->first_cell[s->args.planes]; i++) {
        if (now[i].change > most_change || fabsf(now[i].mean - before[i].mean) > most_shift)
            return DN_FRAME_NEW;
        same &= now[i].change == 0;
    }
    return same ? DN_FRAME_REPEAT : DN_FRAME_NEAR_REPEAT;
}

struct patch {
    int x, y, width, height;
};

static float patch_difference(const struct dn_scenes *s, const float *now, const float *before,
                              struct patch at, int dx, int dy)
{
    float sum = 0;
    for (int y = at.y; y < at.y + at.height; y++) {
        const float *moved = before + dn_clamp(y + dy, 0, s->rows - 1) * s->columns;
        for (int x = at.x; x < at.x + at.width; x++)
            sum += fabsf(now[y * s->columns + x] - moved[dn_clamp(x + dx, 0, s->columns - 1)]);
    }
    return sum;
}

static float patch_contrast(const struct dn_scenes *s, const float *cells, struct patch at)
{
    const int area = at.width * at.height;
    const float *corner = cells + at.y * s->columns + at.x;
    float mean = 0, sum = 0;
    for (int i = 0; i < area; i++)
        mean += corner[i / at.width * s->columns + i % at.width] / (float)area;
    for (int i = 0; i < area; i++)
        sum += fabsf(corner[i / at.width * s->columns + i % at.width] - mean);
    return sum;
}

static float best_match(const struct dn_scenes *s, const float *now, const float *before,
                        struct patch at)
{
    float best = INFINITY;
    for (int dy = -REACH; dy <= REACH; dy++)
        for (int dx = -REACH; dx <= REACH; dx++)
            best = fminf(best, patch_difference(s, now, before, at, dx, dy));
    return best;
}

/* The difference that motion does not explain, as a share of the pictures' own contrast. It is 0 if
 * a fair part of the picture plainly goes on, as a background does behind something fast and large.
 */
static float unexplained(const struct dn_scenes *s, const float *now, const float *before)
{
    float left = 0, total = 0.5f * (float)(s->columns * s->rows);
    int patches = 0, continued = 0;
    for (int y = 0; y < s->rows; y += PATCH) {
        for (int x = 0; x < s->columns; x += PATCH, patches++) {
            const struct patch at = {x, y, dn_min(PATCH, s->columns - x),
                                     dn_min(PATCH, s->rows - y)};
            const float best = best_match(s, now, before, at),
                        contrast = patch_contrast(s, now, at);
            left += best;
            total += (contrast + patch_contrast(s, before, at)) / 2;
            continued +=
                best < 0.3f * contrast && contrast > (float)(at.width * at.height) &&
                patch_difference(s, now, before, at, 0, 0) < 2 * (float)(at.width * at.height);
        }
    }
    return 8 * continued > patches ? 0 : left / total;
}

/* Copies the brightness of the cells, and returns its mean and its mean deviation. */
static float take_means(const struct dn_cell *cells, int count, float *means, float *deviation)
{
    float mean = 0;
    for (int i = 0; i < count; i++)
        mean += (means[i] = cells[i].mean) / (float)count;
    *deviation = 0.5f;
    for (int i = 0; i < count; i++)
        *deviation += fabsf(means[i] - mean) / (float)count;
    return mean;
}

/* What motion leaves unexplained, or 0 if a modest change of brightness and contrast explains that:
 * fades and flicker are not cuts. */
static float mismatch(const struct dn_scenes *s, const struct dn_cell *now,
                      const struct dn_cell *before)
{
    const int count = s->columns * s->rows;
    float a[MAX_CELLS] = {0}, b[MAX_CELLS] = {0}, spread_a, spread_b;
    const float mean_a = take_means(now, count, a, &spread_a),
                mean_b = take_means(before, count, b, &spread_b);
    const float plain = unexplained(s, a, b), gain = fminf(fmaxf(spread_a / spread_b, 0.4f), 2.5f);
    if (plain < CUT_MISMATCH || fabsf(mean_a - mean_b) > 24)
        return plain;
    for (int i = 0; i < count; i++)
        b[i] = mean_a + gain * (b[i] - mean_b);
    return unexplained(s, a, b) < 0.5f * CUT_MISMATCH ? 0 : plain;
}

static bool content_changed(struct dn_scenes *s, const struct dn_cell *now,
                            const struct dn_cell *before, float grain)
{
    const int count = s->columns * s->rows;
    float difference = 0;
#pragma omp simd reduction(+ : difference)
    for (int i = 0; i < count; i++)
        difference += fabsf(now[i].mean - before[i].mean);
    difference /= (float)count;

    /* A cut is sudden, where fades and wild motion differ as much from each frame to the next. Out
     * of fast motion, it shows as a sudden failure to match. Matching is slow, so it comes last. */
    const float from_noise = 3 * grain / (float)s->args.side;
    const bool sudden = difference > 2 + from_noise && difference > 1.5f * s->last_difference;
    const float left = sudden || difference > 15 ? mismatch(s, now, before) : 0;
    const bool cut =
        left > CUT_MISMATCH && (sudden || (s->last_unexplained && left > 3 * s->last_unexplained));
    /* A scene may last one frame, but two such in a row are wild motion. */
    s->last_difference = cut && s->grain_count > 1 ? 0 : difference;
    s->last_unexplained = left;
    return cut;
}

/* Gives the cells of the frame before the mean and the variance that they have now, if the two are
 * much the same picture. */
static struct dn_fade fit_fade(const struct dn_cell *now, const struct dn_cell *before, int count)
{
    const float share = 1 / (float)dn_div_up(count, stride_for(count)), flat = 0.25f;
    float mean_now = 0, mean_before = 0, spread_now = flat, spread_before = flat, shared = flat;
    for (int i = 0; i < count; i += stride_for(count)) {
        mean_now += share * now[i].mean;
        mean_before += share * before[i].mean;
    }
    for (int i = 0; i < count; i += stride_for(count)) {
        const float a = now[i].mean - mean_now, b = before[i].mean - mean_before;
        spread_now += share * a * a;
        spread_before += share * b * b;
        shared += share * a * b;
    }
    const float gain = sqrtf(spread_now / spread_before);
    const bool alike =
        shared > 0.75f * gain * spread_before || fminf(spread_now, spread_before) < 1;
    return alike ? (struct dn_fade){gain, mean_now - gain * mean_before} : DN_NO_FADE;
}

/* A bright object that comes or goes changes the mean and the variance too, so a fade must explain
 * most of the cells better than no change does. */
static void judge_change(const struct dn_scenes *s, const struct dn_cell *now,
                         const struct dn_cell *before, struct dn_verdict *verdict)
{
    const int count = s->columns * s->rows;
    const struct dn_fade fade = fit_fade(now, before, count);
    const float stir = 2 + 3 * verdict->grain / (float)s->args.side;
    int cells = 0, votes = 0, stirred[2] = {0};
    for (int i = 0; i < count; i += stride_for(count), cells++) {
        const float plain = fabsf(now[i].mean - before[i].mean);
        const float faded = fabsf(now[i].mean - fade.gain * before[i].mean - fade.lift);
        votes += (faded < 0.8f * plain - 0.1f) - (plain < faded && now[i].grain > 0);
        stirred[0] += plain > stir;
        stirred[1] += faded > stir;
    }
    const bool fades = 10 * votes > cells;
    verdict->fade = fades ? fade : DN_NO_FADE;
    verdict->stirred = (float)stirred[fades] / (float)cells;
}

/* NULL if the device has failed. */
static const struct dn_cell *wait_for_survey(struct dn_scenes *s, int64_t number)
{
    const struct survey *survey = &s->ring[number % s->ring_size];
    struct dn_error *error = &s->stream->error;
    return error->status || s->stream->device.backend->event_wait(survey->done, error)
               ? NULL
               : survey->cells;
}

/* 1 if the grain is well above all of the scene's latest, -1 if well below, and otherwise 0.
 * Texture adds to grain, so noise that triples may show as much less. */
static int grain_jump(const struct dn_scenes *s, float grain)
{
    const float factor = s->grain_count < 3 ? 1.8f : 1.25f, faint = 0.5f;
    /* A scene opens on a key frame, which is often grainier than those that follow. */
    bool rose = true, fell = s->grain_count > 1;
    for (int i = 0; i < GRAIN_HISTORY && i < s->grain_count; i++) {
        rose &= grain > factor * s->grain[i] + faint;
        fell &= s->grain[i] > factor * grain + faint;
    }
    return rose - fell;
}

/* The next frame must bear it out: a key frame alone may be grainier than those around it. */
static bool noise_jumped(struct dn_scenes *s, float grain)
{
    const int jump = grain_jump(s, grain);
    const struct dn_cell *next =
        jump && s->judged < s->surveyed ? wait_for_survey(s, s->judged) : NULL;
    return next && grain_jump(s, typical_grain(next, s->columns * s->rows)) == jump;
}

struct dn_verdict dn_scenes_judge(struct dn_scenes *s)
{
    const int64_t number = s->judged++;
    const struct dn_cell *now = wait_for_survey(s, number);
    if (!now)
        return (struct dn_verdict){.cut = !number, .fade = DN_NO_FADE};
    struct dn_verdict verdict = {
        .cut = true, .grain = typical_grain(now, s->columns * s->rows), .fade = DN_NO_FADE};
    if (number) {
        const struct dn_cell *before = s->ring[(number - 1) % s->ring_size].cells;
        verdict.likeness = likeness(s, now, before, verdict.grain);
        if (s->columns * s->rows >= FEWEST_CELLS)
            judge_change(s, now, before, &verdict);
        if (!verdict.likeness)
            s->least_change = least_change(now, s->columns * s->rows);
        verdict.cut =
            !verdict.likeness && s->columns * s->rows >= FEWEST_CELLS &&
            (content_changed(s, now, before, verdict.grain) || noise_jumped(s, verdict.grain));
    }
    if (verdict.cut)
        s->grain_count = 0;
    s->grain[s->grain_count++ % GRAIN_HISTORY] = verdict.grain;
    return verdict;
}
