/* What the two drivers share: dialect words, prepared statements, transactions and migration. */
#include "store/db.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const struct dn_driver *dn_db_driver(const char *address)
{
    const bool url =
        strstr(address, "postgresql://") == address || strstr(address, "postgres://") == address;
    return url ? &dn_driver_postgres : &dn_driver_sqlite;
}

void dn_db_disconnect(struct dn_db *db)
{
    if (db->handle)
        db->driver->disconnect(db);
    db->handle = NULL;
    db->statement_count = 0;
}

/* The caller frees the result, which is NULL after an error. */
static char *translate(struct dn_db *db, const char *sql)
{
    struct dn_text out = {0};
    while (*sql) {
        const char *const *word = db->driver->words;
        while (*word && strncmp(sql, *word, strlen(*word)) != 0)
            word += 2;
        if (*word)
            dn_text_add(&out, word[1]);
        else
            dn_text_add_bytes(&out, sql, 1);
        sql += *word ? strlen(*word) : 1;
    }
    if (!out.data)
        dn_fail(&db->error, DN_STORE_UNAVAILABLE, "out of memory");
    return out.data;
}

/* Ends the statement before, and says whether another may run. */
static bool usable(struct dn_db *db)
{
    if (db->handle)
        db->driver->finish(db);
    return !db->error.status;
}

void dn_db_script(struct dn_db *db, const char *sql)
{
    char *translated = usable(db) ? translate(db, sql) : NULL;
    if (translated)
        db->driver->script(db, translated);
    free(translated);
}

static void *prepared(struct dn_db *db, const char *sql, const struct dn_value *args)
{
    for (int i = 0; i < db->statement_count; i++) {
        if (db->statements[i].sql == sql)
            return db->statements[i].handle;
    }
    assert(db->statement_count < DN_DB_MAX_STATEMENTS);
    char *translated = translate(db, sql);
    void *handle = translated ? db->driver->prepare(db, translated, args) : NULL;
    free(translated);
    if (handle) {
        db->statements[db->statement_count].sql = sql;
        db->statements[db->statement_count++].handle = handle;
    }
    return handle;
}

bool dn_db_first(struct dn_db *db, const char *sql, const struct dn_value *args)
{
    void *statement = usable(db) ? prepared(db, sql, args) : NULL;
    if (statement)
        db->driver->start(db, statement, args);
    return dn_db_next(db);
}

bool dn_db_next(struct dn_db *db)
{
    return !db->error.status && db->driver->next(db);
}

int64_t dn_db_change(struct dn_db *db, const char *sql, const struct dn_value *args)
{
    dn_db_first(db, sql, args);
    return db->error.status ? 0 : db->driver->finish(db);
}

int64_t dn_db_scalar(struct dn_db *db, const char *sql, const struct dn_value *args)
{
    return dn_db_first(db, sql, args) ? dn_db_int(db, 0) : 0;
}

int64_t dn_db_int(struct dn_db *db, int column)
{
    return db->driver->number(db, column);
}

const char *dn_db_text(struct dn_db *db, int column)
{
    return db->driver->text(db, column);
}

const char *dn_db_blob(struct dn_db *db, int column, size_t *size)
{
    return db->driver->blob(db, column, size);
}

void dn_db_begin(struct dn_db *db)
{
    if (usable(db))
        db->driver->begin(db);
}

enum dn_status dn_db_end(struct dn_db *db)
{
    dn_db_change(db, "COMMIT", DN_NO_ARGS);
    if (db->error.status && db->handle) {
        const struct dn_error cause = db->error;
        db->driver->script(db, "ROLLBACK");
        db->error = cause;
    }
    return db->error.status;
}

enum dn_status dn_db_migrate(struct dn_db *db, const char *const *steps)
{
    int known = 0;
    while (steps[known])
        known++;
    dn_db_begin(db);
    if (db->driver->migration_lock)
        dn_db_script(db, db->driver->migration_lock);
    dn_db_script(db, "CREATE TABLE IF NOT EXISTS schema_steps (version BIGINT PRIMARY KEY)");
    const int64_t found = dn_db_scalar(db, "SELECT MAX(version) FROM schema_steps", DN_NO_ARGS);
    if (found > known)
        dn_fail(&db->error, DN_STORE_UNAVAILABLE,
                "its schema is version %lld and this program knows only %d; upgrade denoised",
                (long long)found, known);
    for (int64_t version = found; version < known; version++) {
        dn_db_script(db, steps[version]);
        dn_db_change(db, "INSERT INTO schema_steps VALUES ($1)", DN_ARGS(DN_INT(version + 1)));
    }
    return dn_db_end(db);
}
