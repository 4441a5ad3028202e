/* The output formats arrow (the IPC stream) and feather (the IPC file). A result's stream has large record batches,
 * whose buffers go to the output uncopied; anything else has one for each of the engine's batches.
 *
 * In a stream each batch brings its own dictionaries. A file may have only one for each field, and not all readers
 * take deltas, so there the writing thread gives the codes, and the dictionaries follow the last batch. */
#include "format/arrow/ipc_writer.h"
#include "scan/options.h"
#include "scan/sink.h"
#include "vector/arrow/layout.h"
#include "vector/arrow/plain_types.h"
#include "vector/arrow/records.h"
#include "vector/arrow/schema_message.h"
#include "vector/pack.h"

struct sink {
    const fletch_output *output;
    const type *columns;
    struct ArrowSchema schema;
    const arrow_tree *tree;
    codec compression;
    int level;
    slice header;

    buf *messages; /* These two are the writing thread's memory. */
    evaluator own;

    /* For a file. */
    uint64_t size_bytes;
    buf *batch_blocks, *dictionary_blocks;
    arrow_dictionary *kept; /* NULL if it has no dictionaries. */
};

static void read_options(builder *b, const source_args *options, const char *format, sink *s) {
    options_check(b, options, format, "compression compression_level");
    slice name = option_text(b, options, "compression");
    if (!name.data || slice_is(name, "none") || slice_is(name, "uncompressed"))
        s->compression = CODEC_NONE;
    else if (slice_is(name, "lz4") || slice_is(name, "zstd"))
        s->compression = slice_is(name, "lz4") ? CODEC_LZ4_FRAME : CODEC_ZSTD;
    else
        bld_fail_hint(b, "use lz4, zstd or none", "Arrow has no compression \"%s\"", EXCERPT(name));
    int64_t level = option_integer(b, options, "compression_level", 0, 0);
    s->level = (int)MIN(level, INT32_MAX);
}

static sink *open_sink(builder *b, const type *columns, const fletch_output *output, const source_args *options,
                       bool is_file) {
    sink *s = BLD_NEW(b, sink, 1);
    *s = (sink){output, columns};
    if (options) read_options(b, options, is_file ? "feather" : "arrow", s);
    if (output->has_plain_types) columns = arrow_plain_type(b, columns, !output->has_no_dictionaries);
    s->tree = arrow_tree_for_export(b, columns, &s->schema);
    buf *header = bld_buf(b);
    if (is_file) {
        buf_append_slice(header, IPC_MAGIC);
        buf_append_repeated(header, 0, IPC_ALIGNMENT - IPC_MAGIC.size);
    }
    bld_check(b, ipc_append_schema(&s->schema, header, b->err));
    s->header = buf_slice(header);
    return s;
}

static arrow_workspace workspace_of(const sink *s, evaluator *ev) {
    return (arrow_workspace){&ev->scratch, &ev->scratch, &ev->text, .may_share = true, .kept = s->kept};
}

static fletch_status start_writer(const sink *s, evaluator *ev, ipc_writer *out, fletch_error *err) {
    *out = (ipc_writer){s->compression, s->level, .scratch = &ev->scratch, .body = &ev->text};
    if (s->compression == CODEC_NONE) return FLETCH_OK;
    codec_state **codecs = eval_state_of(ev, s, sizeof(codec_state *));
    if (codecs && !*codecs) *codecs = codec_state_new(&ev->lasting);
    if (!codecs || !*codecs) return err_nomem(err);
    out->codecs = *codecs;
    return FLETCH_OK;
}

static fletch_status encode_batch(const sink *s, const batch *rows, evaluator *ev, buf *out, fletch_error *err) {
    arrow_workspace space = workspace_of(s, ev);
    struct ArrowArray array;
    ipc_writer writer;
    TRY(arrow_lay_out_batch(&s->tree->root, rows, &space, &array, err));
    TRY(start_writer(s, ev, &writer, err));
    return ipc_append_batch(&writer, &s->tree->root, &array, out, err);
}

/* The stream. */

static sink *open_stream(builder *b, const type *columns, const fletch_output *output, const source_args *options) {
    return open_sink(b, columns, output, options, false);
}

static fletch_status write_stream(sink *s, slice encoded, UNUSED uint64_t row_count, fletch_error *err) {
    TRY(sink_output_once(s->output, &s->header, err));
    return sink_output(s->output, encoded, err);
}

static fletch_status end_stream(sink *s, fletch_error *err) { return write_stream(s, IPC_END_OF_STREAM, 0, err); }

static void release_evaluator(void *ev) { eval_release(ev); }

static void start_own_evaluator(builder *b, sink *s) {
    s->own = eval_start(b->env);
    bld_own(b, release_evaluator, &s->own);
}

static arrow_exporter *start_exporter(sink *s, builder *b, size_t goal_bytes) {
    start_own_evaluator(b, s);
    s->messages = bld_buf(b);
    size_t limit_bytes = s->output->max_batch_bytes ? s->output->max_batch_bytes : SIZE_MAX;
    return arrow_exporter_of_tree(b, s->columns, s->tree, MIN(goal_bytes, limit_bytes), limit_bytes);
}

static fletch_status write_record_batch(sink *s, const struct ArrowArray *rows, fletch_error *err) {
    TRY(sink_output_once(s->output, &s->header, err));
    arena_reset(&s->own.scratch);
    buf_clear(s->messages);
    ipc_writer writer = {CODEC_NONE, .scratch = &s->own.scratch, .body = &s->own.text, .direct = s->output};
    TRY(ipc_append_batch(&writer, &s->tree->root, rows, s->messages, err));
    return sink_output(s->output, buf_slice(s->messages), err);
}

const sink_class arrow_sink = {
    .about = {"arrow", "arrows", {"application/vnd.apache.arrow.stream"}, .is_binary = true},
    .open = open_stream,
    .encode = encode_batch,
    .write = write_stream,
    .finish = end_stream,
    .exporter = start_exporter,
    .write_record_batch = write_record_batch,
};

/* The file. */

static sink *open_file(builder *b, const type *columns, const fletch_output *output, const source_args *options) {
    sink *s = open_sink(b, columns, output, options, true);
    s->size_bytes = s->header.size;
    s->batch_blocks = bld_buf(b);
    s->dictionary_blocks = bld_buf(b);
    s->messages = bld_buf(b);
    if (s->tree->dictionaries.count == 0) return s;
    start_own_evaluator(b, s);
    s->kept = BLD_NEW(b, arrow_dictionary, s->tree->dictionaries.count);
    for (size_t i = 0; i < s->tree->dictionaries.count; i++) s->kept[i].mem = &s->own.lasting;
    return s;
}

/* With dictionaries, a batch only travels to the writing thread: its row count, then each column's packed values. */
static fletch_status encode_for_file(const sink *s, const batch *rows, evaluator *ev, buf *out, fletch_error *err) {
    if (!s->kept) return encode_batch(s, rows, ev, out, err);
    buf_append(out, &rows->row_count, sizeof rows->row_count);
    for (size_t i = 0; i < rows->column_count; i++)
        for (uint32_t row = 0; row < rows->row_count; row++) pack_value(&rows->columns[i], row, out);
    return buf_status(out, err);
}

static fletch_status write_blocks(sink *s, slice messages, buf *blocks, fletch_error *err) {
    for (slice rest = messages; rest.size;) {
        ipc_message message;
        TRY(ipc_parse_message(rest, &message, err));
        ipc_block block = {s->size_bytes, (uint32_t)(slice_end(message.in.bytes) - rest.data), 0, message.body_bytes};
        buf_append(blocks, &block, sizeof block);
        s->size_bytes += block.metadata_bytes + block.body_bytes;
        rest = slice_after(rest, (size_t)(block.metadata_bytes + block.body_bytes));
    }
    TRY(buf_status(blocks, err));
    return write_stream(s, messages, 0, err);
}

static fletch_status write_packed_batch(sink *s, const char **packed, fletch_error *err) {
    arena *mem = &s->own.scratch;
    arena_reset(mem);
    batch rows = {load_u32(*packed), s->columns->field_count, ARENA_NEW(mem, vec, s->columns->field_count)};
    if (!rows.columns) return err_nomem(err);
    *packed += sizeof rows.row_count;
    for (size_t i = 0; i < rows.column_count; i++) {
        TRY(vec_alloc(s->columns->fields[i].type, rows.row_count, mem, &rows.columns[i], err));
        for (uint32_t row = 0; row < rows.row_count; row++) TRY(unpack_value(packed, &rows.columns[i], row, mem, err));
    }
    buf_clear(s->messages);
    TRY(encode_batch(s, &rows, &s->own, s->messages, err));
    return write_blocks(s, buf_slice(s->messages), s->batch_blocks, err);
}

static fletch_status write_file(sink *s, slice encoded, UNUSED uint64_t row_count, fletch_error *err) {
    if (!s->kept) return write_blocks(s, encoded, s->batch_blocks, err);
    for (const char *packed = encoded.data; packed < slice_end(encoded);) TRY(write_packed_batch(s, &packed, err));
    return FLETCH_OK;
}

/* An outer dictionary fills the inner ones as it is laid out, but readers want those first. */
static fletch_status write_dictionaries(sink *s, fletch_error *err) {
    size_t count = s->tree->dictionaries.count;
    const arrow_field *const *fields = s->tree->dictionaries.items;
    arrow_workspace space = workspace_of(s, &s->own);
    struct ArrowArray *values = ARENA_NEW(space.mem, struct ArrowArray, count);
    if (!values) return err_nomem(err);
    for (size_t i = 0; i < count; i++) TRY(arrow_lay_out_kept(fields[i], &space, &values[i], err));
    ipc_writer writer;
    TRY(start_writer(s, &s->own, &writer, err));
    buf_clear(s->messages);
    for (size_t i = count; i--;) TRY(ipc_append_dictionary(&writer, fields[i], &values[i], s->messages, err));
    return write_blocks(s, buf_slice(s->messages), s->dictionary_blocks, err);
}

static fletch_status end_file(sink *s, fletch_error *err) {
    if (s->kept) TRY(write_dictionaries(s, err));
    buf_clear(s->messages);
    buf_append_slice(s->messages, IPC_END_OF_STREAM);
    TRY(ipc_append_footer(&s->schema, buf_slice(s->dictionary_blocks), buf_slice(s->batch_blocks), s->messages, err));
    return write_stream(s, buf_slice(s->messages), 0, err);
}

const sink_class arrow_file_sink = {
    .about = {"feather", "arrow feather ipc", {"application/vnd.apache.arrow.file"}, .is_binary = true},
    .open = open_file,
    .encode = encode_for_file,
    .write = write_file,
    .finish = end_file,
};
