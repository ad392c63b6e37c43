/* fit PATCHES CLEAN NOISY [CLEAN NOISY]...: improves collab's rules for the mean PSNR of the
 * examples, starting from those in the build, and prints a new collab_rules.c. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "fit/gradient.h"

enum {
    STAGES = 2,
    BATCH = 8,
    NUMBERS = 2 * DN_RULE_FLOATS
};

#define FIRST_RATE 0.003
#define LEAST_ERROR 0.1 /* about that of rounding to 8 bits */

struct fit {
    struct dn_arena arena;
    struct example *examples;
    int count, patches;
    struct patch *patch;
    struct dn_rule_range rules[STAGES];
};

/* Adam (Kingma and Ba, 2015), on the fresh rule and then the coded one. */
struct descent {
    double gradient[NUMBERS], momentum[NUMBERS], squares[NUMBERS];
    double usual_length;
    int steps;
};

static void take_step(struct descent *d, double rate, struct dn_rule_range *rules)
{
    float scales[DN_RULE_FLOATS];
    rule_scales(scales);
    d->steps++;
    for (int i = 0; i < NUMBERS; i++) {
        d->momentum[i] += 0.1 * (d->gradient[i] - d->momentum[i]);
        d->squares[i] += 0.01 * (d->gradient[i] * d->gradient[i] - d->squares[i]);
        d->gradient[i] = 0;
        const double spread = sqrt(d->squares[i] / (1 - pow(0.99, d->steps))) + 1e-12;
        (i < DN_RULE_FLOATS ? rules->fresh : rules->coded)[i % DN_RULE_FLOATS] -=
            (float)(rate * scales[i % DN_RULE_FLOATS] * d->momentum[i] / spread);
    }
}

static void add_patch(struct fit *fit, const struct dn_rule_range *rules, struct descent *d)
{
    struct example *e = &fit->examples[lrand48() % fit->count];
    struct dn_rule rule;
    dn_rule_between(rules, e->profile.coded, &rule);
    float gradient[DN_RULE_FLOATS];
    const double error = patch_error(fit->patch, e, &rule, gradient);
    if (!error)
        return;
    /* Dividing by the clip's error makes it the gradient of PSNR. Freak patches are reined in. */
    e->error = e->error ? 0.85 * e->error + 0.15 * error : error;
    double length = 0;
    for (int i = 0; i < DN_RULE_FLOATS; i++)
        length += pow(gradient[i] / (e->error + LEAST_ERROR), 2);
    length = sqrt(length);
    d->usual_length = d->usual_length ? 0.99 * d->usual_length + 0.01 * length : length;
    const double scale = fmin(1, 8 * d->usual_length / length) / (e->error + LEAST_ERROR);
    for (int i = 0; i < DN_RULE_FLOATS; i++) {
        d->gradient[i] += (1 - e->profile.coded) * scale * gradient[i];
        d->gradient[DN_RULE_FLOATS + i] += e->profile.coded * scale * gradient[i];
    }
}

/* Over the same patches each time. */
static double mean_psnr(struct fit *fit, const struct dn_rule_range *rules)
{
    double sum = 0, count = 0;
    srand48(1);
    for (int n = 0; n < 3 * fit->count; n++) {
        const struct example *e = &fit->examples[n % fit->count];
        struct dn_rule rule;
        dn_rule_between(rules, e->profile.coded, &rule);
        const double error = patch_error(fit->patch, e, &rule, NULL);
        sum += error ? 10 * log10(255 * 255 / (error + LEAST_ERROR)) : 0;
        count += error > 0;
    }
    return sum / count;
}

static void fit_stage(struct fit *fit, int stage)
{
    const double before = mean_psnr(fit, &fit->rules[stage]);
    struct descent descent = {0};
    for (int n = 1; n <= fit->patches; n++) {
        add_patch(fit, &fit->rules[stage], &descent);
        if (n % BATCH == 0)
            take_step(&descent, FIRST_RATE * (1 - (double)n / fit->patches), &fit->rules[stage]);
    }
    fprintf(stderr, "Stage %d: from %.3f dB to %.3f\n", stage + 1, before,
            mean_psnr(fit, &fit->rules[stage]));
}

static void print_rule(const float *numbers)
{
    const int unit = sizeof(struct dn_unit) / sizeof(float), in_units = 2 * DN_HIDDEN * unit;
    printf("        {");
    for (int i = 0; i < DN_RULE_FLOATS; i++) {
        const bool starts_row =
            i < in_units ? i % unit == 0 : (i - in_units) % (DN_HIDDEN + 2) == 0;
        printf("%s%.4g,", starts_row ? "\n            " : " ", numbers[i]);
    }
    puts("\n        },");
}

static void print_rules(const struct dn_rule_range rules[STAGES])
{
    puts("/* Written by make rules. Each rule is a row for each unit, then a row of biases for "
         "each\n"
         " * temporal frequency. */\n"
         "#include \"filter/collab_rules.h\"\n\n// clang-format off\n"
         "const struct dn_rule_range dn_collab_rules[2] = {");
    for (int stage = 0; stage < STAGES; stage++) {
        puts("    {");
        print_rule(rules[stage].fresh);
        print_rule(rules[stage].coded);
        puts("    },");
    }
    puts("};\n// clang-format on");
}

static enum dn_status run(struct fit *fit, char **paths, struct dn_error *err)
{
    fit->examples = dn_arena_host(&fit->arena, fit->count * sizeof *fit->examples);
    size_t largest = 0;
    for (int i = 0; i < fit->count && fit->examples; i++) {
        struct example *e = &fit->examples[i];
        if (example_load(e, paths[2 * i], paths[2 * i + 1], &fit->arena, err))
            return err->status;
        largest = dn_max((int)largest, e->noisy->stride_px * e->noisy->height);
    }
    fit->patch = patch_new(&fit->arena, largest);
    if (dn_stream_wait(fit->arena.stream, err))
        return err->status;
    memcpy(fit->rules, dn_collab_rules, sizeof fit->rules);
    fit_stage(fit, 0);
    for (int i = 0; i < fit->count; i++) {
        struct dn_rule rule;
        dn_rule_between(&fit->rules[0], fit->examples[i].profile.coded, &rule);
        example_make_pilot(&fit->examples[i], &rule, &fit->arena);
    }
    if (dn_stream_wait(fit->arena.stream, err))
        return err->status;
    fit_stage(fit, 1);
    print_rules(fit->rules);
    return DN_OK;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc % 2) {
        fputs("Usage: fit PATCHES CLEAN NOISY [CLEAN NOISY]...\n", stderr);
        return EXIT_FAILURE;
    }
    struct dn_device device;
    struct dn_stream stream = {0};
    struct dn_error err;
    struct fit fit = {.arena = {.stream = &stream},
                      .count = argc / 2 - 1,
                      .patches = (int)strtol(argv[1], NULL, 10)};
    const bool failed = dn_device_find("cpu", &device, &err) ||
                        dn_stream_open(&stream, &device, 0, &err) || run(&fit, argv + 2, &err);
    if (failed)
        fprintf(stderr, "fit: %s\n", err.message);
    dn_arena_free(&fit.arena);
    dn_stream_close(&stream);
    return failed;
}
