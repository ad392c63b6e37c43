/* Command lines, read from the parameter tables: search_radius is --search-radius. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

struct parser {
    struct dn_args *args;
    const struct dn_command *command;
    char *const *word; /* the next to read */
    struct dn_section sections[1 + DN_SPEC_SECTIONS];
    int section_count;
};

static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] == '-';
}

/* The algorithm decides which other flags exist, so it is found first. */
static const char *find_algorithm(char *const *word)
{
    static const char joined[] = "--algorithm=";
    const char *algorithm = NULL;
    for (; *word && strcmp(*word, "--") != 0; word++) {
        if (!strncmp(*word, joined, strlen(joined)))
            algorithm = *word + strlen(joined);
        else if (!strcmp(*word, "--algorithm") && word[1] && !is_flag(word[1]))
            algorithm = word[1];
    }
    return algorithm;
}

static enum dn_status open_sections(struct parser *p, struct dn_error *err)
{
    const struct dn_command *command = p->command;
    if (command->params) {
        dn_params_set_defaults(command->params, p->args->options);
        p->sections[p->section_count++] =
            (struct dn_section){.params = command->params, .values = p->args->options};
    }
    if (command->job_flags == DN_JOB_FLAGS_NONE)
        return DN_OK;
    if (dn_spec_init(&p->args->spec, find_algorithm(p->word), err))
        return err->status;
    struct dn_section job[DN_SPEC_SECTIONS];
    dn_spec_sections(&p->args->spec, job);
    for (int i = 0; i < DN_SPEC_SECTIONS; i++)
        if (command->job_flags == DN_JOB_FLAGS_ALL || !strcmp(job[i].pointer, "/denoise"))
            p->sections[p->section_count++] = job[i];
    return DN_OK;
}

static const struct dn_param *find_param(const struct parser *p, const char *name, void **values)
{
    for (int i = 0; i < p->section_count; i++) {
        const struct dn_param *param = dn_param_find(p->sections[i].params, name);
        /* A job's required settings are operands. */
        if (param && !(param->required && p->sections[i].pointer)) {
            *values = p->sections[i].values;
            return param;
        }
    }
    return NULL;
}

static enum dn_status refuse_flag(const struct parser *p, const char *flag, const char *name,
                                  struct dn_error *err)
{
    if (p->command->job_flags != DN_JOB_FLAGS_NONE && !dn_param_find(dn_spec_params, name) &&
        !dn_param_find(dn_encode_params, name))
        return dn_spec_refuse_name(&p->args->spec, name, err);
    return dn_fail(err, DN_INVALID_FIELD, "%s has no flag %.*s", p->command->name,
                   (int)strcspn(flag, "="), flag);
}

/* A switch needs no value, but takes a following true or false as one. */
static const char *take_value(struct parser *p, bool is_switch)
{
    const char *next = *p->word;
    if (is_switch && (!next || (strcmp(next, "true") != 0 && strcmp(next, "false") != 0)))
        return "true";
    return next && !is_flag(next) ? *p->word++ : NULL;
}

static enum dn_status read_flag(struct parser *p, const char *flag, struct dn_error *err)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(flag + 2, "="), flag + 2);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    const char *equals = strchr(flag, '=');
    const char *value = equals ? equals + 1 : NULL;

    void *values = NULL;
    const struct dn_param *param = find_param(p, name, &values);
    if (!param && !value && !strncmp(name, "no_", 3)) {
        param = find_param(p, name + 3, &values);
        param = param && param->type == DN_PARAM_BOOL ? param : NULL;
        value = "false";
    }
    if (!param && (p->command->job_flags == DN_JOB_FLAGS_NONE || strcmp(name, "algorithm") != 0))
        return refuse_flag(p, flag, name, err);
    if (!value)
        value = take_value(p, param && param->type == DN_PARAM_BOOL);
    if (!value)
        return dn_fail(err, DN_INVALID_FIELD, "%s needs a value", flag);
    p->args->flags[p->args->flag_count++] =
        (struct dn_flag){param ? param->name : "algorithm", value};
    return param ? dn_param_set_text(param, values, value, err) : DN_OK;
}

static enum dn_status read_words(struct parser *p, struct dn_error *err)
{
    struct dn_args *args = p->args;
    bool flags_ended = false;
    while (*p->word) {
        const char *word = *p->word++;
        if (flags_ended || word[0] != '-' || !word[1])
            args->operands[args->operand_count++] = word;
        else if (!strcmp(word, "--"))
            flags_ended = true;
        else if (!is_flag(word))
            return dn_fail(err, DN_INVALID_FIELD,
                           "%s is not a flag; flags start with --, and a lone -- ends them", word);
        else if (read_flag(p, word, err))
            return err->status;
    }
    return DN_OK;
}

static enum dn_status take_operands(struct dn_args *args, const struct dn_command *command,
                                    struct dn_error *err)
{
    static const char *const paths[] = {"input", "output"};
    if (args->operand_count < command->min_operands)
        return dn_fail(err, DN_INVALID_FIELD, "%s needs %s", command->name, command->operands);
    if (args->operand_count > command->max_operands)
        return dn_fail(err, DN_INVALID_FIELD, "\"%s\" is one argument too many",
                       args->operands[command->max_operands]);
    if (command->job_flags == DN_JOB_FLAGS_NONE)
        return DN_OK;
    for (int i = 0; command->job_flags == DN_JOB_FLAGS_ALL && i < 2 && i < args->operand_count; i++)
        if (dn_param_set_text(dn_param_find(dn_spec_params, paths[i]), &args->spec,
                              args->operands[i], err))
            return err->status;
    return dn_spec_check(&args->spec, err);
}

enum dn_status dn_args_parse(struct dn_args *args, const struct dn_command *command,
                             char *const *words, struct dn_error *err)
{
    *args = (struct dn_args){0};
    size_t count = 0;
    for (bool flags_ended = false; words[count]; count++) {
        flags_ended |= !strcmp(words[count], "--");
        args->help |=
            !flags_ended && (!strcmp(words[count], "--help") || !strcmp(words[count], "-h"));
    }
    if (args->help)
        return DN_OK;
    args->options = calloc(1, command->options_bytes + 1);
    args->operands = calloc(count + 1, sizeof *args->operands);
    args->flags = calloc(count + 1, sizeof *args->flags);
    if (!args->options || !args->operands || !args->flags)
        return dn_fail(err, DN_OUT_OF_MEMORY, "no memory for the command line");
    struct parser parser = {.args = args, .command = command, .word = words};
    if (open_sections(&parser, err) || read_words(&parser, err))
        return err->status;
    return take_operands(args, command, err);
}

void dn_args_free(struct dn_args *args)
{
    free(args->options);
    free(args->operands);
    free(args->flags);
}

bool dn_args_given(const struct dn_args *args, const char *name)
{
    for (int i = 0; i < args->flag_count; i++)
        if (!strcmp(args->flags[i].name, name))
            return true;
    return false;
}
