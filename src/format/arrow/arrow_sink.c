/* The arrow output format: the IPC stream, with a record batch for each of the engine's batches. */
#include "scan/sink.h"
#include "vector/arrow/ipc_writer.h"
#include "vector/arrow/layout.h"

struct sink {
    const fletch_output *output;
    struct ArrowSchema schema;
    slice header;
};

static sink *open_stream(builder *b, const type *columns, const fletch_output *output,
                         const source_args *options UNUSED) {
    sink *s = BLD_NEW(b, sink, 1);
    buf *header = bld_buf(b);
    bld_check(b, arrow_lay_out_schema(columns, b->mem, &s->schema, b->err));
    bld_check(b, ipc_append_schema(&s->schema, header, b->err));
    s->output = output;
    s->header = buf_slice(header);
    return s;
}

static fletch_status encode_batch(const sink *s, const batch *rows, evaluator *ev, buf *out, fletch_error *err) {
    arrow_workspace space = {.mem = &ev->scratch, .scratch = &ev->scratch, .text = &ev->text, .may_share = true};
    struct ArrowArray array;
    TRY(arrow_lay_out_batch(rows, &space, &array, err));
    return ipc_append_batch(&s->schema, &array, &ev->scratch, out, err);
}

static fletch_status write_batches(sink *s, slice encoded, UNUSED uint64_t row_count, fletch_error *err) {
    TRY(sink_output_once(s->output, &s->header, err));
    return sink_output(s->output, encoded, err);
}

static fletch_status end_stream(sink *s, fletch_error *err) { return write_batches(s, IPC_END_OF_STREAM, 0, err); }

const sink_class arrow_sink = {"arrow", open_stream, encode_batch, write_batches, end_stream};
