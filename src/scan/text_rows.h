/* Rows as lines of text, for the sinks whose formats differ only in what stands around the values. */
#pragma once

#include "base/cpu.h"
#include "function/eval.h"
#include "vector/value_text.h"

typedef enum {
    CELL_INTEGER, /* Of up to 64 bits. */
    CELL_DOUBLE,
    CELL_DATE,
    CELL_TIMESTAMP,
    CELL_TEXT,
    CELL_WRITTEN_TEXT, /* What its writer gives, treated as text. */
    CELL_WRITTEN       /* What its writer gives, as it is. */
} cell_kind;

typedef struct {
    slice lead; /* All that stands between the previous value and this one. */
    cell_kind kind;
    value_writer write;
    bool is_always_special;
} text_column;

typedef struct text_layout {
    const text_column *columns;
    slice null_text, row_end;
    bool is_json;    /* Text and times stand in quotes, and JSON's bytes are the special ones. */
    char special[3]; /* Otherwise these and the line ends are, and so is text that is spelled as NULL is. */
    char quote;      /* If not 0, two of these stand for empty text where NULL is empty. */
    /* Writes special text, which is not padded, in at most `growth` times its size and two quotes. NULL if it fails. */
    char *(*put_special)(const struct text_layout *format, slice text, char *at, fletch_error *err);
    size_t growth;
} text_layout;

/* CELL_WRITTEN for the types that have no loop of their own. */
cell_kind cell_kind_of(const type *t);
/* As `sink_class.encode`. */
fletch_status text_rows_encode(const text_layout *format, const batch *rows, evaluator *ev, buf *out,
                               fletch_error *err);

/* ---- Between text_rows.c and its kernels ---- */

#define STRIP_ROWS 64 /* One word of validity. */

/* Some rows of one column. */
typedef struct {
    const text_column *column;
    const char *lead_end, *null_end; /* In the text of a row that is all NULL. */
    const type *type;
    const void *values; /* Views, if it has a writer. */
    uint32_t count;
    uint64_t valid;
} cell_strip;

/* What lies between two values of a line, NULLs included, is one stretch of the row that is all NULL. */
typedef struct {
    char *starts[STRIP_ROWS], *ends[STRIP_ROWS];
    const char *stretches[STRIP_ROWS]; /* Where the next one starts. */
} line_strip;

/* These scribble up to 128 bytes past what they write. */
typedef struct {
    /* Adds the room that each of these texts needs to `sizes`, and starts to fetch them. */
    void (*measure_texts)(const cell_strip *cells, size_t growth, size_t *sizes);
    fletch_status (*append_cells)(const text_layout *format, const cell_strip *cells, line_strip *lines,
                                  fletch_error *err);
    /* Copies the lines together, each with its last stretch. Returns the end. */
    char *(*join_lines)(const line_strip *lines, uint32_t count, const char *null_row_end, char *out);
} text_row_kernels;
SIMD_DECLARE(text_row_kernels, text_row_loops);
