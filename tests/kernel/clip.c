/* Seeded test pictures, and their comparison. */
#include <check.h>
#include <math.h>
#include <stdlib.h>

#include "kernel/rig.h"

uint32_t rig_random(uint32_t *seed)
{
    uint32_t x = *seed += 0x9e3779b9;
    x = (x ^ x >> 16) * 0x21f0aaad;
    x = (x ^ x >> 15) * 0x735a2d97;
    return x ^ x >> 15;
}

double rig_gaussian(uint32_t *seed)
{
    const double u = (rig_random(seed) + 1.0) / 0x1p32, v = rig_random(seed) / 0x1p32;
    return sqrt(-2 * log(u)) * cos(2 * M_PI * v);
}

struct clip clip_new(struct dn_format format, int count)
{
    struct clip clip = {format, count, calloc(count, sizeof *clip.frame)};
    for (int n = 0; n < count; n++) {
        for (int p = 0; p < format.planes; p++) {
            const int width = dn_plane_width(&format, p), height = dn_plane_height(&format, p);
            uint16_t *data = calloc((size_t)width * height, sizeof *data);
            clip.frame[n].plane[p] = (struct dn_plane){data, width, height, width};
        }
    }
    return clip;
}

void clip_free(struct clip *clip)
{
    for (int n = 0; n < clip->count; n++)
        for (int p = 0; p < DN_MAX_PLANES; p++)
            free(clip->frame[n].plane[p].data);
    free(clip->frame);
    *clip = (struct clip){0};
}

static uint16_t to_code(double value, const struct dn_format *format)
{
    return (uint16_t)fmin(fmax(round(value), 0), dn_format_peak(format));
}

void clip_add_noise(struct clip *clip, double sigma, uint32_t seed)
{
    const double scaled = ldexp(sigma, clip->format.depth - 8);
    for (int n = 0; n < clip->count; n++) {
        for (int p = 0; p < clip->format.planes; p++) {
            const struct dn_plane *plane = &clip->frame[n].plane[p];
            for (int i = 0; i < plane->width * plane->height; i++)
                plane->data[i] =
                    to_code(plane->data[i] + scaled * rig_gaussian(&seed), &clip->format);
        }
    }
}

/* From -1 to 1, and constant over squares of the given side. */
static double patchwork(int x, int y, int side, uint32_t seed)
{
    const int far = 1 << 16;
    seed += (uint32_t)((x + far) / side) * 7919U + (uint32_t)((y + far) / side) * 104729U;
    return rig_random(&seed) / 0x1p31 - 1;
}

static double scenery(int x, int y, uint32_t seed)
{
    return 128 + 45 * patchwork(x, y, 37, seed) + 22 * patchwork(x + y / 3, y, 11, seed + 1) +
           6 * patchwork(x, y, 3, seed + 2) + 12 * sin(x * 0.07 + y * 0.05 + seed);
}

struct clip clip_moving(struct dn_format format, int count, int dx, int dy, uint32_t seed)
{
    struct clip clip = clip_new(format, count);
    for (int n = 0; n < count; n++) {
        for (int p = 0; p < format.planes; p++) {
            const struct dn_plane *plane = &clip.frame[n].plane[p];
            const int sx = p ? format.chroma_shift_x : 0, sy = p ? format.chroma_shift_y : 0;
            for (int i = 0; i < plane->width * plane->height; i++) {
                const int x = ((i % plane->width) << sx) - n * dx;
                const int y = ((i / plane->width) << sy) - n * dy;
                plane->data[i] = to_code(
                    ldexp(scenery(x, y, seed * 1000003 + p * 3), format.depth - 8), &format);
            }
        }
    }
    return clip;
}

double clip_psnr(const struct clip *a, const struct clip *b, int plane, int first, int count)
{
    const int samples = a->frame[0].plane[plane].width * a->frame[0].plane[plane].height;
    double error = 0;
    for (int n = first; n < first + count; n++)
        for (int i = 0; i < samples; i++)
            error += pow(a->frame[n].plane[plane].data[i] - b->frame[n].plane[plane].data[i], 2);
    const double peak = dn_format_peak(&a->format);
    return error ? 10 * log10(peak * peak * samples * count / error) : 99;
}

void clip_assert_near(const struct clip *got, const struct clip *wanted, int tolerance,
                      const char *label)
{
    ck_assert_int_eq(got->count, wanted->count);
    for (int n = 0; n < got->count; n++) {
        for (int p = 0; p < got->format.planes; p++) {
            const struct dn_plane *a = &got->frame[n].plane[p], *b = &wanted->frame[n].plane[p];
            for (int i = 0; i < a->width * a->height; i++)
                if (abs(a->data[i] - b->data[i]) > tolerance)
                    ck_abort_msg(
                        "%s: frame %d, plane %d, (%d, %d) of %dx%d at %d bits is %d, not %d", label,
                        n, p, i % a->width, i / a->width, a->width, a->height, got->format.depth,
                        a->data[i], b->data[i]);
        }
    }
}
