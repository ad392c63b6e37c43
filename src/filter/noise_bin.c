/* What the samples of one brightness say about the noise. */
#include "filter/noise_bin.h"

#include <math.h>

/* Hoare's selection; sorting would cost a millisecond. */
void dn_select_quietest(struct dn_ranked *ranks, int size, int count)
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

float dn_spectrum_mean(const float spectrum[64])
{
    float sum = 0;
    for (int i = 0; i < 64; i++)
        sum += spectrum[i];
    return sum / 64;
}

static int squared_radius(int i)
{
    return i % 8 * (i % 8) + i / 8 * (i / 8);
}

static float ring_mean(const float spectrum[64], int inner, int outer)
{
    float sum = DN_TINY, terms = 0;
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

/* How much more the energy of the middle frequencies varies between samples than that of Gaussian
 * noise would. Each energy is one square in a still, and a mean of three with all 8 frames. */
static float patchiness(const struct dn_bin *bin, const float squares[64], int frames)
{
    float sum = 0, terms = 0;
    for (int i = 0; i < 64; i++) {
        const int frequency = i % 8 + i / 8;
        if (frequency < 3 || frequency > 7 || (frames == 1 && frequency % 2 == 0))
            continue;
        sum += squares[i] / (bin->spectrum[i] * bin->spectrum[i] + DN_TINY);
        terms++;
    }
    const float each = frames == 1 ? 1 : 3, kept = (float)bin->kept;
    return sum / terms - (each + 2) * kept / (each * kept + 2);
}

void dn_bin_average(const struct dn_samples *samples, struct dn_bin *bin, int end)
{
    struct dn_ranked *ranks = samples->ranks + bin->first;
    dn_select_quietest(ranks, bin->members, end);
    if (end > bin->kept)
        dn_select_quietest(ranks, end, end - bin->kept);
    ranks += end - bin->kept;
    float squares[64] = {0};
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
            squares[i] += share * energy * energy;
        }
    }
    bin->patchiness = patchiness(bin, squares, samples->frames);
    fill_gaps(bin->spectrum, samples->frames);
    if (samples->frames == 1)
        limit_coarse_noise(bin->spectrum);
    /* Flicker is not noise. */
    bin->spectrum[0] = fminf(bin->spectrum[0], 0.75f * (bin->spectrum[1] + bin->spectrum[8]));
    bin->measured = dn_spectrum_mean(bin->spectrum);
}

void dn_bin_bound(struct dn_bin *bin, int frames)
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
    const float sliding = fmaxf(bin->sliding - 0.05f * squares / (bin->measured + DN_TINY), 0);
    const float picture = fmaxf(bin->texture - bin->measured, 0) / (float)frames;
    const float discount = bin->discount = fminf(2.2f * sliding, 0.3f * picture);
    bin->least = fmaxf(bin->measured - 1.25f * discount - 0.02f * picture, 0);
    bin->most = fmaxf(bin->measured - 0.75f * discount, 0.04f * bin->measured);
    /* The mean over time holds as much noise as any other frequency; more is a failed track. */
    const float possible = 1.2f * bin->texture + bin->spectrum[0] / 64;
    bin->least = fminf(bin->least, possible);
    bin->most = fminf(bin->most, possible);
}
