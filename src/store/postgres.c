/* The PostgreSQL driver. Every wait has a deadline, so a frozen server reads as a lost one. */
#include <errno.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/db.h"

enum {
    SILENCE_LIMIT_MS = 8000,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_TEXT = 25
};

/* A node that freezes inside a transaction must not hold its rows for long. Every query is written
 * for an index, and a plan made while the tables were small would otherwise outlive their growth.
 */
static const char session_settings[] =
    "SET statement_timeout = '6s'; SET idle_in_transaction_session_timeout = '4s';"
    "SET default_transaction_isolation = 'read committed'; SET client_min_messages = error;"
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;"
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'";

struct connection {
    PGconn *server;
    PGresult *result;
    int row;
    unsigned char *blob;
    char names[DN_DB_MAX_STATEMENTS][12];
};

static void fail(struct dn_db *db, const char *message)
{
    dn_fail(&db->error, DN_STORE_UNAVAILABLE, "PostgreSQL: %.*s", (int)strcspn(message, "\n"),
            message);
}

static int64_t finish(struct dn_db *db)
{
    struct connection *c = db->handle;
    const int64_t changed = c->result ? strtoll(PQcmdTuples(c->result), NULL, 10) : 0;
    PQclear(c->result);
    PQfreemem(c->blob);
    c->result = NULL;
    c->blob = NULL;
    c->row = -1;
    return changed;
}

/* Returns NULL once a result can be taken, or else what went wrong. */
static const char *await(PGconn *server)
{
    for (int unsent; (unsent = PQflush(server)) || PQisBusy(server);) {
        struct pollfd fd = {.fd = PQsocket(server), .events = POLLIN | (unsent ? POLLOUT : 0)};
        const int ready = unsent < 0 ? 1 : poll(&fd, 1, SILENCE_LIMIT_MS);
        if (!ready || (ready < 0 && errno != EINTR))
            return "the server does not answer";
        if (unsent < 0 || !PQconsumeInput(server))
            return PQerrorMessage(server);
    }
    return NULL;
}

/* Waits for what was sent and keeps its last result. */
static void collect(struct dn_db *db, bool sent)
{
    struct connection *c = db->handle;
    const char *lost = sent ? NULL : PQerrorMessage(c->server);
    for (PGresult *result;
         !lost && !(lost = await(c->server)) && (result = PQgetResult(c->server));) {
        finish(db);
        c->result = result;
        if (PQresultStatus(result) == PGRES_FATAL_ERROR)
            fail(db, PQresultErrorMessage(result));
    }
    if (lost)
        fail(db, lost);
    db->passing = lost || PQstatus(c->server) != CONNECTION_OK;
    if (db->passing)
        dn_db_disconnect(db);
}

static void script(struct dn_db *db, const char *sql)
{
    const struct connection *c = db->handle;
    collect(db, PQsendQuery(c->server, sql));
}

/* libpq's messages quote a URL that it cannot parse, and it takes a piece of a password with a bare
 * '@' or '/' for a host or port, which later messages name. So such URLs never reach a connection.
 */
static bool well_formed(const char *url)
{
    const char *authority = strstr(url, "://") + 3;
    const char *at = strrchr(authority, '@');
    if (at && at != authority + strcspn(authority, "@/?"))
        return false;
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const bool parsed = options != NULL;
    PQconninfoFree(options);
    return parsed;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static void connect_server(struct dn_db *db)
{
    if (!well_formed(db->address)) {
        fail(db, "the URL is malformed; write postgresql://user:password@host:port/name, with "
                 "%40 for @, %2F for /, %3F for ? and %25 for % in the password");
        return;
    }
    struct connection *c = db->handle = calloc(1, sizeof *c);
    if (!c) {
        fail(db, "out of memory");
        return;
    }
    /* The URL overrides what comes before it. */
    const char *const keys[] = {"connect_timeout", "application_name", "dbname", "client_encoding",
                                NULL};
    const char *const values[] = {"3", "denoised", db->address, "UTF8", NULL};
    c->server = PQconnectdbParams(keys, values, true);
    if (PQstatus(c->server) != CONNECTION_OK || PQsetnonblocking(c->server, true)) {
        fail(db, PQerrorMessage(c->server));
        db->passing = PQpingParams(keys, values, true) != PQPING_OK;
        return;
    }
    PQsetNoticeProcessor(c->server, ignore_notice, NULL);
    script(db, session_settings);
}

static void disconnect(struct dn_db *db)
{
    struct connection *c = db->handle;
    finish(db);
    PQfinish(c->server);
    free(c);
}

static void *prepare(struct dn_db *db, const char *sql, const struct dn_value *args)
{
    static const Oid oids[] = {
        [DN_VALUE_INT] = OID_INT8, [DN_VALUE_TEXT] = OID_TEXT, [DN_VALUE_BLOB] = OID_BYTEA};
    struct connection *c = db->handle;
    Oid types[DN_DB_MAX_ARGS];
    int count = 0;
    for (; args[count].type; count++)
        types[count] = oids[args[count].type];
    char *name = c->names[db->statement_count];
    snprintf(name, sizeof *c->names, "s%d", db->statement_count);
    collect(db, PQsendPrepare(c->server, name, sql, count, types));
    return db->error.status ? NULL : name;
}

static void start(struct dn_db *db, void *statement, const struct dn_value *args)
{
    const struct connection *c = db->handle;
    char digits[DN_DB_MAX_ARGS][24];
    const char *values[DN_DB_MAX_ARGS];
    int sizes[DN_DB_MAX_ARGS], binary[DN_DB_MAX_ARGS], count = 0;
    for (; args->type; args++, count++) {
        snprintf(digits[count], sizeof *digits, "%lld", (long long)args->number);
        values[count] = args->type == DN_VALUE_INT ? digits[count] : args->data;
        binary[count] = args->type == DN_VALUE_BLOB;
        sizes[count] = binary[count] ? (int)args->number : 0;
    }
    collect(db, PQsendQueryPrepared(c->server, statement, count, values, sizes, binary, 0));
}

static bool next(struct dn_db *db)
{
    struct connection *c = db->handle;
    return ++c->row < PQntuples(c->result);
}

static const char *text(struct dn_db *db, int column)
{
    const struct connection *c = db->handle;
    return PQgetisnull(c->result, c->row, column) ? NULL : PQgetvalue(c->result, c->row, column);
}

static int64_t number(struct dn_db *db, int column)
{
    const char *digits = text(db, column);
    return digits ? strtoll(digits, NULL, 10) : 0;
}

static const char *blob(struct dn_db *db, int column, size_t *size)
{
    struct connection *c = db->handle;
    const char *escaped = text(db, column);
    *size = 0;
    PQfreemem(c->blob);
    c->blob = escaped ? PQunescapeBytea((const unsigned char *)escaped, size) : NULL;
    if (escaped && !c->blob)
        fail(db, "out of memory");
    return (const char *)c->blob;
}

static void begin(struct dn_db *db)
{
    script(db, "BEGIN; SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint");
    if (dn_db_next(db))
        db->now_ms = number(db, 0);
}

const struct dn_driver dn_driver_postgres = {
    .shared = true,
    .words = (const char *const[]){"{lock}", "FOR UPDATE", "{skip}", "FOR UPDATE SKIP LOCKED",
                                   "{blob}", "BYTEA", "{key}", "TEXT COLLATE \"C\"", NULL},
    .migration_lock = "SELECT pg_advisory_xact_lock(hashtext('denoised schema'))",
    .connect = connect_server,
    DN_DRIVER_FUNCTIONS,
};
