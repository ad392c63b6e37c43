/* knn and 3dnr, slowly and in double precision. */
#include "oracle/quick.h"

#include <math.h>
#include <stdlib.h>

/* The planes that share a weight, with white at 1. */
struct picture {
    int first, planes, width, height;
    double *value;
};

static double *place(const struct picture *picture, int c, int x, int y)
{
    x = x < 0 ? 0 : x < picture->width ? x : picture->width - 1;
    y = y < 0 ? 0 : y < picture->height ? y : picture->height - 1;
    return &picture->value[(c * picture->height + y) * picture->width + x];
}

static int planes_with(const struct dn_format *format, int first)
{
    return format->rgb ? 3 : first ? 2 : 1;
}

static struct picture read_picture(const struct clip *clip, int n, int first)
{
    const struct dn_plane *plane = &clip->frame[n].plane[first];
    const int planes = planes_with(&clip->format, first), area = plane->width * plane->height;
    const struct picture picture = {first, planes, plane->width, plane->height,
                                    calloc((size_t)planes * area, sizeof(double))};
    for (int c = 0; c < planes; c++)
        for (int i = 0; i < area; i++)
            picture.value[c * area + i] = plane[c].data[i] / (double)dn_format_peak(&clip->format);
    return picture;
}

static void write_picture(const struct picture *picture, struct clip *clip, int n, double white)
{
    const int area = picture->width * picture->height;
    for (int i = 0; i < picture->planes * area; i++)
        clip->frame[n].plane[picture->first + i / area].data[i % area] =
            (uint16_t)lround(picture->value[i] * white);
}

static void knn_pixel(const struct picture *in, struct picture *out, int x, int y,
                      const struct knn_recipe *recipe, double bias)
{
    const double noise = in->first ? recipe->chroma_noise : recipe->noise;
    const double area = pow(2 * recipe->radius + 1, 2);
    double sum[3] = {0}, total = 0, alike = 0;
    for (int dy = -recipe->radius; dy <= recipe->radius; dy++) {
        for (int dx = -recipe->radius; dx <= recipe->radius; dx++) {
            double distance = 0;
            for (int c = 0; c < in->planes; c++)
                distance += pow(*place(in, c, x + dx, y + dy) - *place(in, c, x, y), 2);
            distance *= 3.0 / in->planes;
            const double weight = exp(-distance / (noise * noise) - (dx * dx + dy * dy) / area);
            for (int c = 0; c < in->planes; c++)
                sum[c] += weight * *place(in, c, x + dx, y + dy);
            total += weight;
            alike += weight > 0.02 * bias;
        }
    }
    const bool smooth = alike / area > 0.79;
    const double lerp = smooth ? recipe->lerp : 1 - recipe->lerp;
    for (int c = 0; c < in->planes; c++) {
        const double mean = sum[c] / total, own = *place(in, c, x, y);
        *place(out, c, x, y) = recipe->diagnostic ? smooth : mean + lerp * (own - mean);
    }
}

struct clip oracle_knn(const struct clip *input, const struct knn_recipe *recipe, double bias)
{
    const struct dn_format *format = &input->format;
    struct clip output = clip_new(*format, input->count);
    for (int n = 0; n < input->count; n++) {
        for (int first = 0; first < format->planes; first += planes_with(format, first)) {
            struct picture in = read_picture(input, n, first), out = read_picture(input, n, first);
            for (int y = 0; y < in.height; y++)
                for (int x = 0; x < in.width; x++)
                    knn_pixel(&in, &out, x, y, recipe, bias);
            write_picture(&out, &output, n, recipe->diagnostic ? 1 : dn_format_peak(format));
            free(in.value);
            free(out.value);
        }
    }
    return output;
}

struct candidate {
    const struct picture *picture;
    int x, y;
};

static double sample_of(struct candidate block, int i)
{
    return *place(block.picture, i / 16, block.x + i % 4, block.y + i / 4 % 4);
}

static double block_weight(struct candidate own, struct candidate other,
                           const struct nr3d_recipe *recipe, double bias)
{
    const int planes = own.picture->planes;
    double distance = 0, gradient = 0;
    for (int i = 0; i < 16 * planes; i++) {
        const double pivot = *place(other.picture, i / 16, other.x + 1, other.y + 2);
        distance += pow(sample_of(own, i) - sample_of(other, i), 2) / planes;
        gradient += 0.00098039 * 255 * fabs(sample_of(other, i) - pivot) / (4 * planes);
    }
    const double threshold = own.picture->first ? recipe->chroma_threshold : recipe->threshold;
    const bool textured = gradient >= 2 * threshold * bias;
    return exp(-5 / (recipe->gain + 0.0001) * (textured ? 2 : 1) * distance);
}

static void nr3d_block(const struct picture *frames, int count, struct picture *out, int x, int y,
                       const struct nr3d_recipe *recipe, double bias)
{
    double sum[48] = {0}, total = 0;
    for (int n = 0; n < 9 * count; n++) {
        const struct candidate other = {&frames[n / 9], x + n % 3 * 4 - 4, y + n / 3 % 3 * 4 - 4};
        const double weight = block_weight((struct candidate){frames, x, y}, other, recipe, bias);
        for (int i = 0; i < 16 * out->planes; i++)
            sum[i] += weight * sample_of(other, i);
        total += weight;
    }
    for (int i = 0; i < 16 * out->planes; i++)
        if (x + i % 4 < out->width && y + i / 4 % 4 < out->height)
            *place(out, i / 16, x + i % 4, y + i / 4 % 4) = sum[i] / total;
}

static void nr3d_planes(const struct clip *input, struct clip *output, int first,
                        const struct nr3d_recipe *recipe, double bias)
{
    struct picture last = read_picture(input, 0, first);
    for (int n = 0; n < input->count; n++) {
        struct picture inputs[3], out = read_picture(input, n, first);
        for (int k = 0; k < 3; k++)
            inputs[k] = read_picture(input, n > k ? n - k : 0, first);
        const struct picture searched[] = {inputs[0], recipe->references ? inputs[1] : last,
                                           inputs[2]};
        for (int y = 0; y < out.height; y += 4)
            for (int x = 0; x < out.width; x += 4)
                nr3d_block(searched, recipe->references ? recipe->references : 2, &out, x, y,
                           recipe, bias);
        write_picture(&out, output, n, dn_format_peak(&input->format));
        for (int k = 0; k < 3; k++)
            free(inputs[k].value);
        free(last.value);
        last = out;
    }
    free(last.value);
}

struct clip oracle_3dnr(const struct clip *input, const struct nr3d_recipe *recipe, double bias)
{
    struct clip output = clip_new(input->format, input->count);
    for (int first = 0; first < input->format.planes; first += planes_with(&input->format, first))
        nr3d_planes(input, &output, first, recipe, bias);
    return output;
}
