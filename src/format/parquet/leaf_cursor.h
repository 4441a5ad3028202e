/* Reads chosen rows of one leaf, going forward through a row group, as bitmaps of levels and dense values.
 *
 * An entry is one pair of levels. A cursor does nothing until it is read, and then catches up: it passes over whole
 * pages where it can tell their rows, and over values without decoding them. */
#pragma once

#include "format/parquet/page_values.h"

/* Some rows, of which the first and the last are chosen. */
typedef struct {
    uint64_t first;
    uint32_t span, count;
    const uint64_t *chosen; /* `span` bits, or NULL for all. */
} pq_rows;

/* What is wanted of a leaf. */
typedef struct {
    const pq_leaf *leaf;
    uint8_t lowest_definition; /* Lower levels are not told apart. At least 1. */
    bool counts_entries;       /* Repetition levels are ignored, and each entry is taken for a row. */
    bool skips_values;
} pq_leaf_use;

/* The levels of some entries, as one bitmap (a plane) for each question that can be asked of a level. */
typedef struct {
    uint64_t *words;
    size_t plane_words;
    uint32_t count;
    uint8_t lowest_definition, definition_planes, repetition_planes;
} pq_levels;

/* The entries whose definition level is at least `level`; NULL for level 0. */
static inline uint64_t *pq_defined(const pq_levels *levels, unsigned level) {
    return level ? levels->words + (level - levels->lowest_definition) * levels->plane_words : NULL;
}
/* The entries whose repetition level is at most `level`; NULL if there is no higher one. */
static inline uint64_t *pq_starts(const pq_levels *levels, unsigned level) {
    if (level >= levels->repetition_planes) return NULL;
    return levels->words + (levels->definition_planes + level) * levels->plane_words;
}

/* It lasts for the batch, if its cursor is not read again. */
typedef struct {
    pq_levels levels;
    pq_values values;     /* One for each entry at the highest definition level. */
    uint64_t first_entry; /* Counted from the chunk's start. */
} pq_entries;

typedef struct {
    pq_hybrid runs;
    const char *bit_packed; /* Instead, if the page uses that encoding. */
} pq_level_reader;

typedef struct {
    pq_leaf_use use;
    const pq_context *context;
    pq_decoder decoder;
    bool has_begun, has_index;
    pq_offset_index index; /* Its pages from the current one on. */
    uint64_t row, entry;   /* How many have begun, and how many it has passed. */
    uint64_t row_count;

    /* The current page. */
    bool is_open;
    uint32_t undecoded_count;
    uint64_t page_end_row; /* UINT64_MAX if unknown. */
    pq_level_reader repetitions, definitions;
    pq_levels window; /* Its levels that were last decoded. */
    uint32_t window_at;
    bool is_all_defined; /* The window's entries are, so it has no definition planes. */
    buf window_bytes;
} pq_cursor;

pq_cursor pq_cursor_new(const pq_context *context, pq_leaf_use use);
void pq_cursor_release(pq_cursor *c);
/* Its next read is the first in whichever row group the context then names. */
static inline void pq_cursor_rewind(pq_cursor *c) { c->has_begun = false; }

/* The rows come after all that it has read in this row group. */
fletch_status pq_cursor_read(pq_cursor *c, pq_rows rows, pq_entries *out, fletch_error *err);
/* Passes `status` on. If that is FLETCH_DATA, it adds the cursor's column, row group and file to the message. */
fletch_status pq_cursor_place_error(const pq_cursor *c, fletch_status status, fletch_error *err);
