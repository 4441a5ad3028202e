#include "format/display/table_fit.h"

#define GAP_WIDTH (1 + TABLE_CELL_FRAME_WIDTH)

static size_t total_width(const table_width *widths, size_t count) {
    size_t total = 1;
    for (size_t i = 0; i < count; i++) total += widths[i].given + TABLE_CELL_FRAME_WIDTH;
    return total;
}

/* Takes columns from the two ends in turn while they fit. The first is kept even if it must be squeezed. */
static size_t keep_outer_columns(table_width *widths, size_t count, size_t limit, size_t *used) {
    size_t frame = 1 + TABLE_CELL_FRAME_WIDTH + (count > 1 ? GAP_WIDTH : 0);
    widths[0].given = limit > frame ? MIN(widths[0].least, limit - frame) : 1;
    *used = frame + widths[0].given;
    size_t first_out = 1, end_out = count;
    for (bool is_progressing = true; is_progressing;) {
        is_progressing = false;
        for (int is_left = 0; is_left < 2 && first_out < end_out; is_left++) {
            size_t needed = widths[is_left ? first_out : end_out - 1].least + TABLE_CELL_FRAME_WIDTH;
            if (*used + needed > limit) continue;
            *used += needed;
            first_out += is_left;
            end_out -= !is_left;
            is_progressing = true;
        }
    }
    for (size_t i = first_out; i < end_out; i++) widths[i].given = 0;
    return end_out - first_out;
}

static void share_spare_width(table_width *widths, size_t count, size_t spare) {
    for (size_t before = 0; spare != before;) {
        before = spare;
        for (size_t i = 0; i < count && spare; i++) {
            if (widths[i].given == 0 || widths[i].given == widths[i].wanted) continue;
            widths[i].given++;
            spare--;
        }
    }
}

size_t table_fit(table_width *widths, size_t count, size_t limit) {
    for (size_t i = 0; i < count; i++) widths[i].given = widths[i].wanted;
    if (limit == 0 || count == 0 || total_width(widths, count) <= limit) return 0;
    for (size_t i = 0; i < count; i++) widths[i].given = widths[i].least;
    size_t used = total_width(widths, count);
    size_t left_out = used > limit ? keep_outer_columns(widths, count, limit, &used) : 0;
    if (used < limit) share_spare_width(widths, count, limit - used);
    return left_out;
}
