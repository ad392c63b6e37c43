/* Noise samples on the CPU. A task is a row of them. */
#include "kernel/sample.h"

#include "backend/cpu.h"

static void sample_row(const void *context, int row, void *scratch)
{
    const struct dn_sample_args *args = context;
    struct dn_sample_work *work = scratch;
    for (int index = row * args->columns; index < (row + 1) * args->columns; index++) {
        dn_sample_load(args, index, work, 0, 1);
        const enum dn_stillness stillness = dn_sample_stillness(args, work, 0, 1);
        dn_sample_along_time(args, work, 0, 1);
        dn_sample_sliding(args, work, 0, 1);
        dn_sample_along_space(args, work->b, work->a, 0, 1);
        dn_sample_along_space(args, work->a, work->b, 0, 1);
        dn_sample_energies(args, work, &args->samples[index], 0, 1);
        dn_sample_sum_up(args, work, stillness, &args->samples[index]);
    }
}

void DN_CPU(sample)(struct dn_stream *stream, const struct dn_sample_args *args)
{
    dn_cpu_run(stream, args->rows, sample_row, args);
}
