#include "api/adbc/result.h"

#include <errno.h>

struct adbc_result {
    struct ArrowSchema schema;
    buf held; /* Of struct ArrowArray. */
    size_t taken_bytes;
    struct ArrowArrayStream query;
    adbc_work work; /* While there is a query. */
    adbc_code code;
    adbc_error error;
    int error_number;
};

fletch_status adbc_stream_status(const struct ArrowArrayStream *query, int code, fletch_error *err) {
    if (code == 0) return FLETCH_OK;
    const fletch_error *cause = fletch_result_error(query);
    if (!cause || cause->status == FLETCH_OK) return err_nomem(err); /* All that get_schema can fail of. */
    *err = *cause;
    return err->status;
}

static void end_query(adbc_result *result) {
    release_stream(&result->query);
    adbc_work_end(&result->work);
}

static bool take_held(adbc_result *result, struct ArrowArray *out) {
    if (result->taken_bytes == result->held.size) return false;
    memcpy(out, result->held.data + result->taken_bytes, sizeof *out);
    result->taken_bytes += sizeof *out;
    return true;
}

typedef struct {
    struct ArrowArrayStream *query;
    struct ArrowArray *out;
} fetch;

static fletch_status fetch_batch(void *context, fletch_error *err) {
    const fetch *f = context;
    return adbc_stream_status(f->query, f->query->get_next(f->query, f->out), err);
}

static fletch_status next_of_query(adbc_result *result, struct ArrowArray *out, fletch_error *err) {
    out->release = NULL;
    if (!result->query.release) return FLETCH_OK;
    fletch_status status = adbc_work_resume(&result->work, fetch_batch, &(fetch){&result->query, out}, err);
    if (!out->release) end_query(result);
    return status;
}

/* A failure is final. */
static int record(adbc_result *result, fletch_status status, const fletch_error *err) {
    if (status == FLETCH_OK) return 0;
    result->code = adbc_report(status, err, &result->error);
    switch (status) {
    case FLETCH_NOMEM: return result->error_number = ENOMEM;
    case FLETCH_IO: return result->error_number = EIO;
    case FLETCH_CANCELLED: return result->error_number = ECANCELED;
    default: return result->error_number = EINVAL;
    }
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    adbc_result *result = stream->private_data;
    fletch_error err;
    return record(result, adbc_schema_copy(&result->schema, out, &err), &err);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    adbc_result *result = stream->private_data;
    fletch_error err;
    out->release = NULL;
    if (result->error_number || take_held(result, out)) return result->error_number;
    return record(result, next_of_query(result, out, &err), &err);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    return ((const adbc_result *)stream->private_data)->error.message;
}

static void release(struct ArrowArrayStream *stream) {
    adbc_result *result = stream->private_data;
    end_query(result);
    for (struct ArrowArray batch; take_held(result, &batch);) release_array(&batch);
    buf_release(&result->held);
    release_schema(&result->schema);
    if (result->error.release) result->error.release(&result->error);
    mem_free(result);
    stream->release = NULL;
}

fletch_status adbc_result_new(struct ArrowArrayStream *out, adbc_result **result, fletch_error *err) {
    if (!(*result = adbc_alloc(sizeof **result))) return err_nomem(err);
    **result = (adbc_result){.held = {adbc_budget()}, .error.vendor_code = ADBC_EXTENDED_ERROR};
    *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, *result};
    return FLETCH_OK;
}

static fletch_status hold(adbc_result *result, struct ArrowArray *batch, fletch_error *err) {
    buf_append(&result->held, batch, sizeof *batch);
    if (result->held.has_failed) release_array(batch);
    return buf_status(&result->held, err);
}

fletch_status adbc_result_fill(adbc_result *result, const adbc_column *rows, fletch_error *err) {
    TRY(adbc_schema_copy(rows->field, &result->schema, err));
    if (!rows->length) return FLETCH_OK;
    struct ArrowArray batch;
    TRY(adbc_column_export(rows, &batch, err));
    return hold(result, &batch, err);
}

fletch_status adbc_result_describe(adbc_result *result, fletch_statement *statement, fletch_error *err) {
    return fletch_describe(statement, &result->schema, err);
}

fletch_status adbc_result_add_query(adbc_result *result, struct ArrowArrayStream *query, fletch_error *err) {
    result->query = *query;
    query->release = NULL;
    result->work = adbc_work_extend();
    struct ArrowSchema schema;
    TRY(adbc_stream_status(&result->query, result->query.get_schema(&result->query, &schema), err));
    if (!result->schema.release) {
        result->schema = schema;
        return FLETCH_OK;
    }
    bool fits = adbc_same_layout(&result->schema, &schema);
    release_schema(&schema);
    if (fits) return FLETCH_OK;
    err_fill(err, FLETCH_VALUE, "the query gives other types for one row of parameters than for another");
    return err_hint(err, "cast the parameters or the columns");
}

fletch_status adbc_result_drain(adbc_result *result, fletch_error *err) {
    for (;;) {
        struct ArrowArray batch;
        TRY(next_of_query(result, &batch, err));
        if (!batch.release) return FLETCH_OK;
        TRY(hold(result, &batch, err));
    }
}

const adbc_error *adbc_result_error(struct ArrowArrayStream *stream, adbc_code *code) {
    if (!stream || stream->release != release) return NULL;
    const adbc_result *result = stream->private_data;
    if (code) *code = result->code;
    return &result->error;
}
