/* How many rows a file has, by the headers of a few record batches and the sizes of all. */
#include "format/arrow/arrow_table.h"
#include "scan/estimates.h"

#define SAMPLED_BATCH_COUNT 8

typedef struct {
    const arrow_table *table;
    double seen_rows, seen_bytes, all_bytes;
} batch_sample;

static void add_batch(batch_sample *sample, const ipc_frame *frame, uint64_t size_bytes) {
    int64_t row_count = flat_integer(frame->message.header, BATCH_LENGTH, 8, 0);
    sample->seen_rows += (double)MAX(row_count, 0);
    sample->seen_bytes += (double)size_bytes;
}

static uint64_t block_bytes(flat_vector blocks, size_t index) {
    ipc_block block;
    memcpy(&block, blocks.items + index * sizeof block, sizeof block);
    return block.metadata_bytes + block.body_bytes;
}

static void sample_file(builder *b, void *context) {
    batch_sample *sample = context;
    const ipc_input *in = arrow_open_input(b, sample->table);
    flat_vector blocks = sample->table->batch_blocks;
    for (size_t i = 0; i < blocks.count; i++) sample->all_bytes += (double)block_bytes(blocks, i);
    for (size_t i = 0, count = MIN(blocks.count, SAMPLED_BATCH_COUNT); i < count; i++) {
        size_t index = i * blocks.count / count;
        ipc_frame frame;
        bld_check(
            b, ipc_read_block(in, blocks.items + index * sizeof(ipc_block), IPC_RECORD_BATCH, b->mem, &frame, b->err));
        add_batch(sample, &frame, block_bytes(blocks, index));
    }
}

static void sample_stream(builder *b, void *context) {
    batch_sample *sample = context;
    const ipc_input *in = arrow_open_input(b, sample->table);
    uint64_t offset = sample->table->after_schema;
    bool is_ended = false;
    for (size_t i = 0; i < SAMPLED_BATCH_COUNT + sample->table->tree->dictionaries.count && !is_ended; i++) {
        uint64_t start = offset;
        ipc_frame frame;
        bld_check(b, ipc_read_next(in, &offset, NULL, b->mem, &frame, &is_ended, b->err));
        if (!is_ended && frame.message.kind == IPC_RECORD_BATCH) add_batch(sample, &frame, offset - start);
    }
    sample->all_bytes = sample->seen_bytes + (is_ended ? 0 : (double)(in->size_bytes - offset));
}

double arrow_estimate(builder *b, const file_table *file, const scan_field *fields UNUSED, size_t field_count UNUSED,
                      field_estimate *estimates UNUSED) {
    batch_sample sample = {(const arrow_table *)file};
    fletch_status status =
        bld_run_in_scratch(b->env, sample.table->is_stream ? sample_stream : sample_file, &sample, b->err);
    if (status == FLETCH_DATA || status == FLETCH_IO) return UNKNOWN_ROW_COUNT; /* The scan reports it. */
    bld_check(b, status);
    return sample.seen_bytes > 0 ? sample.seen_rows * sample.all_bytes / sample.seen_bytes : 0;
}
