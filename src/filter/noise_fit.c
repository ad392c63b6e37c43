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

/* Noise changes fastest in the shadows, so the bins are narrower there. */
static int bin_of(const struct dn_sample *sample)
{
    return dn_min((int)(sqrtf(sample->brightness / 256) * BINS), BINS - 1);
}

/* Frozen samples are an overlay if they are few, and count as quiet ones if they are many. False if
 * the picture is graphics, where only the glyphs would be left to measure. */
static bool choose_stillest(const struct dn_samples *samples, enum dn_stillness *allowed)
{
    int counts[DN_SAMPLE_BLANK + 1] = {0};
    for (int i = 0; i < samples->count; i++)
        counts[samples->sample[i].stillness]++;
    const int live = counts[DN_SAMPLE_LIVE], frozen = counts[DN_SAMPLE_FROZEN],
              drawn = counts[DN_SAMPLE_DRAWN];
    *allowed = frozen + drawn > live ? DN_SAMPLE_FROZEN : DN_SAMPLE_LIVE;
    return samples->frames == 1 ? frozen + drawn < live && live > samples->count / 10
                                : drawn <= live + frozen;
}

static void fill_bins(const struct dn_samples *samples, struct dn_bin bins[BINS])
{
    enum dn_stillness allowed;
    if (!choose_stillest(samples, &allowed))
        return;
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
        struct dn_bin *bin = &bins[bin_of(sample)];
        const float texture = samples->frames > 1 ? sample->texture / (float)samples->frames : 0;
        if (sample->stillness <= allowed)
            samples->ranks[bin->first + bin->members++] =
                (struct dn_ranked){sample->judged + TEXTURE_IN_RANK * texture, i};
    }
}

/* A codec that skips blocks freezes their noise, so that the quietest samples show next to none.
 * Its mark is that, over most of the picture, ordinary samples change far more and hold no more
 * detail than frozen noise would give them. They then stand in, scaled to the shortfall that the
 * rule for coded noise expects. */
static void thaw(const struct dn_samples *samples, struct dn_bin *bins, int count)
{
    const float shortfall = 1.5f;
    struct dn_bin thawed[BINS];
    int votes = 0;
    for (int b = 0; b < count; b++) {
        const struct dn_bin *bin = &bins[b];
        struct dn_bin ordinary = {.first = bin->first, .members = bin->members, .kept = bin->kept};
        const bool possible = bin->members >= 4 * bin->kept && bin->patchiness > 0.3f;
        if (possible)
            dn_bin_average(samples, &ordinary, bin->members * 2 / 5);
        ordinary.patchiness = bin->patchiness;
        ordinary.least = ordinary.most = ordinary.measured / shortfall;
        const bool frozen = possible && ordinary.most > bin->most &&
                            ordinary.texture < 2 * DN_SAMPLE_FRAMES * ordinary.measured;
        thawed[b] = frozen ? ordinary : *bin;
        votes += frozen ? bin->members : -bin->members;
    }
    if (votes > 0)
        memcpy(bins, thawed, count * sizeof *bins);
}

static float apart(const struct dn_bin *a, const struct dn_bin *b)
{
    return fabsf(sqrtf(a->brightness) - sqrtf(b->brightness));
}

/* Flat, Gaussian samples prove that there is noise. No bin is then discounted far below the
 * faintest that they show, since it would drag its neighbours down. Noise often falls toward the
 * highlights, and seldom toward the shadows. */
static void keep_proven_noise(struct dn_bin *bins, int count)
{
    for (int b = 0; b < count; b++) {
        float proven = INFINITY;
        for (const struct dn_bin *other = bins; other < bins + count; other++)
            if (other->least > 0.9f * other->measured && other->patchiness < 0.2f)
                proven = fminf(proven, other->least / powf(other < &bins[b] ? 1.3f : 1.03f,
                                                           apart(&bins[b], other)));
        if (!isinf(proven))
            bins[b].most = fmaxf(bins[b].most, fminf(proven, bins[b].measured));
    }
}

static void fit_levels(struct dn_bin *bins, int count)
{
    for (int b = 0; b < count; b++) {
        float gentle = INFINITY, steep = INFINITY;
        for (int other = 0; other < count; other++) {
            const float distance = apart(&bins[b], &bins[other]);
            gentle = fminf(gentle, bins[other].most * powf(GENTLE_SLOPE, distance));
            steep = fminf(steep, bins[other].most * powf(STEEPEST_SLOPE, distance));
        }
        bins[b].level = fminf(fmaxf(bins[b].least, gentle), steep);
    }
}

/* Bins count by their samples, and by how little of what they measured is in doubt. */
static float weight_of(const struct dn_bin *bin)
{
    const float sure =
        (fminf(bin->least, bin->level) + 0.2f * bin->level + DN_TINY) / (bin->measured + DN_TINY);
    return (float)bin->kept * sure * sure;
}

static void fit_spectrum(const struct dn_bin *bins, int count, float spectrum[64])
{
    memset(spectrum, 0, 64 * sizeof *spectrum);
    for (int b = 0; b < count; b++)
        for (int i = 0; i < 64; i++)
            spectrum[i] += weight_of(&bins[b]) * (bins[b].spectrum[i] + DN_TINY) /
                           (bins[b].measured + DN_TINY);
    const float mean = dn_spectrum_mean(spectrum);
    for (int i = 0; i < 64; i++)
        spectrum[i] /= mean;
}

/* A codec leaves noise patchy, and stronger in slow temporal frequencies than in fast ones. The two
 * signs add up to under 0.1 for fresh noise, and to 0.3 or more after x264 at its default quality.
 * Sliding texture shows both, so it counts against them. */
static float fit_coded(const struct dn_bin *bins, int count, int frames)
{
    float signs = 0, total = DN_TINY;
    for (int b = 0; b < count && frames == DN_SAMPLE_FRAMES; b++) {
        const float *energy = bins[b].temporal, weight = weight_of(&bins[b]);
        const float slowness =
            logf((energy[2] + energy[3] + DN_TINY) / (energy[6] + energy[7] + DN_TINY));
        const float sliding = bins[b].discount / (bins[b].measured + DN_TINY);
        signs += weight * (slowness + bins[b].patchiness - 1.2f * sliding);
        total += weight;
    }
    return fminf(fmaxf((signs / total - 0.1f) / 0.3f, 0), 1);
}

/* In a still, patchiness marks texture: where even the quietest samples have it, it is not noise.
 */
static void discount_texture(struct dn_bin *bins, int count)
{
    float patchy = 0, total = DN_TINY;
    for (int b = 0; b < count; b++) {
        patchy += weight_of(&bins[b]) * bins[b].patchiness;
        total += weight_of(&bins[b]);
    }
    for (int b = 0; b < count; b++)
        bins[b].level *= fminf(fmaxf(1.35f - 1.6f * patchy / total, 0.05f), 1);
}

static float level_at(const struct dn_bin *bins, int count, float brightness)
{
    int above = 0;
    while (above < count && bins[above].brightness < brightness)
        above++;
    if (above == 0 || above == count)
        return bins[above ? count - 1 : 0].level;
    const struct dn_bin *a = &bins[above - 1], *b = &bins[above];
    return a->level +
           (b->level - a->level) * (brightness - a->brightness) / (b->brightness - a->brightness);
}

static int kept_of(const struct dn_samples *samples, int members)
{
    return dn_max((int)((float)members * KEPT_SHARE),
                  dn_min(FEWEST_KEPT * samples->overlap, dn_div_up(members, 4)));
}

/* Leaves the bins that can be measured at the front, and returns how many. */
static int measure_bins(const struct dn_samples *samples, struct dn_bin bins[BINS])
{
    fill_bins(samples, bins);
    int fullest = 1, count = 0;
    for (int b = 0; b < BINS; b++)
        fullest = dn_max(fullest, bins[b].members);
    for (int b = 0; b < BINS; b++) {
        if (bins[b].members < dn_min(FEWEST_IN_BIN, fullest))
            continue;
        bins[count] = bins[b];
        struct dn_bin *bin = &bins[count++];
        bin->kept = kept_of(samples, bin->members);
        dn_bin_average(samples, bin, bin->kept);
        dn_bin_bound(bin, samples->frames);
    }
    if (samples->frames == DN_SAMPLE_FRAMES)
        thaw(samples, bins, count);
    return count;
}

float dn_noise_lost_share(const struct dn_samples *samples)
{
    const float frames = (float)samples->frames;
    int count = 0, lost = 0;
    for (int i = 0; i < samples->count; i++) {
        const struct dn_sample *sample = &samples->sample[i];
        if (sample->stillness < DN_SAMPLE_BLANK)
            samples->ranks[count++] =
                (struct dn_ranked){-sample->texture - (frames - 1) * sample->judged, i};
    }
    const int boldest = dn_div_up(count, 4);
    dn_select_quietest(samples->ranks, count, boldest);
    /* Followed well, a block's mean over time has 5 or more times the energy of its change. */
    for (int k = 0; k < boldest; k++) {
        const struct dn_sample *sample = &samples->sample[samples->ranks[k].index];
        lost += sample->texture / frames < 2.5f * sample->judged;
    }
    return (float)lost / (float)dn_max(boldest, 1);
}

static float level_of(const struct dn_profile *profile, const struct dn_sample *sample)
{
    return profile->level[dn_level_of(sample->brightness)] + DN_TINY;
}

float dn_noise_room(const struct dn_samples *samples, const struct dn_profile *profile)
{
    struct dn_ranked *ranks = samples->ranks;
    int count = 0;
    for (int i = 0; i < samples->count; i++) {
        const struct dn_sample *sample = &samples->sample[i];
        if (sample->stillness < DN_SAMPLE_BLANK)
            ranks[count++] = (struct dn_ranked){sample->judged / level_of(profile, sample), i};
    }
    if (!count)
        return 0;
    const int kept = kept_of(samples, count);
    dn_select_quietest(ranks, count, kept);
    for (int k = 0; k < kept; k++) {
        const struct dn_sample *sample = &samples->sample[ranks[k].index];
        ranks[k].loudness = sample->measured[0] / level_of(profile, sample);
    }
    /* The median, since an edge may lie wholly in the measured frequencies. */
    dn_select_quietest(ranks, kept, kept / 2 + 1);
    return ranks[kept / 2].loudness;
}

float dn_noise_fit(const struct dn_samples *samples, struct dn_profile *profile)
{
    struct dn_bin bins[BINS] = {0};
    const int count = measure_bins(samples, bins);
    if (!count)
        return 0;
    keep_proven_noise(bins, count);
    fit_levels(bins, count);
    fit_spectrum(bins, count, profile->spectrum);
    if (samples->frames == 1)
        discount_texture(bins, count);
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
