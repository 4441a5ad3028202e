/* The options of read_csv. */
#pragma once

#include "format/csv/csv_rows.h"
#include "format/csv/csv_values.h"
#include "scan/source.h"

typedef enum { HEADER_UNKNOWN, HEADER_PRESENT, HEADER_ABSENT } csv_header_choice;

typedef struct {
    /* An empty separator, and a quote or an escape of 0, are to be worked out. */
    csv_dialect dialect;
    csv_header_choice header;
    int64_t skipped_lines; /* Or -1, to look for titles. */
    bool detects, is_all_text, pads_short_rows, skips_faults, normalizes_names;
    const type *columns; /* Or NULL. */
    const slice *names;  /* Of the first columns. */
    size_t name_count;
    const field *types; /* With no names, those of the first columns. */
    size_t type_count;
    const slice *null_texts; /* If NULL, an empty cell is the one that stands for NULL. */
    size_t null_text_count;
    bool allows_quoted_nulls;
    csv_notation notation;
    const char *encoding;

} csv_options;

csv_options csv_read_options(builder *b, const source_args *args);
/* 0 if the option is not given, and CSV_NO_BYTE if it is empty. */
char csv_character_option(builder *b, const source_args *args, const char *name);
