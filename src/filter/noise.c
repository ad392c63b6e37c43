/* Measures the noise: takes samples along the motion, and has a profile fitted to each plane's. */
#include "filter/noise.h"

#include <math.h>

#include "filter/motion.h"
#include "filter/noise_fit.h"

enum {
    MOST_SAMPLES = 8192,
    ENOUGH_SAMPLES = 600,
    SHORT_TRACK = 3,
    MOST_GAIN = 32, /* with which a fade is undone */
};

struct dn_noise_meter {
    struct dn_stream *stream;
    struct dn_format format;
    struct dn_motion *motion;
    struct dn_event *done;
    struct dn_sample_args planes[DN_MAX_PLANES];
    struct dn_ranked *ranks;
};

static void set_dct(float matrix[64], int size)
{
    for (int k = 0; k < size; k++)
        for (int i = 0; i < size; i++)
            matrix[k * 8 + i] =
                (float)(sqrt((k ? 2.0 : 1.0) / size) * cos(M_PI * k * (i + 0.5) / size));
}

static void plan_samples(struct dn_sample_args *args, struct dn_arena *arena,
                         const struct dn_format *format, int p)
{
    const int width = dn_plane_width(format, p), height = dn_plane_height(format, p);
    int spacing = 8;
    /* A small picture's colour planes hold so few blocks that whole brightnesses would go unseen,
     * so their samples overlap. In luma that gained nothing. */
    while (p && spacing > 3 &&
           dn_div_up(width, spacing) * dn_div_up(height, spacing) < ENOUGH_SAMPLES)
        spacing--;
    while (dn_div_up(width, spacing) * dn_div_up(height, spacing) >
           (p ? MOST_SAMPLES / 2 : MOST_SAMPLES))
        spacing++;
    args->columns = dn_div_up(width, spacing);
    args->rows = dn_div_up(height, spacing);
    args->shift_x = p ? format->chroma_shift_x : 0;
    args->shift_y = p ? format->chroma_shift_y : 0;
    args->to_8_bits = ldexpf(1, 8 - format->depth);
    args->samples = dn_arena_pinned(arena, sizeof *args->samples * args->columns * args->rows);
    set_dct(args->space, 8);
}

struct dn_noise_meter *dn_noise_meter_open(struct dn_arena *arena, const struct dn_format *format)
{
    struct dn_noise_meter *meter = dn_arena_host(arena, sizeof *meter);
    if (!meter)
        return NULL;
    struct dn_motion_setup motion = dn_motion_usual(format, DN_NOISE_FRAMES);
    motion.forward_only = true;
    meter->stream = arena->stream;
    meter->format = *format;
    meter->motion = dn_motion_open(arena, &motion);
    meter->done = dn_arena_event(arena);
    meter->ranks = dn_arena_host(arena, MOST_SAMPLES * sizeof *meter->ranks);
    for (int t = 0; t < DN_NOISE_FRAMES; t++)
        meter->planes[0].tracks[t] = dn_motion_new_field(meter->motion, arena);
    for (int p = 0; p < format->planes; p++) {
        meter->planes[p] = meter->planes[0];
        plan_samples(&meter->planes[p], arena, format, p);
    }
    return meter;
}

/* The fade from the clip's boldest frame to each. */
static void chain_fades(const struct dn_noise_clip *clip, struct dn_fade *fades)
{
    struct dn_fade boldest = fades[0] = DN_NO_FADE;
    for (int t = 1; t < clip->count; t++) {
        const struct dn_fade step = clip->fades ? clip->fades[t] : DN_NO_FADE;
        fades[t] = (struct dn_fade){step.gain * fades[t - 1].gain,
                                    step.gain * fades[t - 1].lift + step.lift};
        boldest = fades[t].gain > boldest.gain ? fades[t] : boldest;
    }
    for (int t = 0; t < clip->count; t++) {
        fades[t].gain /= boldest.gain;
        fades[t].lift -= fades[t].gain * boldest.lift;
    }
}

/* A fade would draw tracks toward whatever is as bright as their start, so the search sees every
 * frame with the fade undone. That raises the noise of the faint ones. */
static void find_tracks(struct dn_noise_meter *meter, const struct dn_noise_clip *clip,
                        const struct dn_fade *fades)
{
    for (int t = 0; t < clip->count; t++) {
        const float gain = fminf(1 / fades[t].gain, MOST_GAIN);
        const float lift = -gain * fminf(fmaxf(fades[t].lift, -255), 255);
        dn_motion_add_faded(meter->motion, t, &clip->frames[t].plane[0],
                            (struct dn_fade){gain, lift}, fminf(gain * clip->rough_sigma, 100),
                            t > 0);
    }
    dn_motion_track(meter->motion, 0, 0, clip->count, meter->planes[0].tracks);
}

/* Turns the transform along time, by the least angle, so that its first row follows the gains. The
 * picture then stays out of the other rows, and noise is spread over them as evenly as before. */
static void follow_fades(struct dn_sample_args *args, const struct dn_fade *fades)
{
    float length = 0, cosine = 0, gains[DN_NOISE_FRAMES], halfway[DN_NOISE_FRAMES];
    for (int t = 0; t < args->count; t++)
        length += fades[t].gain * fades[t].gain;
    for (int t = 0; t < args->count; t++) {
        gains[t] = fades[t].gain / sqrtf(length);
        halfway[t] = gains[t] + args->time[t];
        cosine += gains[t] * args->time[t];
    }
    for (int k = 0; k < args->count; k++) {
        float *row = &args->time[k * 8], along = 0;
        for (int t = 0; t < args->count; t++)
            along += row[t] * gains[t];
        args->lift[k] = 0;
        for (int t = 0; t < args->count; t++) {
            row[t] = k ? row[t] - along / (1 + cosine) * halfway[t] : gains[t];
            args->lift[k] += row[t] * fades[t].lift;
        }
    }
}

static void describe_plane(struct dn_sample_args *args, const struct dn_noise_clip *clip,
                           const struct dn_fade *fades, int count, int p)
{
    args->count = count;
    args->luma = clip->frames[0].plane[0];
    args->luma_gain = args->luma_lift = 0;
    for (int t = 0; t < count; t++) {
        const float gain = fminf(fades[t].gain / fades[0].gain, MOST_GAIN);
        args->frames[t] = clip->frames[t].plane[p];
        args->luma_gain += gain / (float)count;
        args->luma_lift += (fades[t].lift - gain * fades[0].lift) / (float)count;
    }
    set_dct(args->time, count);
    /* Colour need not fade with the brightness. */
    if (!p)
        follow_fades(args, fades);
}

static struct dn_samples samples_of(const struct dn_noise_meter *meter, int p)
{
    const struct dn_sample_args *args = &meter->planes[p];
    const int count = args->columns * args->rows;
    const int blocks = dn_div_up(args->frames->width, 8) * dn_div_up(args->frames->height, 8);
    return (struct dn_samples){args->samples, count, args->count,
                               dn_max((count + blocks / 2) / blocks, 1), meter->ranks};
}

/* Measures on the first count frames of the tracks. False if the device has failed. */
static bool measure_along(struct dn_noise_meter *meter, const struct dn_noise_clip *clip,
                          const struct dn_fade *fades, int count, struct dn_noise *noise)
{
    struct dn_stream *stream = meter->stream;
    for (int p = 0; p < meter->format.planes; p++) {
        describe_plane(&meter->planes[p], clip, fades, count, p);
        DN_RUN(stream, sample, &meter->planes[p]);
    }
    stream->device.backend->event_record(stream, meter->done);
    dn_noise_set_white(noise, 0);
    if (stream->error.status || stream->device.backend->event_wait(meter->done, &stream->error))
        return false;
    for (int p = 0; p < meter->format.planes; p++) {
        const struct dn_samples samples = samples_of(meter, p);
        noise->variance[p] = dn_noise_fit(&samples, &noise->plane[p]);
    }
    return true;
}

static float lost_share(const struct dn_noise_meter *meter)
{
    const struct dn_samples samples = samples_of(meter, 0);
    return dn_noise_lost_share(&samples);
}

/* In a fast pan most tracks leave the picture, and what they then cross reads as noise. Short ones
 * stay inside. Coded noise reads low on those, so where many long ones held, a small fall is not
 * believed. Returns the share that is still lost. */
static float try_short_tracks(struct dn_noise_meter *meter, const struct dn_noise_clip *clip,
                              const struct dn_fade *fades, struct dn_noise *noise)
{
    const float lost = lost_share(meter);
    struct dn_noise other;
    if (clip->count <= SHORT_TRACK || !measure_along(meter, clip, fades, SHORT_TRACK, &other))
        return lost;
    const float still_lost = lost_share(meter);
    if (still_lost > 0.5f * lost + 0.05f ||
        other.variance[0] * (lost > 0.5f ? 3 : 16) > noise->variance[0])
        return lost;
    *noise = other;
    return still_lost;
}

static bool measure_still(struct dn_noise_meter *meter, const struct dn_frame *frame,
                          struct dn_noise *noise)
{
    const struct dn_noise_clip still = {frame, .count = 1};
    return measure_along(meter, &still, &DN_NO_FADE, 1, noise);
}

/* Noise is in every block of every frame, so if the flattest blocks of one frame hold less than the
 * tracks found, those found the picture. The less is stirred, the plainer that must be. True if the
 * frames are then measured as stills, which scatter: the median of three is taken. */
static bool try_stills(struct dn_noise_meter *meter, const struct dn_noise_clip *clip,
                       const struct dn_profile *doubted, struct dn_noise *noise)
{
    struct dn_noise stills[3];
    if (!measure_still(meter, clip->frames, &stills[0]))
        return false;
    const struct dn_samples samples = samples_of(meter, 0);
    if (dn_noise_room(&samples, doubted) > 2 * clip->stirred - 1 ||
        !measure_still(meter, &clip->frames[clip->count / 2], &stills[1]) ||
        !measure_still(meter, &clip->frames[clip->count - 1], &stills[2]))
        return false;
    const float a = stills[0].variance[0], b = stills[1].variance[0], c = stills[2].variance[0];
    const struct dn_noise *median = &stills[(a < b) != (a < c) ? 0 : (a < b) == (b < c) ? 1 : 2];
    if (median->variance[0] > noise->variance[0])
        return false;
    *noise = *median;
    return true;
}

bool dn_noise_measure(struct dn_noise_meter *meter, const struct dn_noise_clip *clip,
                      struct dn_noise *noise)
{
    struct dn_fade fades[DN_NOISE_FRAMES] = {0};
    chain_fades(clip, fades);
    find_tracks(meter, clip, fades);
    /* Samples of heavy noise look lost too, but noise alone stirs little of the picture. */
    if (!measure_along(meter, clip, fades, clip->count, noise) || clip->stirred < 0.65f)
        return true;
    const struct dn_profile doubted = noise->plane[0];
    return try_short_tracks(meter, clip, fades, noise) < 0.3f ||
           !try_stills(meter, clip, &doubted, noise);
}

static void fill(float *values, int count, float value)
{
    for (int i = 0; i < count; i++)
        values[i] = value;
}

void dn_noise_set_white(struct dn_noise *noise, float sigma)
{
    for (int p = 0; p < DN_MAX_PLANES; p++) {
        fill(noise->plane[p].spectrum, 64, 1);
        noise->plane[p].coded = 0;
        fill(noise->plane[p].level, DN_LEVELS, sigma * sigma);
        noise->variance[p] = sigma * sigma;
    }
}

float dn_noise_for_motion(const struct dn_noise *noise)
{
    return sqrtf(noise->variance[0]) * (1 + 0.6f * noise->plane[0].coded);
}

static void blend(float *values, const float *target, int count, float share)
{
    for (int i = 0; i < count; i++)
        values[i] += share * (target[i] - values[i]);
}

void dn_noise_blend(struct dn_noise *noise, const struct dn_noise *target, float share)
{
    for (int p = 0; p < DN_MAX_PLANES; p++) {
        blend(noise->plane[p].spectrum, target->plane[p].spectrum, 64, share);
        blend(&noise->plane[p].coded, &target->plane[p].coded, 1, share);
        blend(noise->plane[p].level, target->plane[p].level, DN_LEVELS, share);
    }
    blend(noise->variance, target->variance, DN_MAX_PLANES, share);
}

void dn_noise_scale(struct dn_noise *noise, float factor)
{
    for (int p = 0; p < DN_MAX_PLANES; p++) {
        for (int i = 0; i < DN_LEVELS; i++)
            noise->plane[p].level[i] *= factor;
        noise->variance[p] *= factor;
    }
}
