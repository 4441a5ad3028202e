/* The public API's prepared statements and their parameters. Results are in write.c and stream.c. */
#include "base/utf8.h"
#include "engine/statement.h"
#include "vector/arrow/import.h"

fletch_status fletch_prepare(fletch_connection *conn, const char *sql, fletch_statement **out, fletch_error *err) {
    return prepared_open(conn, slice_of(sql ? sql : ""), out, err);
}

void fletch_finalize(fletch_statement *p) {
    if (p) prepared_release(p);
}

size_t fletch_parameter_count(const fletch_statement *p) { return p ? p->ast->parameters.count : 0; }

const char *fletch_parameter_name(const fletch_statement *p, size_t index) {
    return index < fletch_parameter_count(p) ? p->ast->parameters.items[index].data : NULL;
}

int64_t fletch_changed_rows(const fletch_statement *p) { return p ? p->changed_rows : -1; }

bool fletch_is_query(const fletch_statement *p) {
    return p && (p->ast->kind == AST_STATEMENT_EXPLAIN || (p->ast->query && !p->ast->target));
}

bool fletch_returns_rows(const fletch_statement *p) { return p && prepared_returns_rows(p); }

fletch_status fletch_query(fletch_connection *conn, const char *sql, struct ArrowArrayStream *out, fletch_error *err) {
    fletch_statement *p;
    if (out) out->release = NULL;
    TRY(fletch_prepare(conn, sql, &p, err));
    p->runs_at_once = true;
    fletch_status status = fletch_execute(p, out, err);
    fletch_finalize(p);
    return status;
}

fletch_status fletch_query_write(fletch_connection *conn, const char *sql, const fletch_output *output,
                                 fletch_error *err) {
    fletch_statement *p;
    TRY(fletch_prepare(conn, sql, &p, err));
    p->runs_at_once = true;
    fletch_status status = fletch_execute_write(p, output, err);
    fletch_finalize(p);
    return status;
}

static expr *constant_of(builder *b, const fletch_value *value, size_t index) {
    slice bytes = {value->bytes ? value->bytes : "", value->size_bytes};
    switch (value->kind) {
    case FLETCH_NULL: return expr_null(b, type_of(TYPE_NULL));
    case FLETCH_BOOLEAN: return expr_boolean(b, value->integer != 0);
    case FLETCH_INTEGER:
        return expr_integer(b, type_of(value->integer == (int32_t)value->integer ? TYPE_INTEGER : TYPE_BIGINT),
                            value->integer);
    case FLETCH_DOUBLE: return expr_double(b, value->real);
    case FLETCH_TEXT:
        if (utf8_valid_prefix(bytes) == bytes.size) return expr_text(b, bytes);
        err_fill(b->err, FLETCH_VALUE, "parameter %zu is not valid UTF-8: \"%s\"", index + 1, EXCERPT(bytes));
        bld_raise(b);
    case FLETCH_BLOB: {
        expr *blob = expr_constant(b, type_of(TYPE_BLOB));
        bld_check(b, vec_set_text(&blob->value, 0, bytes, b->mem, b->err));
        return blob;
    }
    }
    err_fill(b->err, FLETCH_MISUSE, "parameter %zu is of no known kind", index + 1);
    bld_raise(b);
}

typedef struct {
    const fletch_value *values;
    size_t count;
} plain_values;

static vec *copy_plain_values(builder *b, void *context) {
    const plain_values *given = context;
    vec *values = BLD_NEW(b, vec, given->count);
    for (size_t i = 0; i < given->count; i++) values[i] = constant_of(b, &given->values[i], i)->value;
    return values;
}

fletch_status fletch_bind(fletch_statement *p, const fletch_value *values, size_t count, fletch_error *err) {
    return prepared_bind(p, count, copy_plain_values, &(plain_values){values, count}, err);
}

typedef struct {
    const struct ArrowSchema *schema;
    const struct ArrowArray *rows;
    int64_t row;
} arrow_values;

static vec *copy_arrow_values(builder *b, void *context) {
    const arrow_values *given = context;
    const arrow_field *table = &arrow_tree_of(b, given->schema)->root;
    if (table->type->id != TYPE_STRUCT || given->row < 0 || given->row >= given->rows->length) {
        err_fill(b->err, FLETCH_MISUSE, "parameters must be a row of a struct array");
        bld_raise(b);
    }
    arrow_importer importer = {b->mem, bld_buf(b), b->err};
    arrow_array array;
    vec row, *values = BLD_NEW(b, vec, table->child_count);
    bld_check(b, arrow_array_of(&importer, table, given->rows, &array));
    bld_check(b, arrow_import(&importer, table, &array, (arrow_rows){(uint64_t)given->row, 1, 1}, &row));
    for (size_t i = 0; i < table->child_count; i++) values[i] = expr_constant_at(b, &row.children[i], 0)->value;
    return values;
}

fletch_status fletch_bind_arrow(fletch_statement *p, const struct ArrowSchema *schema, const struct ArrowArray *rows,
                                int64_t row, fletch_error *err) {
    if (!schema || !schema->release || !rows || !rows->release)
        return err_set(err, FLETCH_MISUSE, "the parameters have been released");
    return prepared_bind(p, (size_t)schema->n_children, copy_arrow_values, &(arrow_values){schema, rows, row}, err);
}
