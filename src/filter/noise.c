/* Measures the noise. */
#include "filter/noise.h"

struct dn_noise_meter {
    struct dn_stream *stream;
};

struct dn_noise_meter *dn_noise_meter_open(struct dn_arena *arena, const struct dn_format *format)
{
    (void)format;
    return dn_arena_host(arena, sizeof(struct dn_noise_meter));
}

void dn_noise_measure(struct dn_noise_meter *meter, const struct dn_frame *frames, int count,
                      float rough_sigma, struct dn_noise *noise)
{
    (void)meter, (void)frames, (void)count;
    dn_noise_set_white(noise, rough_sigma);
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
        fill(noise->plane[p].temporal, 8, 1);
        fill(noise->plane[p].level, DN_LEVELS, sigma * sigma);
        noise->variance[p] = sigma * sigma;
    }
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
        blend(noise->plane[p].temporal, target->plane[p].temporal, 8, share);
        blend(noise->plane[p].level, target->plane[p].level, DN_LEVELS, share);
    }
    blend(noise->variance, target->variance, DN_MAX_PLANES, share);
}
