/* Bytes to and from text: hexadecimal, base64, UTF-8, URLs, and MD5. */
#include "base/binary_text.h"
#include "base/text_kernels.h"
#include "function/text/md5.h"
#include "function/text/text.h"

/* Writes the result for one string and returns its end, or NULL if the string is malformed. */
typedef char *(*converter)(slice from, char *to);

/* `most_bytes` bounds the size of a result, and `form` names what a malformed string fails to be. */
ALWAYS_INLINE fletch_status convert(const fn_call *call, converter write, uint64_t (*most_bytes)(slice),
                                    const char *form, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice from = text_arg(call, 0, row);
        char *room;
        TRY(text_alloc(call, most_bytes(from), &room));
        const char *end = write(from, room);
        if (!end) return FN_FAIL(call, "cannot read \"%s\" as %s", EXCERPT(from), form);
        text_set(out, row, slice_between(room, end));
    }
    return FLETCH_OK;
}

static uint64_t same_size(slice from) { return from.size; }
static bool is_utf8(slice bytes) { return SIMD_PICK(text_kernels)->valid_utf8_bytes(bytes) == bytes.size; }

static uint64_t hex_size(slice from) { return 2 * (uint64_t)from.size; }
static char *write_hex(slice from, char *to) { return format_hex(to, from, true); }
static fletch_status to_hex(const fn_call *call, vec *out) { return convert(call, write_hex, hex_size, "bytes", out); }
static fletch_status from_hex(const fn_call *call, vec *out) {
    return convert(call, parse_hex, same_size, "hexadecimal", out);
}

/* A negative number is shown in two's complement. */
static fletch_status integer_to_hex(const fn_call *call, vec *out) {
    const vec *numbers = &call->args[0];
    FOR_EACH_VALID (out, row) {
        u128 rest = (u128)vec_integer(numbers, row);
        if (numbers->type->id == TYPE_BIGINT) rest = (uint64_t)rest;
        char digits[32], *end = digits + sizeof digits, *start = end;
        do *--start = "0123456789ABCDEF"[rest % 16];
        while (rest /= 16);
        TRY(vec_set_text(out, row, slice_between(start, end), call->mem, call->err));
    }
    return FLETCH_OK;
}

static uint64_t base64_size(slice from) { return base64_text_bytes(from.size); }
static char *write_base64(slice from, char *to) { return format_base64(to, from); }
static fletch_status to_base64(const fn_call *call, vec *out) {
    return convert(call, write_base64, base64_size, "bytes", out);
}
static fletch_status from_base64(const fn_call *call, vec *out) {
    return convert(call, parse_base64, same_size, "base64", out);
}

static fletch_status encode(const fn_call *call, vec *out) {
    memcpy(out->data, call->args[0].data, call->row_count * sizeof(str));
    return FLETCH_OK;
}

static fletch_status decode(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice bytes = text_arg(call, 0, row);
        if (!is_utf8(bytes)) return FN_FAIL(call, "cannot read \"%s\" as UTF-8", EXCERPT(bytes));
    }
    return encode(call, out);
}

/* What RFC 3986 calls unreserved. */
static bool is_plain_in_url(char c) { return text_is_word_byte(c) || c == '-' || c == '.' || c == '~'; }

static uint64_t url_size(slice from) {
    uint64_t size = 0;
    for (size_t i = 0; i < from.size; i++) size += is_plain_in_url(from.data[i]) ? 1 : 3;
    return size;
}

static char *write_url(slice from, char *to) {
    for (const char *at = from.data; at < slice_end(from); at++) {
        bool is_plain = is_plain_in_url(*at);
        *to++ = (char)(is_plain ? *at : '%');
        if (!is_plain) to = format_hex(to, (slice){at, 1}, true);
    }
    return to;
}

/* A % that two hexadecimal digits do not follow stands for itself. */
static char *read_url(slice from, char *to) {
    char *end = to;
    for (size_t i = 0; i < from.size; i++, end++) {
        if (from.data[i] == '%' && i + 2 < from.size && parse_hex((slice){from.data + i + 1, 2}, end))
            i += 2;
        else
            *end = from.data[i];
    }
    slice decoded = slice_between(to, end);
    return decoded.size == from.size || is_utf8(decoded) ? end : NULL;
}

static fletch_status url_encode(const fn_call *call, vec *out) {
    return convert(call, write_url, url_size, "text", out);
}
static fletch_status url_decode(const fn_call *call, vec *out) {
    return convert(call, read_url, same_size, "percent-encoded UTF-8", out);
}

static uint64_t md5_size(UNUSED slice from) { return 2 * (uint64_t)MD5_BYTES; }

static char *write_md5(slice from, char *to) {
    char digest[MD5_BYTES];
    md5_digest(from, digest);
    return format_hex(to, (slice){digest, sizeof digest}, false);
}

static fletch_status md5(const fn_call *call, vec *out) { return convert(call, write_md5, md5_size, "bytes", out); }

static const fn_def functions[] = {
    {"hex to_hex",
     {TYPE_VARCHAR},
     TYPE_VARCHAR,
     to_hex,
     .usage = "hex(value)",
     .about = "The bytes of text or a BLOB, or an integer, in hexadecimal.",
     .example = "hex('Hi')",
     .example_result = "4869"},
    {"hex to_hex", {TYPE_BLOB}, TYPE_VARCHAR, to_hex},
    {"hex to_hex", {TYPE_BIGINT}, TYPE_VARCHAR, integer_to_hex},
    {"hex to_hex", {TYPE_HUGEINT}, TYPE_VARCHAR, integer_to_hex},
    {"unhex from_hex",
     {TYPE_VARCHAR},
     TYPE_BLOB,
     from_hex,
     .usage = "unhex(text)",
     .about = "The BLOB that hexadecimal digits stand for.",
     .example = "unhex('4869')",
     .example_result = "Hi"},
    {"base64 to_base64",
     {TYPE_BLOB},
     TYPE_VARCHAR,
     to_base64,
     .usage = "base64(blob)",
     .about = "The bytes of a BLOB or of text, in base64.",
     .example = "base64('Hi'::BLOB)",
     .example_result = "SGk="},
    {"base64 to_base64", {TYPE_VARCHAR}, TYPE_VARCHAR, to_base64},
    {"from_base64",
     {TYPE_VARCHAR},
     TYPE_BLOB,
     from_base64,
     .usage = "from_base64(text)",
     .about = "The BLOB that base64 text stands for.",
     .example = "from_base64('SGk=')",
     .example_result = "Hi"},
    {"encode",
     {TYPE_VARCHAR},
     TYPE_BLOB,
     encode,
     .usage = "encode(text)",
     .about = "The text's UTF-8 bytes, as a BLOB.",
     .example = "encode('é')",
     .example_result = "\\xC3\\xA9"},
    {"decode",
     {TYPE_BLOB},
     TYPE_VARCHAR,
     decode,
     .usage = "decode(blob)",
     .about = "The text that a BLOB holds in UTF-8; other bytes are an error.",
     .example = "decode('\\xC3\\xA9'::BLOB)",
     .example_result = "é"},
    {"url_encode",
     {TYPE_VARCHAR},
     TYPE_VARCHAR,
     url_encode,
     .usage = "url_encode(text)",
     .about = "The text with percent escapes for all but letters, digits and -._~.",
     .example = "url_encode('a b/c')",
     .example_result = "a%20b%2Fc"},
    {"url_decode",
     {TYPE_VARCHAR},
     TYPE_VARCHAR,
     url_decode,
     .usage = "url_decode(text)",
     .about = "The text with its percent escapes decoded; a plus stays a plus.",
     .example = "url_decode('a%20b%2Fc')",
     .example_result = "a b/c"},
    {"md5",
     {TYPE_VARCHAR},
     TYPE_VARCHAR,
     md5,
     .usage = "md5(text)",
     .about = "The MD5 digest of text or a BLOB, in hexadecimal.",
     .example = "md5('abc')",
     .example_result = "900150983cd24fb0d6963f7d28e17f72"},
    {"md5", {TYPE_BLOB}, TYPE_VARCHAR, md5},
};

const fn_family text_encoding_functions = {"Encodings", functions, COUNT_OF(functions)};
