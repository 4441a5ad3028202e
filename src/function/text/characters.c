/* Functions that count, convert or compare characters. */
#include <utf8proc.h>

#include "function/text/search.h"
#include "function/text/text.h"

fletch_status text_count_characters(const fn_call *call, vec *out) {
    SIMD_PICK(search_kernels)->length_each(&call->args[0], call->row_count, out->data);
    return FLETCH_OK;
}

ALWAYS_INLINE fletch_status scale_sizes(const fn_call *call, int64_t factor, vec *out) {
    const str *values = call->args[0].data;
    int64_t *sizes = out->data;
    for (uint32_t row = 0; row < call->row_count; row++) sizes[row] = values[row].size * factor;
    return FLETCH_OK;
}

fletch_status text_count_bytes(const fn_call *call, vec *out) { return scale_sizes(call, 1, out); }
fletch_status text_count_bits(const fn_call *call, vec *out) { return scale_sizes(call, 8, out); }

/* Case */

uint32_t text_lower_character(uint32_t code) {
    return code < 0x80 ? (uint32_t)ascii_lower((char)code) : (uint32_t)utf8proc_tolower((int32_t)code);
}

static uint32_t upper_character(uint32_t code) {
    return code < 0x80 ? (uint32_t)ascii_upper((char)code) : (uint32_t)utf8proc_toupper((int32_t)code);
}

/* Converts eight ASCII bytes. The two sums carry into a byte's top bit from the first letter and past the last. */
ALWAYS_INLINE uint64_t convert_word(uint64_t word, bool to_upper) {
    uint64_t ones = UINT64_C(0x0101010101010101), first = to_upper ? 'a' : 'A';
    uint64_t letters = (word + ones * (0x80 - first)) & ~(word + ones * (0x80 - first - 26)) & HIGH_BITS;
    return word ^ letters >> 2;
}

/* For eight bytes or more. False if they are not all ASCII, and `to` is then junk. */
ALWAYS_INLINE bool convert_ascii(slice text, bool to_upper, char *restrict to) {
    uint64_t bits = load_u64(slice_end(text) - 8);
    store_u64(to + text.size - 8, convert_word(bits, to_upper));
    for (size_t at = 0; at + 8 < text.size; at += 8) {
        uint64_t word = load_u64(text.data + at);
        bits |= word;
        store_u64(to + at, convert_word(word, to_upper));
    }
    return !(bits & HIGH_BITS);
}

static fletch_status convert_unicode(const fn_call *call, slice text, bool to_upper, vec *out, uint32_t row) {
    for (const char *at = text.data; at < slice_end(text);) {
        uint32_t code = utf8_decode(&at);
        text_append_character(&call->eval->text, to_upper ? upper_character(code) : text_lower_character(code));
    }
    return fn_take_text(call, out, row);
}

ALWAYS_INLINE fletch_status convert_case(const fn_call *call, bool to_upper, vec *out) {
    FOR_EACH_VALID (out, row) {
        const str *value = &VEC_AT(&call->args[0], str, row);
        if (value->size > STR_INLINE_BYTES) {
            char *room;
            TRY(text_alloc(call, value->size, &room));
            if (convert_ascii(str_slice(value), to_upper, room)) {
                text_set(out, row, (slice){room, value->size});
                continue;
            }
            arena_trim(call->mem, value->size, 0);
        } else if (!((value->head | value->tail) & HIGH_BITS)) {
            /* The size, at most 12, is no letter, so the view is converted whole. */
            VEC_DATA(out, str)
            [row] = (str){.head = convert_word(value->head, to_upper), .tail = convert_word(value->tail, to_upper)};
            continue;
        }
        TRY(convert_unicode(call, str_slice(value), to_upper, out, row));
    }
    return FLETCH_OK;
}

fletch_status text_upper(const fn_call *call, vec *out) { return convert_case(call, true, out); }
fletch_status text_lower(const fn_call *call, vec *out) { return convert_case(call, false, out); }

/* Code points */

static fletch_status first_code(const fn_call *call, int32_t if_empty, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        VEC_DATA(out, int32_t)[row] = text.size ? (int32_t)utf8_decode(&text.data) : if_empty;
    }
    return FLETCH_OK;
}

fletch_status text_ascii(const fn_call *call, vec *out) { return first_code(call, 0, out); }
fletch_status text_unicode(const fn_call *call, vec *out) { return first_code(call, -1, out); }

fletch_status text_chr(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        int64_t code = integer_arg(call, 0, row);
        if (!text_is_code_point(code))
            return FN_FAIL(call, "%lld is not the code point of a character", (long long)code);
        char bytes[STR_INLINE_BYTES];
        text_set(out, row, slice_between(bytes, utf8_encode(bytes, (uint32_t)code)));
    }
    return FLETCH_OK;
}

/* Normalizing */

#define MAX_DECOMPOSED 8 /* No character has a longer canonical decomposition than four. */

static int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

/* Sorts each run of combining marks by class, stably. utf8proc's own sort is quadratic; this takes a pass for each
 * class in the run, and Unicode has under sixty. */
static void order_marks(int32_t *codes, size_t count, int32_t *spare) {
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && combining_class(codes[end]);) end++;
        if (end - start < 2) continue;
        size_t placed = 0;
        for (int current = 0, next; placed < end - start; current = next) {
            next = INT32_MAX;
            for (size_t i = start; i < end; i++) {
                int class = combining_class(codes[i]);
                if (class == current) spare[placed++] = codes[i];
                if (class > current) next = MIN(next, class);
            }
        }
        memcpy(codes + start, spare, placed * sizeof *codes);
    }
}

/* Uses `scratch` for the code points. Calls that allocate are avoided, since utf8proc would use malloc. */
static fletch_status compose(const fn_call *call, slice text, utf8proc_option_t options, buf *scratch,
                             slice *composed) {
    buf_clear(scratch);
    for (const char *at = text.data; at < slice_end(text);) {
        int32_t parts[MAX_DECOMPOSED];
        ptrdiff_t count = utf8proc_decompose_char((int32_t)utf8_decode(&at), parts, MAX_DECOMPOSED, options, NULL);
        assert(count >= 0 && count <= MAX_DECOMPOSED);
        buf_append(scratch, parts, (size_t)count * sizeof *parts);
    }
    char *spare = buf_reserve(scratch, scratch->size + 1);
    if (!spare) return err_nomem(call->err);
    int32_t *codes = (int32_t *)scratch->data;
    size_t count = scratch->size / sizeof *codes;
    order_marks(codes, count, (int32_t *)spare);
    *composed = (slice){scratch->data, (size_t)utf8proc_reencode(codes, (ptrdiff_t)count, options)};
    return FLETCH_OK;
}

static fletch_status normalize(const fn_call *call, utf8proc_option_t options, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        if (text_is_ascii(text)) {
            text_set(out, row, text);
            continue;
        }
        TRY(compose(call, text, options, &call->eval->text, &text));
        TRY(vec_set_text(out, row, text, call->mem, call->err));
    }
    return FLETCH_OK;
}

fletch_status text_strip_accents(const fn_call *call, vec *out) {
    return normalize(call, UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_STRIPMARK, out);
}

fletch_status text_nfc_normalize(const fn_call *call, vec *out) {
    return normalize(call, UTF8PROC_STABLE | UTF8PROC_COMPOSE, out);
}

/* Edit distance */

/* Takes time in proportion to the product of the lengths, so it looks out for a cancellation. */
static fletch_status edit_distance(const fn_call *call, slice longer, slice shorter, int64_t *distance) {
    size_t width = text_length(shorter);
    uint32_t *codes = (uint32_t *)buf_reserve(&call->eval->text, (2 * width + 1) * sizeof *codes);
    if (!codes) return err_nomem(call->err);
    uint32_t *costs = codes + width; /* From the part of `longer` read so far, to each prefix of `shorter`. */
    for (size_t i = 0; i < width; i++) codes[i] = utf8_decode(&shorter.data);
    for (size_t i = 0; i <= width; i++) costs[i] = (uint32_t)i;
    for (const char *at = longer.data; at < slice_end(longer);) {
        TRY(env_check_cancel(call->eval->env, call->err));
        uint32_t code = utf8_decode(&at), diagonal = costs[0]++, left = costs[0];
        for (size_t i = 0; i < width; i++) {
            uint32_t above = costs[i + 1], without_left = MIN(diagonal + (codes[i] != code), above + 1);
            costs[i + 1] = left = MIN(without_left, left + 1);
            diagonal = above;
        }
    }
    *distance = costs[width];
    return FLETCH_OK;
}

fletch_status text_levenshtein(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice a = text_arg(call, 0, row), b = text_arg(call, 1, row);
        TRY(edit_distance(call, a.size < b.size ? b : a, a.size < b.size ? a : b, &VEC_DATA(out, int64_t)[row]));
    }
    return FLETCH_OK;
}
