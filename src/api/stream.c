/* A result as an Arrow stream. Workers export the batches; a piece's bytes are pointers to them. */
#include <errno.h>

#include "engine/statement.h"
#include "vector/arrow/export.h"

typedef struct {
    mem_budget *budget;
    statement *statement;
    const type *columns;
    const arrow_field *table;
    piece *piece;
    size_t next_array;
    bool has_ended;
    fletch_error error;
} result_stream;

static void release_array(void *opaque) {
    struct ArrowArray *array = opaque;
    if (array->release) array->release(array);
}

static fletch_status export_batch(void *context, evaluator *ev, const batch *in, piece *out, fletch_error *err) {
    batch flat;
    size_t size_bytes;
    struct ArrowArray *array = ARENA_NEW(&out->mem, struct ArrowArray, 1);
    if (!array || !arena_own(&out->mem, release_array, array)) return err_nomem(err);
    TRY(batch_flatten(in, &ev->scratch, &flat, err));
    TRY(arrow_export_batch(((result_stream *)context)->table, &flat, ev->env->budget, array, &size_bytes, err));
    out->other_bytes += size_bytes;
    buf_append(&out->bytes, &array, sizeof(struct ArrowArray *));
    return FLETCH_OK;
}

static collector open_export(void *context, builder *b, const type *columns) {
    result_stream *result = context;
    result->columns = columns;
    result->table = &arrow_tree_for_export(b, columns, BLD_NEW(b, struct ArrowSchema, 1))->root;
    return (collector){export_batch, .context = result};
}

static int errno_of(fletch_status status) {
    switch (status) {
    case FLETCH_OK: return 0;
    case FLETCH_NOMEM: return ENOMEM;
    case FLETCH_IO: return EIO;
    case FLETCH_CANCELLED: return ECANCELED;
    default: return EINVAL;
    }
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    result_stream *result = stream->private_data;
    return errno_of(arrow_export_schema(result->columns, result->budget, out, &result->error));
}

static fletch_status take_array(result_stream *result, struct ArrowArray *out) {
    if (result->has_ended || result->error.status != FLETCH_OK) return result->error.status;
    if (!result->piece || result->next_array == result->piece->bytes.size / sizeof(struct ArrowArray *)) {
        result->next_array = 0;
        TRY(statement_next(result->statement, &result->piece, &result->error));
    }
    if ((result->has_ended = !result->piece)) {
        statement_deliver_notices(result->statement);
        return FLETCH_OK;
    }
    struct ArrowArray *array = ((struct ArrowArray **)result->piece->bytes.data)[result->next_array++];
    *out = *array;
    array->release = NULL;
    return FLETCH_OK;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    out->release = NULL;
    return errno_of(take_array(stream->private_data, out));
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    const result_stream *result = stream->private_data;
    return result->error.status == FLETCH_OK ? NULL : result->error.message;
}

static void release_stream(struct ArrowArrayStream *stream) {
    result_stream *result = stream->private_data;
    statement_close(result->statement);
    mem_free(result);
    stream->release = NULL;
}

const fletch_error *fletch_result_error(const struct ArrowArrayStream *stream) {
    if (!stream || stream->release != release_stream) return NULL;
    const result_stream *result = stream->private_data;
    return result->error.status == FLETCH_OK ? NULL : &result->error;
}

static fletch_status open_stream(fletch_statement *p, bool wants_only_columns, struct ArrowArrayStream *out,
                                 fletch_error *err) {
    static const type no_columns = {TYPE_STRUCT, LAYOUT_STRUCT};
    out->release = NULL;
    TRY(prepared_check(p, false, err));
    result_stream *result = mem_alloc_zeroed(p->conn->db->budget, sizeof *result);
    if (!result) return err_nomem(err);
    result->budget = p->conn->db->budget;
    result->columns = &no_columns;
    fletch_status status =
        statement_open(p, (result_target){open_export, result, wants_only_columns}, &result->statement, err);
    if (status == FLETCH_OK)
        *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, result};
    else
        mem_free(result);
    return status;
}

fletch_status fletch_execute(fletch_statement *p, struct ArrowArrayStream *out, fletch_error *err) {
    return out ? open_stream(p, false, out, err) : statement_run(p, err);
}

fletch_status fletch_describe(fletch_statement *p, struct ArrowSchema *out, fletch_error *err) {
    struct ArrowArrayStream stream;
    out->release = NULL;
    TRY(open_stream(p, true, &stream, err));
    const result_stream *result = stream.private_data;
    fletch_status status = arrow_export_schema(result->columns, result->budget, out, err);
    release_stream(&stream);
    return status;
}
