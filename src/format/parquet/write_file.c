#include "format/parquet/write_file.h"

#include <stdlib.h>

#include "base/pool.h"
#include "scan/sink.h"

#define SMALL_WRITE_BYTES (64 * KIB)

struct output_file {
    query_env *env;
    const output_schema *schema;
    const output_options *options;
    const fletch_output *output;
    int64_t offset, row_count;
    buf pending; /* Small pieces, on their way to being one write. */
    /* What the end of the file needs. Until then, a chunk's index offsets count from the start of their buffer. */
    arena metadata;
    buf groups, column_indexes, offset_indexes;
    arena scratch;            /* For one row group. */
    page_workshop *workshops; /* By worker. */
};

void pq_trim_output_file(output_file *file) {
    for (unsigned i = 0; i < file->env->settings.thread_count; i++) pq_workshop_release(&file->workshops[i]);
    arena_release(&file->scratch);
}

static void release(void *resource) {
    output_file *file = resource;
    pq_trim_output_file(file);
    arena_release(&file->metadata);
    buf_release(&file->pending);
    buf_release(&file->groups);
    buf_release(&file->column_indexes);
    buf_release(&file->offset_indexes);
}

output_file *pq_output_file(builder *b, const output_options *options, const fletch_output *output) {
    mem_budget *budget = b->env->budget;
    output_file *file = BLD_NEW(b, output_file, 1);
    *file = (output_file){b->env, options->schema, options, output};
    file->pending = file->groups = file->column_indexes = file->offset_indexes = (buf){budget};
    file->metadata = file->scratch = (arena){budget};
    file->workshops = BLD_NEW(b, page_workshop, b->env->settings.thread_count);
    for (unsigned i = 0; i < b->env->settings.thread_count; i++) file->workshops[i] = pq_workshop_start(budget);
    bld_own(b, release, file);
    return file;
}

static fletch_status flush(output_file *file, fletch_error *err) {
    TRY(buf_status(&file->pending, err));
    slice bytes = buf_slice(&file->pending);
    buf_clear(&file->pending);
    return sink_output(file->output, bytes, err);
}

static fletch_status put(output_file *file, slice bytes, fletch_error *err) {
    file->offset += (int64_t)bytes.size;
    if (file->pending.size + bytes.size > SMALL_WRITE_BYTES) TRY(flush(file, err));
    if (bytes.size > SMALL_WRITE_BYTES) return sink_output(file->output, bytes, err);
    buf_append_slice(&file->pending, bytes);
    return FLETCH_OK;
}

static fletch_status begin(output_file *file, fletch_error *err) {
    return file->offset ? FLETCH_OK : put(file, SLICE(PQ_MAGIC), err);
}

/* Encoding a row group. */

typedef struct {
    output_chunk *chunk;
    size_t page, size_bytes;
} task;

typedef struct {
    const output_file *file;
    task *tasks;
    size_t count;
} task_list;

static int larger_first(const void *a, const void *b) {
    size_t first = ((const task *)a)->size_bytes, second = ((const task *)b)->size_bytes;
    return (first < second) - (first > second);
}

static fletch_status run_tasks(task_list *list, pool_item_task run, fletch_error *err) {
    qsort(list->tasks, list->count, sizeof *list->tasks, larger_first);
    return pool_for_each(list->file->env, list->count, run, list, err);
}

static fletch_status start_chunk(void *context, size_t index, unsigned worker, fletch_error *err) {
    const task_list *list = context;
    return pq_start_chunk(list->file->options, list->tasks[index].chunk, &list->file->workshops[worker], err);
}

static fletch_status encode_page(void *context, size_t index, unsigned worker, fletch_error *err) {
    const task_list *list = context;
    const task *own = &list->tasks[index];
    return pq_encode_page(list->file->options, own->chunk, own->page, &list->file->workshops[worker], err);
}

/* By chunk and then by page, so that all workers share a column that is most of the group. */
static fletch_status encode_chunks(output_file *file, output_chunk *chunks, size_t count, fletch_error *err) {
    task_list list = {file, ARENA_NEW(&file->scratch, task, count), count};
    if (!list.tasks) return err_nomem(err);
    for (size_t i = 0; i < count; i++) list.tasks[i] = (task){&chunks[i], 0, leaf_size_bytes(&chunks[i].rows)};
    TRY(run_tasks(&list, start_chunk, err));

    size_t page_count = 0;
    for (size_t i = 0; i < count; i++) page_count += chunks[i].page_count;
    list = (task_list){file, ARENA_NEW(&file->scratch, task, page_count)};
    if (!list.tasks) return err_nomem(err);
    for (output_chunk *chunk = chunks; chunk < chunks + count; chunk++)
        for (size_t page = 0; page < chunk->page_count && !chunk->pages[page].stored.size; page++)
            list.tasks[list.count++] = (task){chunk, page, leaf_size_bytes(&chunk->pages[page].rows)};
    return run_tasks(&list, encode_page, err);
}

/* Writing it. */

static fletch_status list_encodings(const output_chunk *chunk, arena *mem, pq_column_metadata *column,
                                    fletch_error *err) {
    int32_t *encodings = ARENA_NEW(mem, int32_t, 3), encoding = (int32_t)chunk->pages->encoding;
    pq_page_encoding_stats *counts = ARENA_NEW(mem, pq_page_encoding_stats, 2);
    if (!encodings || !counts) return err_nomem(err);
    column->encodings.items = encodings;
    column->encoding_stats.items = counts;
    if (column->has_dictionary_page_offset) {
        encodings[column->encodings.count++] = PQ_PLAIN;
        counts[column->encoding_stats.count++] = (pq_page_encoding_stats){PQ_DICTIONARY_PAGE, PQ_PLAIN, 1};
    }
    encodings[column->encodings.count++] = PQ_RLE;
    encodings[column->encodings.count++] = encoding;
    counts[column->encoding_stats.count++] =
        (pq_page_encoding_stats){PQ_DATA_PAGE, encoding, (int32_t)chunk->page_count};
    return FLETCH_OK;
}

static fletch_status put_page(output_file *file, const output_page *page, pq_column_metadata *column,
                              fletch_error *err) {
    column->total_compressed_size += (int64_t)page->stored.size;
    column->total_uncompressed_size += (int64_t)page->uncompressed_bytes;
    return put(file, page->stored, err);
}

static fletch_status put_data_pages(output_file *file, const output_chunk *chunk, pq_column_chunk *out,
                                    fletch_error *err) {
    pq_page_location *locations = ARENA_NEW(&file->scratch, pq_page_location, chunk->page_count);
    if (!locations) return err_nomem(err);
    int64_t first_row = 0;
    for (size_t i = 0; i < chunk->page_count; i++) {
        locations[i] = (pq_page_location){file->offset, first_row, (int32_t)chunk->pages[i].stored.size};
        first_row += (int64_t)chunk->pages[i].rows.row_count;
        TRY(put_page(file, &chunk->pages[i], &out->meta_data, err));
    }
    out->offset_index_offset = (int64_t)file->offset_indexes.size;
    thrift_encode(&pq_offset_index_shape, &(pq_offset_index){{locations, chunk->page_count}}, &file->offset_indexes);
    out->offset_index_length = (int32_t)((int64_t)file->offset_indexes.size - out->offset_index_offset);
    out->has_offset_index_offset = out->has_offset_index_length = true;
    return buf_status(&file->offset_indexes, err);
}

static fletch_status put_chunk(output_file *file, const output_chunk *chunk, pq_column_chunk *out, fletch_error *err) {
    const output_leaf *leaf = chunk->leaf;
    pq_column_metadata *column = &out->meta_data;
    out->has_meta_data = true;
    *column = (pq_column_metadata){(int32_t)leaf->physical,
                                   (int32_t)file->options->stored_codec,
                                   .path_in_schema = {leaf->path, leaf->path_length},
                                   .num_values = (int64_t)leaf_entry_count(&chunk->rows),
                                   .dictionary_page_offset = file->offset,
                                   .has_dictionary_page_offset = chunk->dictionary_page.stored.size > 0,
                                   .has_statistics = true};
    TRY(list_encodings(chunk, &file->metadata, column, err));
    TRY(put_page(file, &chunk->dictionary_page, column, err));
    column->data_page_offset = file->offset;
    TRY(put_data_pages(file, chunk, out, err));
    out->column_index_offset = (int64_t)file->column_indexes.size;
    TRY(pq_describe_pages(leaf, chunk->summaries, chunk->page_count, &file->metadata, &file->scratch,
                          &column->statistics, &file->column_indexes, err));
    out->column_index_length = (int32_t)((int64_t)file->column_indexes.size - out->column_index_offset);
    out->has_column_index_offset = out->has_column_index_length = out->column_index_length > 0;
    return FLETCH_OK;
}

static fletch_status put_group(output_file *file, const output_chunk *chunks, size_t count, fletch_error *err) {
    TRY(begin(file, err));
    pq_column_chunk *columns = ARENA_NEW(&file->metadata, pq_column_chunk, count);
    if (!columns) return err_nomem(err);
    pq_row_group group = {.columns = {columns, count},
                          .num_rows = (int64_t)chunks->rows.row_count,
                          .file_offset = file->offset,
                          .has_file_offset = true,
                          .has_total_compressed_size = true};
    for (size_t i = 0; i < count; i++) {
        TRY(put_chunk(file, &chunks[i], &columns[i], err));
        group.total_byte_size += columns[i].meta_data.total_uncompressed_size;
        group.total_compressed_size += columns[i].meta_data.total_compressed_size;
    }
    for (size_t i = 0; i < count; i++) {
        pq_column_metadata *column = &columns[i].meta_data;
        column->bloom_filter_offset = file->offset;
        column->bloom_filter_length = (int32_t)chunks[i].bloom_filter.size;
        column->has_bloom_filter_offset = column->has_bloom_filter_length = column->bloom_filter_length > 0;
        TRY(put(file, chunks[i].bloom_filter, err));
    }
    file->row_count += group.num_rows;
    buf_append(&file->groups, &group, sizeof group);
    TRY(buf_status(&file->groups, err));
    return flush(file, err);
}

fletch_status pq_write_group(output_file *file, const leaf_rows *rows, fletch_error *err) {
    arena_reset(&file->scratch);
    for (unsigned i = 0; i < file->env->settings.thread_count; i++) arena_reset(&file->workshops[i].results);
    size_t count = file->schema->leaves.count;
    output_chunk *chunks = ARENA_NEW(&file->scratch, output_chunk, count);
    if (!chunks) return err_nomem(err);
    for (size_t i = 0; i < count; i++)
        chunks[i] = (output_chunk){&file->schema->leaves.items[i], rows[i], file->options->always_has_bloom_filter[i]};
    TRY(encode_chunks(file, chunks, count, err));
    return put_group(file, chunks, count, err);
}

/* The end of the file. */

static fletch_status put_indexes(output_file *file, pq_row_group *groups, size_t group_count, fletch_error *err) {
    for (size_t group = 0; group < group_count; group++) {
        for (size_t i = 0; i < groups[group].columns.count; i++) {
            pq_column_chunk *chunk = &groups[group].columns.items[i];
            chunk->column_index_offset += file->offset;
            chunk->offset_index_offset += file->offset + (int64_t)file->column_indexes.size;
        }
    }
    TRY(put(file, buf_slice(&file->column_indexes), err));
    return put(file, buf_slice(&file->offset_indexes), err);
}

fletch_status pq_write_footer(output_file *file, fletch_error *err) {
    const output_schema *schema = file->schema;
    int32_t *orders = ARENA_NEW(&file->metadata, int32_t, schema->leaves.count);
    if (!orders) return err_nomem(err);
    for (size_t i = 0; i < schema->leaves.count; i++) orders[i] = PQ_TYPE_ORDER;
    pq_file_metadata metadata = {
        .version = 1,
        .num_rows = file->row_count,
        .schema = {schema->elements.items, schema->elements.count},
        .row_groups = {(pq_row_group *)file->groups.data, file->groups.size / sizeof(pq_row_group)},
        .key_value_metadata = {file->options->key_values.items, file->options->key_values.count},
        .column_orders = {orders, schema->leaves.count},
        .created_by = SLICE("fletchdb version " FLETCH_VERSION)};
    TRY(begin(file, err));
    TRY(put_indexes(file, metadata.row_groups.items, metadata.row_groups.count, err));
    TRY(flush(file, err));
    thrift_encode(&pq_file_metadata_shape, &metadata, &file->pending);
    if (file->pending.size > INT32_MAX) {
        err_fill(err, FLETCH_VALUE, "%zu row groups are too many for one Parquet file", metadata.row_groups.count);
        return err_hint(err, "raise row_group_size");
    }
    buf_append(&file->pending, &(uint32_t){(uint32_t)file->pending.size}, sizeof(uint32_t));
    buf_append_text(&file->pending, PQ_MAGIC);
    return flush(file, err);
}
