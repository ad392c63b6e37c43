/* Jobs as text for people. */
#include "cli/show.h"

#include "job/json.h"

void dn_print_text(FILE *out, const char *text)
{
    for (; *text; text++)
        fputc((unsigned char)*text < ' ' || *text == 0x7f ? '?' : *text, out);
}

void dn_print_json(const json_t *json)
{
    json_dumpf(json, stdout, DN_JSON_PRETTY);
    putchar('\n');
}

static int percent_of(const json_t *job)
{
    return (int)json_number_value(json_object_get(json_object_get(job, "progress"), "percent"));
}

void dn_print_job_row(const json_t *job)
{
    printf("%-36s  %-9s  %3d%%  ", dn_member_text(job, "id"), dn_member_text(job, "state"),
           percent_of(job));
    dn_print_text(stdout, dn_member_text(job, "output"));
    putchar('\n');
}

static void print_field(const char *name, const char *value)
{
    if (!*value)
        return;
    printf("%-12s ", name);
    dn_print_text(stdout, value);
    putchar('\n');
}

void dn_print_job(const json_t *job)
{
    static const char *const names[] = {"id",         "state",       "input",
                                        "output",     "external_id", "node",
                                        "created_at", "started_at",  "finished_at"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        print_field(names[i], dn_member_text(job, names[i]));
    printf("%-12s %d%%\n", "progress", percent_of(job));
    const json_t *problem = json_object_get(job, "error");
    print_field("error", dn_member_text(problem, "code"));
    print_field("cause", dn_member_text(problem, "detail"));
    print_field("last_error", dn_member_text(json_object_get(job, "last_error"), "detail"));
    dn_print_warnings(json_object_get(job, "warnings"));
}

void dn_print_warnings(const json_t *warnings)
{
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *warning = json_array_get(warnings, i);
        fprintf(stderr, "denoised: warning: %s: ", dn_member_text(warning, "code"));
        dn_print_text(stderr, dn_member_text(warning, "message"));
        fputc('\n', stderr);
    }
}
