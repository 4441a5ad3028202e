/* Compares our snappy with libsnappy on the pages of a Parquet file's first row group, column by column.
 *
 *     cmake --build build --target bench_snappy && build/tests/bench_snappy hits.parquet
 *
 * Decoding is on the left and encoding on the right. Speeds are in MB of plain data for each second of the process's
 * CPU time, the best of several rounds. */
#include <fcntl.h>
#include <snappy-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/buf.h"
#include "format/parquet/metadata.h"
#include "io/snappy.h"

/* Smaller columns take too little time to tell. */
enum { ROUND_COUNT = 9, MAX_CONTENDER_COUNT = 4, MAX_PAGE_COUNT = 4096, MIN_COLUMN_BYTES = 50000 };

typedef struct {
    slice packed, plain;
} page;

typedef struct {
    page pages[MAX_PAGE_COUNT];
    size_t page_count, plain_bytes;
    char *out; /* Holds any page, plain or packed. */
    size_t out_bytes;
} column;

typedef struct {
    size_t (*run)(const column *c, const page *p, cpu_level level); /* Returns the size of what it wrote to `c->out`. */
    cpu_level level;
} contender;

static void require(bool holds, const char *fault) {
    if (holds) return;
    fprintf(stderr, "%s\n", fault);
    exit(1);
}

static size_t decode_theirs(const column *c, const page *p, UNUSED cpu_level level) {
    size_t size_bytes = c->out_bytes;
    return snappy_uncompress(p->packed.data, p->packed.size, c->out, &size_bytes) == SNAPPY_OK ? size_bytes : 0;
}

static size_t decode_ours(const column *c, const page *p, UNUSED cpu_level level) {
    return SIMD_AT(snappy_decoder, level)->decode(p->packed, c->out, p->plain.size) ? p->plain.size : 0;
}

static size_t encode_theirs(const column *c, const page *p, UNUSED cpu_level level) {
    size_t size_bytes = c->out_bytes;
    return snappy_compress(p->plain.data, p->plain.size, c->out, &size_bytes) == SNAPPY_OK ? size_bytes : 0;
}

static size_t encode_ours(const column *c, const page *p, UNUSED cpu_level level) {
    return (size_t)(snappy_encode(p->plain, c->out) - c->out);
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* They take turns, and each page counts with its best time, so that other programs disturb the result little. */
static void print_speeds(const column *c, const contender *contenders, size_t count) {
    static double best[MAX_CONTENDER_COUNT][MAX_PAGE_COUNT];
    for (int round = 0; round < ROUND_COUNT; round++) {
        for (size_t i = 0; i < count; i++) {
            for (size_t at = 0; at < c->page_count; at++) {
                double start = cpu_seconds();
                contenders[i].run(c, &c->pages[at], contenders[i].level);
                double seconds = cpu_seconds() - start;
                best[i][at] = round ? MIN(best[i][at], seconds) : seconds;
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        double seconds = 0;
        for (size_t at = 0; at < c->page_count; at++) seconds += best[i][at];
        printf(" %9.0f", (double)c->plain_bytes / seconds / 1e6);
    }
}

static void compare(const column *c) {
    contender decoders[MAX_CONTENDER_COUNT] = {{decode_theirs}};
    size_t count = 1;
    for (cpu_level level = CPU_PORTABLE; level <= cpu_best_level(); level++) {
        decoders[count++] = (contender){decode_ours, level};
        for (const page *p = c->pages; p < c->pages + c->page_count; p++)
            require(slice_equal((slice){c->out, decode_ours(c, p, level)}, p->plain), "the decoders disagree");
    }
    print_speeds(c, decoders, count);

    const contender encoders[] = {{encode_theirs}, {encode_ours}};
    printf(" |");
    print_speeds(c, encoders, COUNT_OF(encoders));
    size_t their_bytes = 0, our_bytes = 0;
    for (const page *p = c->pages; p < c->pages + c->page_count; p++) {
        their_bytes += encode_theirs(c, p, CPU_PORTABLE);
        our_bytes += encode_ours(c, p, CPU_PORTABLE);
    }
    printf(" %8.1f%%", 100.0 * (double)our_bytes / (double)their_bytes);
}

static void *allocate(arena *mem, size_t size_bytes) {
    void *block = arena_alloc_padded(mem, size_bytes);
    require(block, "out of memory");
    return block;
}

static slice read_bytes(int file, int64_t offset, int64_t size_bytes, arena *mem) {
    char *data = allocate(mem, (size_t)size_bytes);
    require(pread(file, data, (size_t)size_bytes, offset) == size_bytes, "cannot read the file");
    return (slice){data, (size_t)size_bytes};
}

static void find_pages(slice chunk, arena *mem, column *out) {
    out->page_count = out->plain_bytes = out->out_bytes = 0;
    while (chunk.size && out->page_count < MAX_PAGE_COUNT) {
        pq_page_header header;
        fletch_error err;
        require(pq_decode_page_header(&chunk, &header, NULL, &err) == FLETCH_OK, err.message);
        require((size_t)header.compressed_page_size <= chunk.size, "a page is cut off");
        slice packed = {chunk.data, (size_t)header.compressed_page_size};
        size_t plain_bytes = (size_t)header.uncompressed_page_size;
        chunk = slice_after(chunk, packed.size);
        if (header.type == PQ_DATA_PAGE_V2) {
            const pq_data_page_header_v2 *v2 = &header.data_page_header_v2;
            if (!v2->is_compressed) continue;
            packed = slice_after(packed,
                                 (size_t)v2->definition_levels_byte_length + (size_t)v2->repetition_levels_byte_length);
        }
        char *plain = allocate(mem, plain_bytes);
        require(snappy_uncompress(packed.data, packed.size, plain, &plain_bytes) == SNAPPY_OK, "a page is not snappy");
        out->pages[out->page_count++] = (page){packed, {plain, plain_bytes}};
        out->plain_bytes += plain_bytes;
        out->out_bytes = MAX(out->out_bytes, snappy_max_compressed_length(plain_bytes));
    }
    out->out = allocate(mem, out->out_bytes);
}

int main(int argc, char **argv) {
    require(argc == 2, "usage: bench_snappy FILE.parquet");
    int file = open(argv[1], O_RDONLY);
    require(file >= 0, "cannot open the file");
    arena mem = {mem_budget_new()};
    int64_t footer_end = lseek(file, -8, SEEK_END), footer_bytes = load_u32(read_bytes(file, footer_end, 4, &mem).data);
    slice footer = read_bytes(file, footer_end - footer_bytes, footer_bytes, &mem);
    pq_file_metadata metadata;
    fletch_error err;
    require(thrift_decode(&pq_file_metadata_shape, &footer, &mem, &metadata, NULL, &err) == FLETCH_OK, err.message);
    require(metadata.row_groups.count, "the file has no rows");

    printf("%-18s %9s %9s", "column", "plain KB", "libsnappy");
    for (cpu_level level = CPU_PORTABLE; level <= cpu_best_level(); level++) printf(" %9s", cpu_level_name(level));
    printf(" | %9s %9s %9s\n", "libsnappy", "ours", "our size");
    const pq_row_group *group = &metadata.row_groups.items[0];
    for (size_t i = 0; i < group->columns.count; i++) {
        static column c;
        const pq_column_metadata *chunk = &group->columns.items[i].meta_data;
        int64_t start = chunk->dictionary_page_offset ? chunk->dictionary_page_offset : chunk->data_page_offset;
        find_pages(read_bytes(file, start, chunk->total_compressed_size, &mem), &mem, &c);
        if (c.plain_bytes < MIN_COLUMN_BYTES) continue;
        printf("%-18.*s %9zu", SLICE_ARG(chunk->path_in_schema.items[0]), c.plain_bytes / 1000);
        compare(&c);
        printf("\n");
    }
    return 0;
}
