/* Counting and cutting text by graphemes: what a reader takes for one character, such as a letter with its accents. */
#include <utf8proc.h>

#include "function/text/text.h"

/* `text` is not empty. */
static size_t grapheme_size(slice text) {
    const char *at = text.data, *end = slice_end(text);
    if (text.size > 1 && (uint8_t)(at[0] | at[1]) < 0x80 && at[0] != '\r') return 1;
    int32_t state = 0, previous = (int32_t)utf8_decode(&at);
    while (at < end) {
        const char *next = at;
        int32_t code = (int32_t)utf8_decode(&next);
        if (utf8proc_grapheme_break_stateful(previous, code, &state)) break;
        previous = code;
        at = next;
    }
    return (size_t)(at - text.data);
}

static int64_t grapheme_count(slice text) {
    int64_t count = 0;
    for (; text.size; count++) text = slice_after(text, grapheme_size(text));
    return count;
}

static slice skip_graphemes(slice text, i128 count) {
    for (; count > 0 && text.size; count--) text = slice_after(text, grapheme_size(text));
    return text;
}

/* From index `start` up to `end`, counting from 0. What lies outside the text is left out. */
static slice graphemes_between(slice text, i128 start, i128 end) {
    text = skip_graphemes(text, start);
    return slice_between(text.data, skip_graphemes(text, end - MAX(start, 0)).data);
}

fletch_status text_count_graphemes(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) VEC_DATA(out, int64_t)[row] = grapheme_count(text_arg(call, 0, row));
    return FLETCH_OK;
}

fletch_status text_substr_graphemes(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        int64_t position = integer_arg(call, 1, row);
        i128 start = position < 0 ? grapheme_count(text) + position : position - 1;
        i128 end = call->arg_count == 3 ? start + integer_arg(call, 2, row) : INT64_MAX;
        text_set(out, row, graphemes_between(text, MIN(start, end), MAX(start, end)));
    }
    return FLETCH_OK;
}

fletch_status text_left_graphemes(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        int64_t count = integer_arg(call, 1, row);
        text_set(out, row, graphemes_between(text, 0, count < 0 ? grapheme_count(text) + count : count));
    }
    return FLETCH_OK;
}

fletch_status text_right_graphemes(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        i128 count = integer_arg(call, 1, row);
        text_set(out, row, skip_graphemes(text, count < 0 ? -count : grapheme_count(text) - count));
    }
    return FLETCH_OK;
}

/* Keeps each grapheme whole, so that an accent stays on its letter. */
fletch_status text_reverse(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        char *room;
        TRY(text_alloc(call, text.size, &room));
        if (text_is_ascii(text)) {
            for (size_t i = 0; i < text.size; i++) room[i] = text.data[text.size - 1 - i];
        } else {
            for (slice rest = text; rest.size;) {
                size_t size = grapheme_size(rest);
                memcpy(room + rest.size - size, rest.data, size);
                rest = slice_after(rest, size);
            }
        }
        text_set(out, row, (slice){room, text.size});
    }
    return FLETCH_OK;
}
