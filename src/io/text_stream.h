/* An input as UTF-8 text, read from its start: decompressed (gzip and zstd, known by their first bytes), converted
 * from its encoding (a UTF-16 byte order mark, or the one named), and without a byte order mark. The stream does not
 * check that the text is well-formed UTF-8. Offsets into a file's text, everywhere, count bytes of this stream. */
#pragma once

#include "base/buf.h"
#include "io/listing.h"

typedef struct text_stream text_stream;

/* `encoding` is a name that iconv knows, or NULL. `entry` must outlive the stream. */
fletch_status text_stream_open(query_env *env, const io_entry *entry, const char *encoding, text_stream **out,
                               fletch_error *err);
/* Reads `capacity` bytes, or fewer at the end (or, from a pipe, when no more has arrived yet); 0 only at the end. */
fletch_status text_stream_read(text_stream *stream, char *out, size_t capacity, size_t *size, fletch_error *err);
void text_stream_close(text_stream *stream);
