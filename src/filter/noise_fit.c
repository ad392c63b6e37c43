/* Samples are sorted into bins by brightness, and the quietest of each bin give its noise.
 *
 * Fine texture that moves by parts of a pixel changes from frame to frame as noise does, but about
 * half of that change lies along the texture's own gradient. That tells how much to discount,
 * though not exactly, so each bin yields a range. A flat bin's range is narrow and stands, however
 * steep the curve; a textured bin's is wide, and its neighbours settle where in it the level lies.
 */
#include "filter/noise_fit.h"

#include <math.h>

enum {
    BINS = 24,
    FEWEST_KEPT = 20,
    FEWEST_IN_BIN = 12
};

#define KEPT_SHARE 0.03f
#define TEXTURE_IN_RANK 0.04f /* makes flat samples rank as quieter than textured ones */
/* Ratios of variance between bins whose brightnesses' square roots are 1 apart. */
#define GENTLE_SLOPE 1.15f
#define STEEPEST_SLOPE 2.5f
#define TINY 1e-4f

struct bin {
    int first, members, kept; /* a run of the ranks, and how many of its quietest count */
    float brightness, texture, sliding, temporal[DN_SAMPLE_FRAMES],
        spectrum[64];                             /* means of those */
    float squares[64];                            /* the mean square of their spectra */
    float measured, discount, least, most, level; /* variances */
};

/* Noise changes fastest in the shadows, so the bins are narrower there. */
static int bin_of(const struct dn_sample *sample)
{
    return dn_min((int)(sqrtf(sample->brightness / 256) * BINS), BINS - 1);
}

/* Frozen samples are an overlay if they are few, and proof of a clean picture if they are many. */
static enum dn_stillness stillest_allowed(const struct dn_samples *samples)
{
    int counts[DN_SAMPLE_BLANK + 1] = {0};
    for (int i = 0; i < samples->count; i++)
        counts[samples->sample[i].stillness]++;
    return counts[DN_SAMPLE_FROZEN] > counts[DN_SAMPLE_LIVE] ? DN_SAMPLE_FROZEN : DN_SAMPLE_LIVE;
}

static void fill_bins(const struct dn_samples *samples, struct bin bins[BINS])
{
    const enum dn_stillness allowed = stillest_allowed(samples);
    int total = 0;
    for (int i = 0; i < samples->count; i++)
        bins[bin_of(&samples->sample[i])].members += samples->sample[i].stillness <= allowed;
    for (int b = 0; b < BINS; b++) {
        bins[b].first = total;
        total += bins[b].members;
        bins[b].members = 0;
    }
    for (int i = 0; i < samples->count; i++) {
        const struct dn_sample *sample = &samples->sample[i];
        struct bin *bin = &bins[bin_of(sample)];
        const float texture = samples->frames > 1 ? sample->texture / (float)samples->frames : 0;
        if (sample->stillness <= allowed)
            samples->ranks[bin->first + bin->members++] =
                (struct dn_ranked){sample->judged + TEXTURE_IN_RANK * texture, i};
    }
}

/* Moves the count quietest to the front (Hoare's selection; sorting would cost a millisecond). */
static void select_quietest(struct dn_ranked *ranks, int size, int count)
{
    for (int low = 0, high = size - 1; low < high;) {
        const float pivot = ranks[count - 1].loudness;
        int i = low, j = high;
        while (i <= j) {
            while (ranks[i].loudness < pivot)
                i++;
            while (ranks[j].loudness > pivot)
                j--;
            if (i <= j) {
                const struct dn_ranked swapped = ranks[i];
                ranks[i++] = ranks[j];
                ranks[j--] = swapped;
            }
        }
        low = j < count - 1 ? i : low;
        high = count - 1 < i ? j : high;
    }
}

/* With one or two frames only every other frequency is measured. */
static void fill_gaps(float spectrum[64], int frames)
{
    for (int i = 0; i < 64 && frames <= 2; i++) {
        const int u = i % 8, v = i / 8;
        if ((u + v + frames) % 2)
            spectrum[i] = (spectrum[u ? i - 1 : i + 1] + spectrum[u < 7 ? i + 1 : i - 1] +
                           spectrum[v ? i - 8 : i + 8] + spectrum[v < 7 ? i + 8 : i - 8]) /
                          4;
    }
}

static float mean_of(const float *values, int count)
{
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum / (float)count;
}

static int squared_radius(int i)
{
    return i % 8 * (i % 8) + i / 8 * (i / 8);
}

static float ring_mean(const float spectrum[64], int inner, int outer)
{
    float sum = TINY, terms = 0;
    for (int i = 0; i < 64; i++) {
        const bool inside = squared_radius(i) >= inner && squared_radius(i) < outer;
        sum += inside ? spectrum[i] : 0;
        terms += (float)inside;
    }
    return sum / terms;
}

/* In a still, the coarse frequencies are mostly picture. They are held under the Gaussian curve
 * that the finer ones follow, which is what blur makes of white noise. */
static void limit_coarse_noise(float spectrum[64])
{
    const float middle = ring_mean(spectrum, 9, 26), fine = ring_mean(spectrum, 26, 50);
    const float decay = fmaxf(logf(middle / fine), 0) / (36 - 16);
    for (int i = 0; i < 64; i++)
        if (squared_radius(i) < 16)
            spectrum[i] =
                fminf(spectrum[i], 1.2f * middle * expf(decay * (float)(16 - squared_radius(i))));
}

static void average_quietest(const struct dn_samples *samples, struct bin *bin)
{
    struct dn_ranked *ranks = samples->ranks + bin->first;
    bin->kept =
        dn_max((int)(bin->members * KEPT_SHARE), dn_min(FEWEST_KEPT, dn_div_up(bin->members, 4)));
    select_quietest(ranks, bin->members, bin->kept);
    const float share = 1.0f / (float)bin->kept;
    for (int k = 0; k < bin->kept; k++) {
        const struct dn_sample *sample = &samples->sample[ranks[k].index];
        bin->brightness += share * sample->brightness;
        bin->sliding += share * sample->sliding;
        bin->texture += share * sample->texture;
        for (int t = 0; t < samples->frames; t++)
            bin->temporal[t] += share * sample->measured[t];
        for (int i = 0; i < 64; i++) {
            const float energy = dn_bits_float(sample->spectrum[i] << 16);
            bin->spectrum[i] += share * energy;
            bin->squares[i] += share * energy * energy;
        }
    }
    fill_gaps(bin->spectrum, samples->frames);
    if (samples->frames == 1)
        limit_coarse_noise(bin->spectrum);
    /* Flicker is not noise. */
    bin->spectrum[0] = fminf(bin->spectrum[0], 0.75f * (bin->spectrum[1] + bin->spectrum[8]));
    bin->measured = mean_of(bin->spectrum, 64);
}

static void bound_level(struct bin *bin, int frames)
{
    if (frames == 1) {
        /* With no second frame, the faintest noise cannot be told from the picture's own grain. */
        bin->least = 0;
        bin->most = bin->measured * bin->measured / (bin->measured + 1.5f);
        return;
    }
    /* Noise has a part along any gradient too: the more, the fewer frequencies hold it. */
    float squares = 0;
    for (int i = 0; i < 64; i++)
        squares += bin->spectrum[i] * bin->spectrum[i] / 64;
    const float sliding = fmaxf(bin->sliding - 0.04f * squares / (bin->measured + TINY), 0);
    const float picture = fmaxf(bin->texture - bin->measured, 0) / (float)frames;
    const float discount = bin->discount = fminf(2.2f * sliding, 0.3f * picture);
    bin->least = fmaxf(bin->measured - 1.25f * discount - 0.02f * picture, 0);
    bin->most = fmaxf(bin->measured - 0.75f * discount, 0.15f * bin->measured);
    /* The mean over time holds as much noise as any other frequency; more is a failed track. */
    const float possible = 1.2f * bin->texture + bin->spectrum[0] / 64;
    bin->least = fminf(bin->least, possible);
    bin->most = fminf(bin->most, possible);
}

static void fit_levels(struct bin *bins, int count)
{
    for (int b = 0; b < count; b++) {
        float gentle = INFINITY, steep = INFINITY;
        for (int other = 0; other < count; other++) {
            const float apart = fabsf(sqrtf(bins[b].brightness) - sqrtf(bins[other].brightness));
            gentle = fminf(gentle, bins[other].most * powf(GENTLE_SLOPE, apart));
            steep = fminf(steep, bins[other].most * powf(STEEPEST_SLOPE, apart));
        }
        bins[b].level = fminf(fmaxf(bins[b].least, gentle), steep);
    }
}

/* Bins count by their samples, and by how little of what they measured is in doubt. */
static float weight_of(const struct bin *bin)
{
    const float sure = (bin->least + 0.2f * bin->level + TINY) / (bin->measured + TINY);
    return (float)bin->kept * sure * sure;
}

static void fit_spectrum(const struct bin *bins, int count, float spectrum[64])
{
    memset(spectrum, 0, 64 * sizeof *spectrum);
    for (int b = 0; b < count; b++)
        for (int i = 0; i < 64; i++)
            spectrum[i] +=
                weight_of(&bins[b]) * (bins[b].spectrum[i] + TINY) / (bins[b].measured + TINY);
    const float mean = mean_of(spectrum, 64);
    for (int i = 0; i < 64; i++)
        spectrum[i] /= mean;
}

/* How much more the energy of the middle frequencies varies between samples than that of Gaussian
 * noise would, each energy being a mean of three squares. */
static float patchiness(const struct bin *bin)
{
    float sum = 0, terms = 0;
    for (int i = 0; i < 64; i++) {
        if (i % 8 + i / 8 < 3 || i % 8 + i / 8 > 7)
            continue;
        sum += bin->squares[i] / (bin->spectrum[i] * bin->spectrum[i] + TINY);
        terms++;
    }
    return sum / terms - 5 * (float)bin->kept / (3 * (float)bin->kept + 2);
}

/* A codec leaves noise patchy, and stronger in slow temporal frequencies than in fast ones. The two
 * signs add up to under 0.1 for fresh noise, and to 0.3 or more after x264 at its default quality.
 * Sliding texture shows both, so it counts against them. */
static float fit_coded(const struct bin *bins, int count, int frames)
{
    float signs = 0, total = TINY;
    for (int b = 0; b < count && frames == DN_SAMPLE_FRAMES; b++) {
        const float *energy = bins[b].temporal, weight = weight_of(&bins[b]);
        const float slowness =
            logf((energy[2] + energy[3] + TINY) / (energy[6] + energy[7] + TINY));
        const float sliding = bins[b].discount / (bins[b].measured + TINY);
        signs += weight * (slowness + patchiness(&bins[b]) - 1.2f * sliding);
        total += weight;
    }
    return fminf(fmaxf((signs / total - 0.1f) / 0.3f, 0), 1);
}

static float level_at(const struct bin *bins, int count, float brightness)
{
    int above = 0;
    while (above < count && bins[above].brightness < brightness)
        above++;
    if (above == 0 || above == count)
        return bins[above ? count - 1 : 0].level;
    const struct bin *a = &bins[above - 1], *b = &bins[above];
    return a->level +
           (b->level - a->level) * (brightness - a->brightness) / (b->brightness - a->brightness);
}

/* Leaves the bins that can be measured at the front, and returns how many. */
static int measure_bins(const struct dn_samples *samples, struct bin bins[BINS])
{
    fill_bins(samples, bins);
    int fullest = 1, count = 0;
    for (int b = 0; b < BINS; b++)
        fullest = dn_max(fullest, bins[b].members);
    for (int b = 0; b < BINS; b++) {
        if (bins[b].members < dn_min(FEWEST_IN_BIN, fullest))
            continue;
        bins[count] = bins[b];
        average_quietest(samples, &bins[count]);
        bound_level(&bins[count++], samples->frames);
    }
    return count;
}

float dn_noise_fit(const struct dn_samples *samples, struct dn_profile *profile)
{
    struct bin bins[BINS] = {0};
    const int count = measure_bins(samples, bins);
    if (!count)
        return 0;
    fit_levels(bins, count);
    fit_spectrum(bins, count, profile->spectrum);
    for (int i = 0; i < DN_LEVELS; i++)
        profile->level[i] = level_at(bins, count, ((float)i + 0.5f) * 256 / DN_LEVELS);

    float sum = 0, members = 0;
    for (int b = 0; b < count; b++) {
        sum += bins[b].level * (float)bins[b].members;
        members += (float)bins[b].members;
    }
    /* Coded noise is filtered hard. Where it is faint that would cost more than it gains, and where
     * it is strong the codec's own error is a small part of it. */
    const float sigma = sqrtf(sum / members),
                share = fminf(fmaxf(sigma - 0.8f, 0), 3 / fmaxf(sigma, 3));
    profile->coded = share * fit_coded(bins, count, samples->frames);
    /* A codec's error reaches fine frequencies that it leaves empty in the quietest samples. */
    for (int i = 0; i < 64; i++)
        profile->spectrum[i] += 0.15f * profile->coded;
    return sum / members;
}
