/* An input as UTF-8 text, read from its start: decompressed (gzip and zstd, known by their first bytes), converted
 * from its encoding (a UTF-16 byte order mark, or the one named), and without a byte order mark. The stream does not
 * check that the text is well-formed UTF-8. Offsets into a file's text, everywhere, count bytes of this stream. */
#pragma once

#include "base/buf.h"
#include "io/file.h"

typedef struct text_stream text_stream;

/* `encoding` is a name that iconv knows, or NULL; a byte order mark outranks it. It and `entry` must outlive the
 * stream. On a pipe this waits for the first bytes. */
fletch_status text_stream_open(query_env *env, const io_entry *entry, const char *encoding, text_stream **out,
                               fletch_error *err);
/* Reads `capacity` bytes, or fewer at the end (or, from a pipe, when no more has arrived yet); 0 only at the end.
 * The text before an error is read first. The error then comes from every later call, and if it is FLETCH_DATA, its
 * message ends with the file's name, so that a line can be added. */
fletch_status text_stream_read(text_stream *stream, char *out, size_t capacity, size_t *size, fletch_error *err);
/* The same, but gives 0 too when nothing arrives in a pipe within `patience_ms`. */
fletch_status text_stream_read_within(text_stream *stream, uint32_t patience_ms, char *out, size_t capacity,
                                      size_t *size, fletch_error *err);
/* Whether a read has met the end of the text. */
bool text_stream_has_ended(const text_stream *stream);
/* How much of the input, as it is stored, has been taken so far. */
uint64_t text_stream_stored_bytes(const text_stream *stream);
/* The same, without what still waits for the decoder. */
uint64_t text_stream_decoded_bytes(const text_stream *stream);
/* NULL is ignored. */
void text_stream_close(text_stream *stream);

#define TEXT_HEAD_BYTES 16

/* Whether a file's text is simply its bytes after the first `*mark_bytes`, so that it needs no stream. `head` is the
 * whole file, or at least its first TEXT_HEAD_BYTES. */
bool text_is_plain(slice head, const char *encoding, size_t *mark_bytes);
