/* Functions that count or convert characters. */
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

/* The characters of up to three bytes, which nearly all scripts have, are looked up once. */
ALWAYS_INLINE uint32_t converted_character(uint32_t code, bool to_upper) {
    static _Atomic uint16_t known[2][0x10000];
    uint32_t converted = code < 0x10000 ? atomic_load_explicit(&known[to_upper][code], memory_order_relaxed) : 0;
    if (LIKELY(converted)) return converted;
    converted = to_upper ? upper_character(code) : text_lower_character(code);
    if ((code | converted) < 0x10000)
        atomic_store_explicit(&known[to_upper][code], (uint16_t)converted, memory_order_relaxed);
    return converted;
}

ALWAYS_INLINE size_t encoded_size(uint32_t code) {
    return 1 + (size_t)(code >= 0x80) + (size_t)(code >= 0x800) + (size_t)(code >= 0x10000);
}

#define UNCONVERTED 0xFF /* No byte of UTF-8. */

/* Converts the characters that are not ASCII where they stand. False if it marks one as UNCONVERTED instead, because
 * its other case has another size. */
static bool convert_in_place(char *text, size_t size, bool to_upper) {
    enum { PIECE_BYTES = 4096 };
    uint32_t starts[PIECE_BYTES + 64];
    bool is_complete = true;
    for (size_t first = 0; first < size; first += PIECE_BYTES) {
        slice piece = {text + first, MIN(size - first, PIECE_BYTES)};
        const uint32_t *end = SIMD_PICK(search_kernels)->list_wide_characters(piece, starts);
        for (const uint32_t *start = starts; start < end; start++) {
            const char *at = piece.data + *start;
            uint32_t code = utf8_decode(&at), converted = converted_character(code, to_upper);
            if (converted == code) continue;
            bool fits = encoded_size(converted) == encoded_size(code);
            if (fits)
                utf8_encode(text + first + *start, converted);
            else
                text[first + *start] = (char)UNCONVERTED;
            is_complete &= fits;
        }
    }
    return is_complete;
}

static fletch_status convert_by_characters(const fn_call *call, bool to_upper, vec *out, uint32_t row) {
    slice text = text_arg(call, 0, row);
    char *to = buf_reserve(&call->eval->text, text.size + text.size / 2); /* Two bytes may become three. */
    if (!to) return err_nomem(call->err);
    for (const char *at = text.data; at < slice_end(text);)
        to = utf8_encode(to, converted_character(utf8_decode(&at), to_upper));
    buf_commit(&call->eval->text, to);
    return fn_take_text(call, out, row);
}

static fletch_status convert_case(const fn_call *call, bool to_upper, vec *out) {
    const str *texts = call->args->data;
    uint64_t total_bytes = 0;
    FOR_EACH_VALID (out, row) total_bytes += texts[row].size;
    char *room = total_bytes < SIZE_MAX / 2 ? arena_alloc_padded(call->mem, (size_t)total_bytes) : NULL;
    if (!room) return err_nomem(call->err);
    bool is_complete = SIMD_PICK(search_kernels)->flip_case(call->args, call->row_count, to_upper ? 'a' : 'A', room) ||
                       convert_in_place(room, (size_t)total_bytes, to_upper);
    FOR_EACH_VALID (out, row) {
        VEC_DATA(out, str)[row] = str_of_padded(room, texts[row].size);
        if (!is_complete && memchr(room, UNCONVERTED, texts[row].size))
            TRY(convert_by_characters(call, to_upper, out, row));
        room += texts[row].size;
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

/* Whether it has only Latin, Cyrillic, kana, ideographs and Hangul syllables, which are composed and join no others. */
static bool is_plainly_composed(slice text) {
    for (const char *at = text.data; at < slice_end(text); at++) {
        if ((uint8_t)*at < 0xCC) continue; /* Before the first byte of U+0300. */
        const char *start = at;
        uint32_t code = utf8_decode(&start);
        if (!(code >= 0x400 && code <= 0x482) && !(code >= 0x3041 && code <= 0x3096) &&
            !(code >= 0x30A1 && code <= 0x30FC) && !(code >= 0x4E00 && code <= 0x9FFF) &&
            !(code >= 0xAC00 && code <= 0xD7A3))
            return false;
    }
    return true;
}

static fletch_status normalize(const fn_call *call, utf8proc_option_t options, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice text = text_arg(call, 0, row);
        if (text_is_ascii(text) || (!(options & UTF8PROC_STRIPMARK) && is_plainly_composed(text))) {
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
