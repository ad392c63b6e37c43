/* One connection to either engine, used by one thread.
 *
 * SQL is written once. It numbers its arguments $1, $2, ..., and may use these words:
 *   {lock}  holds the selected rows until the transaction ends
 *   {skip}  the same, passing over rows that another node holds
 *   {blob}  the type for bytes
 *   {key}   the type for text that sorts by its bytes
 * Statements are prepared once and found again by address, so SQL must be a string constant.
 *
 * A connection keeps its first error and skips later statements, which then yield no rows. */
#ifndef DN_STORE_DB_H
#define DN_STORE_DB_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    DN_DB_MAX_ARGS = 16,
    DN_DB_MAX_STATEMENTS = 96
};

struct dn_value {
    enum {
        DN_VALUE_END,
        DN_VALUE_INT,
        DN_VALUE_TEXT,
        DN_VALUE_BLOB
    } type;
    int64_t number;   /* or a blob's size */
    const char *data; /* NULL is SQL's NULL; it must last until the next statement */
};

// clang-format off
#define DN_INT(value) {DN_VALUE_INT, (value), NULL}
#define DN_TEXT(text) {DN_VALUE_TEXT, 0, (text)}
#define DN_BLOB(data, size) {DN_VALUE_BLOB, (int64_t)(size), (data)}
#define DN_ARGS(...) ((const struct dn_value[]){__VA_ARGS__, {DN_VALUE_END, 0, NULL}})
#define DN_NO_ARGS ((const struct dn_value[]){{DN_VALUE_END, 0, NULL}})
// clang-format on

struct dn_db {
    const struct dn_driver *driver;
    const char *address;
    bool read_only;
    void *handle;          /* NULL while not connected */
    struct dn_error error; /* for the log only: it may name hosts and files */
    bool passing;          /* the error is the server's absence, not its refusal */
    int64_t now_ms;        /* the database's clock when the transaction began */
    int statement_count;
    struct {
        const char *sql;
        void *handle;
    } statements[DN_DB_MAX_STATEMENTS];
};

struct dn_driver {
    bool shared;                /* other nodes write to it too */
    const char *const *words;   /* pairs of a word and what replaces it, then NULL */
    const char *migration_lock; /* keeps other nodes out until the transaction ends */

    void (*connect)(struct dn_db *db);
    void (*disconnect)(struct dn_db *db);
    void (*begin)(struct dn_db *db);
    /* Statements without arguments, whose rows are dropped. */
    void (*script)(struct dn_db *db, const char *sql);
    void *(*prepare)(struct dn_db *db, const char *sql, const struct dn_value *args);
    void (*start)(struct dn_db *db, void *statement, const struct dn_value *args);
    bool (*next)(struct dn_db *db);
    /* Ends the current statement, if any, and returns the rows that it changed. */
    int64_t (*finish)(struct dn_db *db);
    int64_t (*number)(struct dn_db *db, int column);
    const char *(*text)(struct dn_db *db, int column);
    const char *(*blob)(struct dn_db *db, int column, size_t *size);
};

/* All but connect, for a file whose functions are named as the members are. */
#define DN_DRIVER_FUNCTIONS                                                                        \
    .disconnect = disconnect, .begin = begin, .script = script, .prepare = prepare,                \
    .start = start, .next = next, .finish = finish, .number = number, .text = text, .blob = blob

extern const struct dn_driver dn_driver_sqlite, dn_driver_postgres;

/* The driver for a PostgreSQL URL or for a file's path. */
const struct dn_driver *dn_db_driver(const char *address);

void dn_db_disconnect(struct dn_db *db);

/* A transaction. dn_db_end commits it, or after an error rolls it back; it returns the error. */
void dn_db_begin(struct dn_db *db);
enum dn_status dn_db_end(struct dn_db *db);

void dn_db_script(struct dn_db *db, const char *sql);

/* Returns the number of rows changed. */
int64_t dn_db_change(struct dn_db *db, const char *sql, const struct dn_value *args);

/* Each moves to a row and says whether there is one. A row lasts until any next call. */
bool dn_db_first(struct dn_db *db, const char *sql, const struct dn_value *args);
bool dn_db_next(struct dn_db *db);

/* The first column of the first row, or 0. */
int64_t dn_db_scalar(struct dn_db *db, const char *sql, const struct dn_value *args);

/* SQL's NULL reads as 0 or NULL. */
int64_t dn_db_int(struct dn_db *db, int column);
const char *dn_db_text(struct dn_db *db, int column);
const char *dn_db_blob(struct dn_db *db, int column, size_t *size);

/* Runs the steps that the database has not had, in one transaction; steps ends with NULL. Refuses
 * a database that has had more. */
enum dn_status dn_db_migrate(struct dn_db *db, const char *const *steps);

extern const char *const dn_schema_steps[];

#endif
