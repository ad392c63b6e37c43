/* A command's --help, written from the parameter tables. */
#include <stdio.h>

#include "cli/command.h"
#include "filter/filter.h"

static void print_values(const struct dn_param *param)
{
    if (param->type == DN_PARAM_CHOICE) {
        for (int i = 0; param->choices[i]; i++)
            printf("%c%s", i ? '|' : ' ', param->choices[i]);
        printf("  (default %s)", param->choices[(int)param->def]);
    } else if (param->type == DN_PARAM_TEXT) {
        printf(" TEXT");
        if (param->def_text)
            printf("  (default %s)", param->def_text);
    } else if (param->type == DN_PARAM_BOOL) {
        printf("%s", param->def != 0 ? "  (default on; a no- before the name turns it off)" : "");
    } else {
        printf(" N  (%s%s%.15g%s to %.15g; default ", param->odd ? "odd, " : "",
               param->above_min ? "above " : "", param->min, param->above_min ? ", up" : "",
               param->max);
        if (param->automatic)
            printf("auto)");
        else
            printf("%.15g)", param->def);
    }
}

static void print_table(const struct dn_param *table)
{
    for (const struct dn_param *param = table; param->name; param++) {
        if (param->required && table == dn_spec_params)
            continue;
        printf("  --");
        for (const char *c = param->name; *c; c++)
            putchar(*c == '_' ? '-' : *c);
        print_values(param);
        printf("\n      %s\n", param->help ? param->help : "");
    }
}

static void print_denoise(void)
{
    printf("\nDenoising:\n  --algorithm");
    for (int i = 0; dn_filters[i]; i++)
        printf("%c%s", i ? '|' : ' ', dn_filters[i]->name);
    printf("  (default %s)\n", dn_filters[0] ? dn_filters[0]->name : "");
    for (int i = 0; dn_filters[i]; i++)
        printf("      %s: %s\n", dn_filters[i]->name, dn_filters[i]->help);
    print_table(dn_denoise_params);
    for (int i = 0; dn_filters[i]; i++) {
        if (dn_filters[i]->params->name)
            printf("\nWith --algorithm %s:\n", dn_filters[i]->name);
        print_table(dn_filters[i]->params);
    }
}

void dn_command_print_help(const struct dn_command *command)
{
    printf("Usage: denoised %s%s%s [flags]\n%s\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->help ? command->help : "");
    if (command->params) {
        printf("\nFlags:\n");
        print_table(command->params);
    }
    if (command->job_flags == DN_JOB_FLAGS_ALL) {
        printf("\nThe job:\n");
        print_table(dn_spec_params);
        printf("\nEncoding:\n");
        print_table(dn_encode_params);
    }
    if (command->job_flags != DN_JOB_FLAGS_NONE)
        print_denoise();
}
