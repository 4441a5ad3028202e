/* The grammar of CSV, one row at a time and for every dialect. Whatever is faster must agree with it. */
#pragma once

#include "base/slice.h"

#define EVERY_BYTE UINT64_C(0x0101010101010101)

/* Stands for a character that a dialect does not have. UTF-8 never holds this byte. */
#define CSV_NO_BYTE ((char)0xFF)
#define CSV_NO_SEPARATOR SLICE("\xFE")

typedef struct {
    slice separator; /* Not empty. */
    char quote;
    char escape;       /* Inside quotes, makes the quote or itself ordinary. A doubled quote always is. */
    char comment;      /* Outside quotes, hides the rest of the line. */
    bool skips_spaces; /* Spaces after a separator belong to it. */
} csv_dialect;

/* A field's place in the text, with its quotes. It holds the byte before the first, so that the positions of separators
 * can be read as a series of overlapping spans. That is UINT32_MAX for a field at the very start. */
typedef struct {
    uint32_t before, end;
} csv_span;

typedef enum {
    ROW_WHOLE,
    ROW_UNFINISHED, /* More text is needed to tell. */
    ROW_OPEN_QUOTE, /* The file ends inside quotes. */
    ROW_STRAY_TEXT  /* Something other than a separator follows a closing quote. */
} csv_row_outcome;

typedef struct {
    csv_row_outcome outcome;
    size_t field_count;
    size_t next;           /* Where the next row starts; after a fault, the line after that of `quote_at`. */
    size_t quote_at;       /* Of a fault: the opening quote. */
    size_t quoted_count;   /* Of its fields. */
    bool is_comment;       /* The whole line. */
    bool is_empty;         /* No field has any text, or the line has nothing but spaces. */
    bool ends_empty;       /* Its last field has no text. */
    bool has_inner_quotes; /* Some field needs csv_unescape. */
} csv_row;

/* Words for a fault in the quotes. */
const char *csv_quote_problem(csv_row_outcome outcome);
extern const char csv_quote_advice[];

ALWAYS_INLINE bool csv_is_line_end(char c) { return c == '\n' || c == '\r'; }

/* Splits the row that starts at `at` of padded text, and stores its first `span_capacity` fields. */
csv_row csv_split_row(const csv_dialect *dialect, slice text, size_t at, bool is_last, csv_span *spans,
                      size_t span_capacity);
/* Where the line after the one that holds `at` starts, or SIZE_MAX if more text is needed to tell. */
size_t csv_next_line(slice text, size_t at, bool is_last);

/* A field's text inside its quotes, if it has any. */
ALWAYS_INLINE slice csv_span_text(const char *text, csv_span span, char quote, bool *is_quoted) {
    uint32_t start = span.before + 1, size = span.end - start;
    *is_quoted = (text[start] == quote) & (size != 0);
    return (slice){text + start + *is_quoted, size - 2U * *is_quoted};
}
/* Writes what the inside of a quoted field stands for, which is no longer, and returns its size. */
size_t csv_unescape(const csv_dialect *dialect, slice inside, char *out);
