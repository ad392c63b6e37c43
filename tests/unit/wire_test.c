/* Messages to and from workers, and the lines of the log. */
#include "base/log.h"
#include "suites.h"
#include "worker/wire.h"

static bool note(void *context, const struct dn_message *message)
{
    dn_text_add(context, message->type);
    dn_text_add_bytes(context, message->data, message->size);
    return true;
}

START_TEST(messages_survive_being_cut_anywhere)
{
    struct dn_text bytes = {0}, pending = {0}, seen = {0};
    ck_assert(dn_wire_pack(&bytes, json_pack("{s:s}", "type", "a"), "123", 3));
    ck_assert(dn_wire_pack(&bytes, json_pack("{s:s}", "type", "b"), NULL, 0));
    for (size_t at = 0, piece = (size_t)_i; at < bytes.size; at += piece)
        ck_assert(dn_wire_feed(&pending, bytes.data + at,
                               at + piece < bytes.size ? piece : bytes.size - at, note, &seen));
    ck_assert_str_eq(seen.data, "a123b");
    ck_assert_ptr_null(pending.data);
    dn_text_clear(&bytes);
    dn_text_clear(&seen);
}
END_TEST

static const char nonsense[][11] = {"a log line", "\2\0\0\0\0\0\0\0{}", "\2\0\0\0\0\0\0\0{x",
                                    "\2\0\0\0\377\377\377\377{}"};

START_TEST(nonsense_is_refused)
{
    struct dn_text pending = {0};
    ck_assert(!dn_wire_feed(&pending, nonsense[_i], 10, note, NULL));
    dn_text_clear(&pending);
}
END_TEST

START_TEST(a_log_line_stays_one_line_of_valid_text)
{
    char out[96];
    dn_log_escape(out, sizeof out, "é€😀\n\033[0m\xff\xc2\x9b\xed\xa0\x80\xe2\x82");
    ck_assert_str_eq(out, "é€😀\\x0a\\x1b[0m\\xff\\xc2\\x9b\\xed\\xa0\\x80\\xe2\\x82");
    dn_log_escape(out, 8, "€€€");
    ck_assert_str_eq(out, "€€");
    ck_assert_str_eq(dn_time_format(out, 951782400007), "2000-02-29T00:00:00.007Z");
}
END_TEST

DN_SUITE(wire)
{
    Suite *suite = suite_create("wire");
    TCase *tests = tcase_create("wire");
    tcase_add_loop_test(tests, messages_survive_being_cut_anywhere, 1, 32);
    tcase_add_loop_test(tests, nonsense_is_refused, 0, sizeof nonsense / sizeof *nonsense);
    tcase_add_test(tests, a_log_line_stays_one_line_of_valid_text);
    suite_add_tcase(suite, tests);
    return suite;
}
