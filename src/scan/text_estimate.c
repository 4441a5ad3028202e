/* How many records text files have, by the size of those in a sample. */
#include "scan/estimates.h"
#include "scan/text_chunks.h"

/* Several times what a decoder works ahead of its output. */
#define MEASURED_TEXT_BYTES (512 * KIB)
#define LIKELY_EXPANSION 8

/* Bytes of text for each stored one. A file that cannot be read is the scan's to report. */
static double measure_expansion(query_env *env, const io_entry *entry, const char *encoding) {
    fletch_error ignored;
    text_stream *stream;
    if (text_stream_open(env, entry, encoding, &stream, &ignored) != FLETCH_OK) return LIKELY_EXPANSION;
    char *text = mem_alloc(env->budget, MEASURED_TEXT_BYTES);
    size_t size = 0;
    if (text && text_stream_read(stream, text, MEASURED_TEXT_BYTES, &size, &ignored) != FLETCH_OK) size = 0;
    double expansion = size ? (double)size / (double)MAX(text_stream_decoded_bytes(stream), 1) : LIKELY_EXPANSION;
    mem_free(text);
    text_stream_close(stream);
    return expansion;
}

double text_estimate_rows(query_env *env, const text_files *input, text_sample *sample) {
    double text_bytes = 0;
    for (const io_entry *entry = input->files.entries; entry < input->files.entries + input->files.count; entry++) {
        if (entry->is_pipe) return UNKNOWN_ROW_COUNT;
        bool is_compressed = io_has_compression_extension(entry->path);
        if (is_compressed && sample->expansion == 0) sample->expansion = measure_expansion(env, entry, input->encoding);
        text_bytes += (double)entry->size_bytes * (is_compressed ? sample->expansion : 1);
    }
    if (!sample->record_count) return text_bytes / GUESSED_ROW_BYTES;
    return text_bytes * (double)sample->record_count / (double)MAX(sample->size_bytes, 1);
}
