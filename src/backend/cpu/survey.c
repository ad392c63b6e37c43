/* The survey on the CPU. A task is a row of cells. */
#include "kernel/survey.h"

#include "backend/cpu.h"

/* Sums for each pair of columns. */
struct sums {
    float *restrict sum, *restrict detail, *restrict change;
};

/* The two rows of the frame, then those of the previous frame. */
DN_INLINE void add_quad(struct sums to, int pair, const uint16_t *const rows[4], int left,
                        int right)
{
    const float a = rows[0][left], b = rows[0][right], c = rows[1][left], d = rows[1][right];
    const float da = a - (float)rows[2][left], db = b - (float)rows[2][right];
    const float dc = c - (float)rows[3][left], dd = d - (float)rows[3][right];
    to.sum[pair] += a + b + c + d;
    to.detail[pair] += dn_quad_detail(a, b, c, d);
    to.change[pair] += da * da + db * db + dc * dc + dd * dd;
}

static void add_rows(struct sums to, const struct dn_plane *plane, const struct dn_plane *previous,
                     int y)
{
    const int below = dn_min(y + 1, plane->height - 1), pairs = plane->width / 2;
    const uint16_t *const rows[4] = {dn_row(plane, y), dn_row(plane, below), dn_row(previous, y),
                                     dn_row(previous, below)};
#pragma omp simd
    for (int i = 0; i < pairs; i++)
        add_quad(to, i, rows, 2 * i, 2 * i + 1);
    if (plane->width % 2)
        add_quad(to, pairs, rows, 2 * pairs, 2 * pairs);
}

static void survey_plane(const struct dn_survey_args *args, int p, int row, float *scratch)
{
    const struct dn_plane *plane = &args->frame.plane[p];
    const int side = args->side, pairs = dn_div_up(plane->width, 2);
    const int height = dn_min(side, plane->height - row * side);
    const struct sums sums = {scratch, scratch + pairs, scratch + 2 * pairs};
    memset(scratch, 0, 3 * sizeof(float) * pairs);
    for (int y = 0; y < height; y += 2)
        add_rows(sums, plane, &args->previous.plane[p], row * side + y);

    const int columns = dn_div_up(plane->width, side);
    for (int column = 0; column < columns; column++) {
        const int width = dn_min(side, plane->width - column * side), first = column * side / 2;
        float sum = 0, detail = 0, change = 0;
        for (int i = first; i < first + dn_div_up(width, 2); i++) {
            sum += sums.sum[i];
            detail += sums.detail[i];
            change += sums.change[i];
        }
        args->cells[p][row * columns + column] =
            dn_cell_from_sums(args, width, height, sum, detail, change);
    }
}

static void survey_row(const void *context, int row, void *scratch)
{
    const struct dn_survey_args *args = context;
    for (int p = 0; p < args->planes; p++)
        if (row * args->side < args->frame.plane[p].height)
            survey_plane(args, p, row, scratch);
}

void DN_CPU(survey)(struct dn_stream *stream, const struct dn_survey_args *args)
{
    dn_cpu_run(stream, dn_div_up(args->frame.plane[0].height, args->side), survey_row, args);
}
