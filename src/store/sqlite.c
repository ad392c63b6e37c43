/* The SQLite driver. Exactly one connection to a file writes and checkpoints. */
#include <linux/magic.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "store/db.h"

struct connection {
    sqlite3 *sqlite;
    sqlite3_stmt *current;
};

static void check(struct dn_db *db, int code)
{
    const struct connection *c = db->handle;
    if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE && !db->error.status)
        dn_fail(&db->error, DN_STORE_UNAVAILABLE, "%s: %s", db->address, sqlite3_errmsg(c->sqlite));
}

static void script(struct dn_db *db, const char *sql)
{
    const struct connection *c = db->handle;
    check(db, sqlite3_exec(c->sqlite, sql, NULL, NULL, NULL));
}

static bool on_network(const char *path)
{
    struct statfs info;
    if (statfs(path, &info))
        return false;
    const uint32_t type = (uint32_t)info.f_type;
    return type == NFS_SUPER_MAGIC || type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC;
}

static void connect_file(struct dn_db *db)
{
    struct connection *c = db->handle = calloc(1, sizeof *c);
    if (!c) {
        dn_fail(&db->error, DN_STORE_UNAVAILABLE, "out of memory");
        return;
    }
    const int mode =
        db->read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    check(db, sqlite3_open_v2(db->address, &c->sqlite, mode | SQLITE_OPEN_NOMUTEX, NULL));
    if (on_network(db->address))
        dn_fail(&db->error, DN_STORE_UNAVAILABLE,
                "%s is on network storage, where SQLite is not safe; choose a local state_dir",
                db->address);
    dn_db_script(db, "PRAGMA busy_timeout = 2000; PRAGMA cache_size = -16384;"
                     "PRAGMA temp_store = MEMORY");
    if (db->read_only)
        return;
    if (dn_db_first(db, "PRAGMA journal_mode = WAL", DN_NO_ARGS) &&
        strcmp(dn_db_text(db, 0), "wal") != 0)
        dn_fail(&db->error, DN_STORE_UNAVAILABLE, "%s cannot have a write-ahead log", db->address);
    dn_db_script(db, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                     "PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 16777216");
}

static void disconnect(struct dn_db *db)
{
    struct connection *c = db->handle;
    for (int i = 0; i < db->statement_count; i++)
        sqlite3_finalize(db->statements[i].handle);
    sqlite3_close(c->sqlite);
    free(c);
}

static void begin(struct dn_db *db)
{
    dn_db_change(db, db->read_only ? "BEGIN" : "BEGIN IMMEDIATE", DN_NO_ARGS);
    db->now_ms = dn_time_now_ms();
}

static void *prepare(struct dn_db *db, const char *sql, const struct dn_value *args)
{
    (void)args;
    const struct connection *c = db->handle;
    sqlite3_stmt *statement = NULL;
    check(db, sqlite3_prepare_v3(c->sqlite, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
    return statement;
}

static void start(struct dn_db *db, void *statement, const struct dn_value *args)
{
    struct connection *c = db->handle;
    c->current = statement;
    for (int i = 1; args->type; i++, args++) {
        if (args->type == DN_VALUE_INT)
            check(db, sqlite3_bind_int64(statement, i, args->number));
        else if (args->type == DN_VALUE_TEXT)
            check(db, sqlite3_bind_text(statement, i, args->data, -1, SQLITE_STATIC));
        else
            check(db,
                  sqlite3_bind_blob(statement, i, args->data, (int)args->number, SQLITE_STATIC));
    }
}

static bool next(struct dn_db *db)
{
    const struct connection *c = db->handle;
    const int code = sqlite3_step(c->current);
    check(db, code);
    return code == SQLITE_ROW;
}

static int64_t finish(struct dn_db *db)
{
    struct connection *c = db->handle;
    if (!c->current)
        return 0;
    check(db, sqlite3_reset(c->current));
    c->current = NULL;
    return sqlite3_changes(c->sqlite);
}

static int64_t number(struct dn_db *db, int column)
{
    const struct connection *c = db->handle;
    return sqlite3_column_int64(c->current, column);
}

static const char *text(struct dn_db *db, int column)
{
    const struct connection *c = db->handle;
    return (const char *)sqlite3_column_text(c->current, column);
}

static const char *blob(struct dn_db *db, int column, size_t *size)
{
    const struct connection *c = db->handle;
    const char *data = sqlite3_column_blob(c->current, column);
    *size = (size_t)sqlite3_column_bytes(c->current, column);
    return data;
}

const struct dn_driver dn_driver_sqlite = {
    .words = (const char *const[]){"$", "?", "{lock}", "", "{skip}", "", "{blob}", "BLOB", "{key}",
                                   "TEXT", NULL},
    .connect = connect_file,
    DN_DRIVER_FUNCTIONS,
};
