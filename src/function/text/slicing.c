/* Functions whose result is a part of their text. They copy nothing. */
#include <utf8proc.h>

#include "function/text/text.h"

/* The characters from index `start` up to `end`, counting from 0. What lies outside the text is left out. */
ALWAYS_INLINE slice characters_between(slice text, int64_t start, int64_t end) {
    start = MAX(start, 0);
    if (end <= start) return (slice){text.data, 0};
    return text_head(slice_after(text, text_head(text, (uint64_t)start).size), (uint64_t)(end - start));
}

/* SQL counts from 1, and backwards from -1. */
ALWAYS_INLINE int64_t index_of_position(slice text, int64_t position) {
    return position < 0 ? (int64_t)text_length(text) + position : position - 1;
}

ALWAYS_INLINE uint64_t magnitude(int64_t negative) { return 0 - (uint64_t)negative; }

fletch_status text_substr(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        int64_t start = index_of_position(text, integer_arg(call, 1, row)), end = INT64_MAX;
        if (call->arg_count == 3 && __builtin_add_overflow(start, integer_arg(call, 2, row), &end))
            end = start < 0 ? INT64_MIN : INT64_MAX;
        text_set(out, row, characters_between(text, MIN(start, end), MAX(start, end)));
    }
    return FLETCH_OK;
}

fletch_status text_left(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        int64_t count = integer_arg(call, 1, row);
        text_set(out, row,
                 count < 0 ? slice_between(text.data, text_tail(text, magnitude(count)).data)
                           : text_head(text, (uint64_t)count));
    }
    return FLETCH_OK;
}

fletch_status text_right(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        int64_t count = integer_arg(call, 1, row);
        text_set(out, row,
                 count < 0 ? slice_after(text, text_head(text, magnitude(count)).size)
                           : text_tail(text, (uint64_t)count));
    }
    return FLETCH_OK;
}

ALWAYS_INLINE fletch_status slice_inclusive(const fn_call *call, size_t last_arg, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        int64_t last = integer_arg(call, last_arg, row);
        int64_t end = last == -1 ? INT64_MAX : index_of_position(text, last) + 1;
        text_set(out, row, characters_between(text, index_of_position(text, integer_arg(call, 1, row)), end));
    }
    return FLETCH_OK;
}

fletch_status text_slice(const fn_call *call, vec *out) { return slice_inclusive(call, 2, out); }
fletch_status text_character_at(const fn_call *call, vec *out) { return slice_inclusive(call, 1, out); }

/* `listed` is NULL to trim spaces: those of Unicode, but not tabs or line ends. */
ALWAYS_INLINE bool is_trimmed(slice character, const slice *listed) {
    if (listed) return memmem(listed->data, listed->size, character.data, character.size) != NULL;
    if (character.size == 1) return character.data[0] == ' ';
    return utf8proc_category((int32_t)utf8_decode(&character.data)) == UTF8PROC_CATEGORY_ZS;
}

ALWAYS_INLINE fletch_status trim(const fn_call *call, bool trims_start, bool trims_end, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row), characters = text_arg(call, call->arg_count - 1, row);
        const slice *listed = call->arg_count == 2 ? &characters : NULL;
        while (trims_start && text.size && is_trimmed((slice){text.data, character_size(text.data[0])}, listed))
            text = slice_after(text, character_size(text.data[0]));
        while (trims_end && text.size && is_trimmed(text_tail(text, 1), listed)) text.size -= text_tail(text, 1).size;
        text_set(out, row, text);
    }
    return FLETCH_OK;
}

fletch_status text_trim(const fn_call *call, vec *out) { return trim(call, true, true, out); }
fletch_status text_ltrim(const fn_call *call, vec *out) { return trim(call, true, false, out); }
fletch_status text_rtrim(const fn_call *call, vec *out) { return trim(call, false, true, out); }
