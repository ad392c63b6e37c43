/* Slow, scalar and in double precision. */
#include "oracle/nlm.h"

#include <math.h>
#include <stdlib.h>

struct spot {
    int frame, x, y;
};

static int clamp(int index, int length)
{
    return index < 0 ? 0 : index < length ? index : length - 1;
}

static int mirror(int index, int length)
{
    const int period = 2 * length - 2, folded = period ? abs(index) % period : 0;
    return folded < length ? folded : period - folded;
}

static inline int read_at(const struct clip *clip, int p, struct spot at, int (*border)(int, int))
{
    const struct dn_plane *plane = &clip->frame[clamp(at.frame, clip->count)].plane[p];
    return plane->data[border(at.y, plane->height) * plane->width + border(at.x, plane->width)];
}

static struct spot spot_of(const struct clip *clip, int p, int index)
{
    const struct dn_plane *plane = &clip->frame[0].plane[p];
    return (struct spot){index / plane->width / plane->height, index % plane->width,
                         index / plane->width % plane->height};
}

static uint16_t *sample_of(const struct clip *clip, int p, struct spot at)
{
    return &clip->frame[at.frame].plane[p].data[at.y * clip->frame[0].plane[p].width + at.x];
}

/* The index-th place in a box around centre. */
static struct spot around(struct spot centre, int radius, int frame_radius, int index)
{
    const int side = 2 * radius + 1;
    return (struct spot){centre.frame + index / side / side - frame_radius,
                         centre.x + index % side - radius, centre.y + index / side % side - radius};
}

static int box_size(int radius, int frame_radius)
{
    return (2 * radius + 1) * (2 * radius + 1) * (2 * frame_radius + 1);
}

/* The mean squared difference of two patches in 8-bit codes. */
static double patch_error(const struct clip *guide, struct oracle_planes planes, double white,
                          int radius, struct spot a, struct spot b)
{
    double sum = 0;
    for (int y = -radius; y <= radius; y++) {
        for (int x = -radius; x <= radius; x++) {
            const struct spot u = {a.frame, a.x + x, a.y + y}, v = {b.frame, b.x + x, b.y + y};
            double share[] = {1, 1, 1};
            if (guide->format.rgb) {
                const double red = read_at(guide, 0, u, clamp) + read_at(guide, 0, v, clamp);
                share[0] = 2.0 / 3 + red / white / 6;
                share[1] = 4.0 / 3;
                share[2] = 1 - red / white / 6;
            }
            for (int p = planes.first; p < planes.first + planes.count; p++) {
                const double d = read_at(guide, p, u, clamp) - read_at(guide, p, v, clamp);
                sum += share[p] * d * d;
            }
        }
    }
    return sum * (255 / white) * (255 / white) / box_size(radius, 0) / planes.count;
}

static double nlmeans_weight(int mode, double z)
{
    static const double powers[] = {0, 1, 2, 8};
    return mode ? pow(fmax(1 - z, 0), powers[mode]) : exp(-z);
}

static void nlmeans_pixel(const struct clip *input, const struct clip *guide,
                          struct oracle_planes planes, const struct nlmeans_recipe *r, double doubt,
                          struct spot at, struct clip out[2])
{
    const int white = dn_format_peak(&input->format) << (guide->format.depth - input->format.depth);
    const int count = box_size(r->search_radius, r->temporal_radius);
    double sum[2][DN_MAX_PLANES] = {0}, total[2] = {0}, best[2] = {0};
    for (int i = 0; i < count; i++) {
        const struct spot other = around(at, r->search_radius, r->temporal_radius, i);
        const double error = patch_error(guide, planes, white, r->patch_radius, at, other);
        for (int side = 0; side < 2 && i != count / 2; side++) {
            const double h = r->h * (side ? 1 + doubt : 1 - doubt);
            const double weight = nlmeans_weight(r->weight_mode, error / (h * h));
            total[side] += weight;
            best[side] = fmax(best[side], weight);
            for (int p = planes.first; p < planes.first + planes.count; p++)
                sum[side][p] += weight * read_at(input, p, other, clamp);
        }
    }
    for (int side = 0; side < 2; side++) {
        const double self = r->self_weight * best[side], all = total[side] + self;
        for (int p = planes.first; p < planes.first + planes.count; p++) {
            const int own = read_at(input, p, at, clamp);
            *sample_of(&out[side], p, at) =
                all > 1e-30 ? (uint16_t)lround((sum[side][p] + self * own) / all) : own;
        }
    }
}

static int samples_in(const struct clip *clip, int p)
{
    return clip->count * clip->frame[0].plane[p].width * clip->frame[0].plane[p].height;
}

void oracle_nlmeans(const struct clip *input, const struct clip *guide, struct oracle_planes planes,
                    const struct nlmeans_recipe *recipe, double doubt, struct clip out[2])
{
    for (int i = 0; i < samples_in(input, planes.first); i++)
        nlmeans_pixel(input, guide, planes, recipe, doubt, spot_of(input, planes.first, i), out);
}

void oracle_bilateral(const struct clip *input, struct oracle_planes planes, double sigma_s,
                      double sigma_r, struct clip *out)
{
    const int radius = (int)fmax(1, ceil(2 * sigma_s)), end = planes.first + planes.count;
    const double range = sigma_r * dn_format_peak(&input->format);
    for (int i = 0; i < samples_in(input, planes.first); i++) {
        const struct spot at = spot_of(input, planes.first, i);
        double sum[DN_MAX_PLANES] = {0}, total = 0;
        for (int n = 0; n < box_size(radius, 0); n++) {
            const struct spot other = around(at, radius, 0, n);
            double z = pow(hypot(other.x - at.x, other.y - at.y) / sigma_s, 2);
            for (int p = planes.first; p < end; p++)
                z += pow((read_at(input, p, other, clamp) - read_at(input, p, at, clamp)) / range,
                         2);
            total += exp(-z / 2);
            for (int p = planes.first; p < end; p++)
                sum[p] += exp(-z / 2) * read_at(input, p, other, clamp);
        }
        for (int p = planes.first; p < end; p++)
            *sample_of(out, p, at) =
                (uint16_t)lround(ldexp(sum[p] / total, out->format.depth - input->format.depth));
    }
}

/* Of the block whose cell is given, at a place in luma pixels. */
static double window(double place, int cell, int step, int overlap)
{
    const double side = step + overlap, into = place - cell * step + overlap / 2.0;
    if (into < 0 || into >= side)
        return 0;
    const double edge = fmin(into, side - into), ramp = fmin(overlap, side / 2);
    return edge < ramp ? (1 - cos(M_PI * edge / ramp)) / 2 : 1;
}

void oracle_warp(const struct dn_plane *input, const struct dn_field *field, int overlap, int shift,
                 const struct dn_plane *out)
{
    const int reach = overlap / field->step + 2, size = 1 << shift;
    for (int i = 0; i < input->width * input->height; i++) {
        const int x = i % input->width, y = i / input->width;
        const struct spot cell = {0, x * size / field->step, y * size / field->step};
        double sum = 0, total = 0;
        for (int n = 0; n < box_size(reach, 0); n++) {
            const struct spot block = around(cell, reach, 0, n);
            const double weight = window((x + 0.5) * size, block.x, field->step, overlap) *
                                  window((y + 0.5) * size, block.y, field->step, overlap);
            const struct dn_vector v = field->data[clamp(block.y, field->rows) * field->columns +
                                                   clamp(block.x, field->columns)];
            total += weight;
            sum += weight * input->data[clamp(y + v.y / size, input->height) * input->width +
                                        clamp(x + v.x / size, input->width)];
        }
        out->data[i] = (uint16_t)lround(sum / total);
    }
}

static int64_t patch_distance(const struct clip *input, struct oracle_planes planes,
                              const struct fastnlm_recipe *r, struct spot a, struct spot b)
{
    const int radius = r->template_size / 2;
    int64_t sum = 0;
    for (int y = -radius; y <= radius; y++)
        for (int x = -radius; x <= radius; x++)
            for (int p = planes.first; p < planes.first + planes.count; p++) {
                const int64_t d =
                    read_at(input, p, (struct spot){a.frame, a.x + x, a.y + y}, mirror) -
                    read_at(input, p, (struct spot){b.frame, b.x + x, b.y + y}, mirror);
                sum += r->l1 ? labs(d) : d * d;
            }
    return sum;
}

static int64_t fastnlm_weight(const struct fastnlm_recipe *r, int64_t distance, float spread,
                              double full)
{
    const int area = box_size(r->template_size / 2, 0), bits = (int)ceil(log2(area));
    const double z = (double)(distance >> bits) * (ldexp(1, bits) / area);
    const double weight = rint(full * (z ? exp(-(r->l1 ? z * z : z) / spread) : 1));
    return weight < 0.001 * full ? 0 : (int64_t)weight;
}

void oracle_fastnlm(const struct clip *input, struct oracle_planes planes,
                    const struct fastnlm_recipe *r, struct clip *out)
{
    const int end = planes.first + planes.count;
    for (int i = 0; i < samples_in(input, planes.first); i++) {
        const struct spot at = spot_of(input, planes.first, i);
        const int frames =
            (int)fmin(fmin(at.frame, input->count - 1 - at.frame), r->temporal_size >> 1);
        const int count = box_size(r->search_size / 2, frames);
        const int full = input->format.depth == 8 ? INT32_MAX / (count * 255) : INT32_MAX;
        int64_t sum[DN_MAX_PLANES] = {0}, total[DN_MAX_PLANES] = {0};
        for (int n = 0; n < count; n++) {
            const struct spot other = around(at, r->search_size / 2, frames, n);
            const int64_t distance = patch_distance(input, planes, r, at, other);
            for (int p = planes.first; p < end; p++) {
                const float square = r->h[p] * r->h[p];
                const int64_t weight =
                    fastnlm_weight(r, distance, square * (float)planes.count, full);
                total[p] += weight;
                sum[p] += weight * read_at(input, p, other, mirror);
            }
        }
        for (int p = planes.first; p < end; p++)
            *sample_of(out, p, at) = (uint16_t)(total[p] ? (sum[p] + total[p] / 2) / total[p] : 0);
    }
}
