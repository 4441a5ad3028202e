#include "api/adbc/rows.h"

#include <errno.h>

struct adbc_rows {
    struct ArrowArrayStream source; /* Released once it has ended. */
    struct ArrowSchema schema;
    struct ArrowArray batch; /* The one that `next_row` is in, if it was read yet. */
    int64_t next_row;
    /* Where columns are matched by name: for each parameter, its column and that column's field. */
    int64_t *picked_columns;
    struct ArrowSchema **picked_fields;
    size_t picked_count;
    fletch_error error;
};

static void forget_picks(adbc_rows *rows) {
    mem_free(rows->picked_columns);
    mem_free(rows->picked_fields);
    rows->picked_columns = NULL;
    rows->picked_fields = NULL;
}

static void release_parts(adbc_rows *rows) {
    release_array(&rows->batch);
    release_schema(&rows->schema);
    release_stream(&rows->source);
    forget_picks(rows);
}

void adbc_rows_free(adbc_rows *rows) {
    if (rows) release_parts(rows);
    mem_free(rows);
}

static fletch_status source_status(adbc_rows *rows, int code, fletch_error *err) {
    if (code == 0) return FLETCH_OK;
    const char *reason = rows->source.get_last_error ? rows->source.get_last_error(&rows->source) : NULL;
    if (!reason) return err_set(err, FLETCH_HOST, "the bound stream has failed with error %d", code);
    return err_set(err, FLETCH_HOST, "the bound stream has failed: %.*s", (int)strcspn(reason, "\n"), reason);
}

static fletch_status check_and_keep(adbc_rows *rows, adbc_rows **out, fletch_error *err) {
    if (rows->source.release) {
        struct ArrowSchema schema = {0};
        TRY(source_status(rows, rows->source.get_schema(&rows->source, &schema), err));
        rows->schema = schema;
    }
    if (!rows->schema.release || !(rows->source.release || rows->batch.release))
        return err_set(err, FLETCH_MISUSE, "the Arrow data to bind is NULL or was released");
    struct ArrowSchema checked;
    TRY(adbc_schema_copy(&rows->schema, &checked, err));
    release_schema(&rows->schema);
    rows->schema = checked;
    if (!text_equal(checked.format, "+s"))
        return err_set(err, FLETCH_MISUSE, "the Arrow data to bind must be a struct of columns, not of format \"%s\"",
                       EXCERPT(slice_of(checked.format)));
    if (!(*out = adbc_alloc(sizeof **out))) return err_nomem(err);
    **out = *rows;
    return FLETCH_OK;
}

static adbc_rows *keep(adbc_rows *rows, fletch_error *err) {
    adbc_rows *kept = NULL;
    if (check_and_keep(rows, &kept, err) != FLETCH_OK) release_parts(rows);
    return kept;
}

adbc_rows *adbc_rows_of_batch(struct ArrowSchema *schema, struct ArrowArray *batch, fletch_error *err) {
    adbc_rows rows = {0};
    if (schema) {
        rows.schema = *schema;
        schema->release = NULL;
    }
    if (batch) {
        rows.batch = *batch;
        batch->release = NULL;
    }
    return keep(&rows, err);
}

adbc_rows *adbc_rows_of_stream(struct ArrowArrayStream *stream, fletch_error *err) {
    adbc_rows rows = {0};
    if (stream) {
        rows.source = *stream;
        stream->release = NULL;
    }
    return keep(&rows, err);
}

/* ---- Matching columns to parameters ---- */

/* A name may be given with its $. Failing its exact spelling, it matches in any case. */
static int64_t column_named(const struct ArrowSchema *schema, slice wanted) {
    int64_t loose = -1;
    for (int64_t i = 0; i < schema->n_children; i++) {
        const char *name = schema->children[i]->name ? schema->children[i]->name : "";
        slice bare = slice_of(name + (*name == '$'));
        if (slice_equal(bare, wanted)) return i;
        if (loose < 0 && slice_equal_nocase(bare, wanted)) loose = i;
    }
    return loose;
}

static fletch_status pick_by_name(adbc_rows *rows, const fletch_statement *statement, fletch_error *err) {
    rows->picked_count = fletch_parameter_count(statement);
    rows->picked_columns = adbc_alloc(rows->picked_count * sizeof(int64_t));
    rows->picked_fields = adbc_alloc(rows->picked_count * sizeof(struct ArrowSchema *));
    if (!rows->picked_columns || !rows->picked_fields) return err_nomem(err);
    for (size_t i = 0; i < rows->picked_count; i++) {
        const char *name = fletch_parameter_name(statement, i);
        if (!name) return err_set(err, FLETCH_MISUSE, "parameter %zu has no name to bind it by", i + 1);
        int64_t column = rows->picked_columns[i] = column_named(&rows->schema, slice_of(name));
        if (column < 0) return err_set(err, FLETCH_MISUSE, "no value is bound for $%s", EXCERPT(slice_of(name)));
        rows->picked_fields[i] = rows->schema.children[column];
    }
    return FLETCH_OK;
}

fletch_status adbc_rows_match(adbc_rows *rows, const fletch_statement *statement, bool by_name, fletch_error *err) {
    forget_picks(rows);
    if (by_name) {
        fletch_status status = pick_by_name(rows, statement, err);
        if (status != FLETCH_OK) forget_picks(rows);
        return status;
    }
    size_t count = fletch_parameter_count(statement), given = (size_t)rows->schema.n_children;
    if (given == count) return FLETCH_OK;
    return err_set(err, FLETCH_MISUSE, "the statement has %zu parameter%s, but was given %zu", count,
                   count == 1 ? "" : "s", given);
}

static struct ArrowSchema matched_schema(const adbc_rows *rows) {
    struct ArrowSchema view = rows->schema;
    if (rows->picked_fields) {
        view.n_children = (int64_t)rows->picked_count;
        view.children = rows->picked_fields;
    }
    return view;
}

typedef struct {
    struct ArrowArray whole;
    struct ArrowArray *children[];
} picked_batch;

static void release_picked(struct ArrowArray *array) {
    picked_batch *picked = array->private_data;
    release_array(&picked->whole);
    mem_free(picked);
    array->release = NULL;
}

/* `out` has the current batch's columns in the order of the parameters. It is to be released, but only borrows the
 * batch until that is moved to its `whole`. */
static fletch_status view_batch(const adbc_rows *rows, struct ArrowArray *out, fletch_error *err) {
    if (rows->batch.n_children != rows->schema.n_children)
        return err_set(err, FLETCH_MISUSE, "a bound batch does not have the columns of its schema");
    picked_batch *picked = adbc_alloc(sizeof *picked + rows->picked_count * sizeof(struct ArrowArray *));
    if (!picked) return err_nomem(err);
    *out = rows->batch;
    out->release = release_picked;
    out->private_data = picked;
    if (!rows->picked_columns) return FLETCH_OK;
    for (size_t i = 0; i < rows->picked_count; i++) picked->children[i] = rows->batch.children[rows->picked_columns[i]];
    out->n_children = (int64_t)rows->picked_count;
    out->children = picked->children;
    return FLETCH_OK;
}

/* ---- Reading ---- */

/* Leaves a batch with a row that is not used up, or none at the end. */
static fletch_status fill(adbc_rows *rows, fletch_error *err) {
    while (!rows->batch.release || rows->next_row >= rows->batch.length) {
        release_array(&rows->batch);
        if (!rows->source.release) break;
        struct ArrowArray next = {0};
        TRY(source_status(rows, rows->source.get_next(&rows->source, &next), err));
        if (!next.release) release_stream(&rows->source);
        rows->batch = next;
        rows->next_row = 0;
    }
    return FLETCH_OK;
}

bool adbc_rows_are_one(const adbc_rows *rows) {
    return !rows->source.release && rows->batch.release && rows->batch.length == 1;
}

fletch_status adbc_rows_bind(adbc_rows *rows, fletch_statement *statement, bool *has_row, fletch_error *err) {
    TRY(fill(rows, err));
    if (!(*has_row = rows->batch.release)) return FLETCH_OK;
    struct ArrowSchema schema = matched_schema(rows);
    struct ArrowArray view;
    TRY(view_batch(rows, &view, err));
    fletch_status status = fletch_bind_arrow(statement, &schema, &view, rows->next_row, err);
    release_array(&view);
    return status;
}

fletch_status adbc_rows_advance(adbc_rows *rows, bool *has_row, fletch_error *err) {
    rows->next_row++;
    TRY(fill(rows, err));
    *has_row = rows->batch.release;
    return FLETCH_OK;
}

static int errno_of(fletch_status status) { return status == FLETCH_OK ? 0 : status == FLETCH_NOMEM ? ENOMEM : EIO; }

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    adbc_rows *rows = stream->private_data;
    struct ArrowSchema schema = matched_schema(rows);
    return errno_of(adbc_schema_copy(&schema, out, &rows->error));
}

static fletch_status take_batch(adbc_rows *rows, struct ArrowArray *out, fletch_error *err) {
    TRY(fill(rows, err));
    if (!rows->batch.release) return FLETCH_OK;
    TRY(view_batch(rows, out, err));
    ((picked_batch *)out->private_data)->whole = rows->batch;
    rows->batch.release = NULL;
    return FLETCH_OK;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    adbc_rows *rows = stream->private_data;
    out->release = NULL;
    return errno_of(take_batch(rows, out, &rows->error));
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    const adbc_rows *rows = stream->private_data;
    return rows->error.status == FLETCH_OK ? NULL : rows->error.message;
}

static void release(struct ArrowArrayStream *stream) {
    adbc_rows_free(stream->private_data);
    stream->release = NULL;
}

struct ArrowArrayStream adbc_rows_to_stream(adbc_rows **rows) {
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release, *rows};
    *rows = NULL;
    return stream;
}
