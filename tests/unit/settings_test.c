/* The daemon's settings: files as people save them, and flags over them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/config.h"
#include "suites.h"

static struct dn_settings settings;
static struct dn_error err;

static enum dn_status load(const char *text, size_t size, struct dn_flag extra)
{
    char path[] = "/tmp/denoised-settings-XXXXXX";
    const int fd = mkstemp(path);
    ck_assert_int_eq(write(fd, text, size), size);
    close(fd);
    const struct dn_flag flags[] = {{"config", path}, extra};
    dn_settings_free(&settings);
    const enum dn_status status = dn_settings_load(&settings, flags, extra.name ? 2 : 1, &err);
    unlink(path);
    return status;
}

static enum dn_status load_text(const char *text)
{
    return load(text, strlen(text), (struct dn_flag){0});
}

static const char *const spellings[] = {
    "streams = 3\nnode_name = a b\ntoken_file = /tmp/t\n",
    "\xef\xbb\xbfstreams=3.0\r\nnode_name=a b\r\ntoken_file=t",
    "# old\rstreams = 3\rnode_name = a b\rtoken_file = t\r",
    "[denoised]\n\tStreams: 3 #cores\n\tnode-name = \"a b\" ; x\n\ttoken_file = 't'\n",
    "\n\nstreams = 3  \n  node_name = a b\t# this one\n; no\ntoken_file = t #\n",
};

START_TEST(a_file_means_the_same_however_it_is_saved)
{
    ck_assert_msg(!load_text(spellings[_i]), "%s", err.message);
    ck_assert_int_eq(settings.streams, 3);
    ck_assert_str_eq(settings.node_name, "a b");
    ck_assert_str_eq(settings.token_file, "/tmp/t");
}
END_TEST

static const char *const refusals[][2] = {
    {"\r\n\r\nstream = 3", "line 3: \"stream\" is not a setting"},
    {"streams 3", "line 1: write name = value"},
    {"streams = 3\n#\nstreams = 4", "line 3: streams is already set on line 1"},
    {"keep_days = 1,5", "line 1: keep_days is \"1,5\""},
    {"media_root = /tmp #2", "quote the value"},
    {"media_root = \"/tmp", "does not end with its quote"},
    {"media_root = ~/Videos", "not expanded"},
    {"media_root = /tmp/denoised-none", "line 1: media root /tmp/denoised-none"},
    {"state_dir =\xc2\xa0/tmp", "line 1: the line holds a no-break space"},
    {"token_file =", "line 1: token_file is empty"},
    {"database postgresql://u:password@h/d", "line 1: \"database\" is not"},
    {"allow_host = proxy.test:8443", "line 1: allow_host takes one whole name"},
    {"allow_host = a.test, b.test", "line 1: allow_host takes one whole name"},
    {"tls_key_file = k", "set both"},
    {"webhook = http://127.0.0.1/", "needs webhook_secret_file"},
};

START_TEST(a_bad_file_is_refused_with_its_place)
{
    ck_assert_int_eq(load_text(refusals[_i][0]), DN_INVALID_FIELD);
    ck_assert_msg(strstr(err.message, refusals[_i][1]), "%s", err.message);
}
END_TEST

START_TEST(long_lines_are_whole_and_utf16_is_named)
{
    char text[10000];
    snprintf(text, sizeof text, "database = %01000d", 7);
    ck_assert(!load_text(text) && strlen(settings.database) == 1000);
    snprintf(text, sizeof text, "#%09000dstreams = 3", 7);
    ck_assert(load_text(text) && strstr(err.message, "line 1: the line is longer"));
    ck_assert(load("\xff\xfe#\0\n\0", 6, (struct dn_flag){0}) && strstr(err.message, "UTF-16"));
}
END_TEST

START_TEST(a_flag_replaces_the_files_list)
{
    static const char text[] = "media_root = /tmp\nmedia_root = /usr\nstreams = 2";
    ck_assert(!load_text(text) && settings.roots.count == 2);
    ck_assert(!load(text, strlen(text), (struct dn_flag){"media_root", "/var"}));
    ck_assert(settings.roots.count == 1 && settings.streams == 2);
    ck_assert_str_eq(settings.roots.path[0], "/var");
}
END_TEST

static enum dn_status check_example(void *count, const struct dn_flag *line, struct dn_error *error)
{
    const struct dn_param *param = dn_param_find(dn_settings_params, line->name);
    ++*(int *)count;
    if (param->type != DN_PARAM_TEXT)
        ck_assert_msg(strtod(line->value, NULL) == param->def, "%s's default", param->name);
    else if (param->def_text)
        ck_assert_str_eq(line->value, param->def_text);
    return dn_param_set_text(param, &settings, line->value, error);
}

START_TEST(the_shipped_file_shows_every_setting_and_its_true_default)
{
    char *text = dn_text_file_read("etc/denoised.conf", &err);
    ck_assert_msg(text, "%s", err.message);
    for (char *mark = text; (mark = strstr(mark, "\n#")); mark++)
        if (mark[2] >= 'a' && mark[2] <= 'z')
            mark[1] = ' ';
    int shown = 0, rows = 0;
    ck_assert_msg(!dn_config_parse("conf", text, check_example, &shown, &err), "%s", err.message);
    while (dn_settings_params[rows].name)
        rows++;
    ck_assert_int_eq(shown, rows - 1); /* all but config */
    free(text);
}
END_TEST

DN_SUITE(settings)
{
    Suite *suite = suite_create("settings");
    TCase *tests = tcase_create("settings");
    tcase_add_loop_test(tests, a_file_means_the_same_however_it_is_saved, 0,
                        sizeof spellings / sizeof *spellings);
    tcase_add_loop_test(tests, a_bad_file_is_refused_with_its_place, 0,
                        sizeof refusals / sizeof *refusals);
    tcase_add_test(tests, long_lines_are_whole_and_utf16_is_named);
    tcase_add_test(tests, a_flag_replaces_the_files_list);
    tcase_add_test(tests, the_shipped_file_shows_every_setting_and_its_true_default);
    suite_add_tcase(suite, tests);
    return suite;
}
