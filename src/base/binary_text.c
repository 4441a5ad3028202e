#include "base/binary_text.h"

#define UUID_TOP_BIT ((u128)1 << 127)

char *format_hex(char *out, slice bytes, bool is_upper_case) {
    const char *digits = is_upper_case ? "0123456789ABCDEF" : "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];
        *out++ = digits[byte >> 4];
        *out++ = digits[byte & 15];
    }
    return out;
}

/* The byte that two digits stand for, or -1. */
ALWAYS_INLINE int hex_pair_value(char first, char second) {
    int high = hex_digit_value(first), low = hex_digit_value(second);
    return (high | low) < 0 ? -1 : high << 4 | low;
}

char *parse_hex(slice text, char *out) {
    for (size_t low = 1 - text.size % 2; low < text.size; low += 2) {
        int byte = hex_pair_value(low ? text.data[low - 1] : '0', text.data[low]);
        if (byte < 0) return NULL;
        *out++ = (char)byte;
    }
    return out;
}

ALWAYS_INLINE void put_base64_group(char *out, uint32_t bits) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (int i = 0; i < 4; i++) out[i] = digits[bits >> (18 - 6 * i) & 63];
}

char *format_bits(char *out, slice bytes) {
    for (size_t i = 0; i < 8 * bytes.size; i++) *out++ = (char)('0' + ((uint8_t)bytes.data[i / 8] >> (7 - i % 8) & 1));
    return out;
}

char *parse_bits(slice text, char *out) {
    unsigned byte = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '0' && text.data[i] != '1') return NULL;
        byte = byte << 1 | (text.data[i] & 1);
        if ((text.size - i) % 8 == 1) *out++ = (char)byte;
    }
    return out;
}

char *format_base64(char *out, slice bytes) {
    const uint8_t *at = (const uint8_t *)bytes.data;
    size_t left = bytes.size;
    for (; left >= 3; left -= 3, at += 3, out += 4) put_base64_group(out, (uint32_t)(at[0] << 16 | at[1] << 8 | at[2]));
    if (left == 0) return out;
    put_base64_group(out, (uint32_t)(at[0] << 16 | (left == 2 ? at[1] << 8 : 0)));
    if (left == 1) out[2] = '=';
    out[3] = '=';
    return out + 4;
}

ALWAYS_INLINE int base64_digit_value(char c) {
    if (ascii_is_letter(c)) return c >= 'a' ? c - 'a' + 26 : c - 'A';
    if (ascii_is_digit(c)) return c - '0' + 52;
    return c == '+' ? 62 : c == '/' ? 63 : -1;
}

char *parse_base64(slice text, char *out) {
    if (text.size % 4) return NULL;
    for (int padding = 0; padding < 2 && slice_ends_with(text, SLICE("=")); padding++) text.size--;
    uint32_t bits = 0, bit_count = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = base64_digit_value(text.data[i]);
        if (digit < 0) return NULL;
        bits = bits << 6 | (uint32_t)digit;
        bit_count += 6;
        if (bit_count < 8) continue;
        bit_count -= 8;
        *out++ = (char)(bits >> bit_count);
    }
    return out;
}

char *format_blob(char *out, slice bytes) {
    for (size_t i = 0; i < bytes.size; i++) {
        char c = bytes.data[i];
        if (c >= ' ' && c <= '~' && c != '\\' && c != '\'' && c != '"')
            *out++ = c;
        else
            out = format_hex(mempcpy(out, "\\x", 2), (slice){&c, 1}, true);
    }
    return out;
}

char *parse_blob(slice text, char *out) {
    for (size_t i = 0; i < text.size; i++) {
        int byte = (uint8_t)text.data[i];
        if (byte >= 0x80) return NULL;
        if (byte == '\\') {
            if (text.size - i < 4 || text.data[i + 1] != 'x') return NULL;
            byte = hex_pair_value(text.data[i + 2], text.data[i + 3]);
            if (byte < 0) return NULL;
            i += 3;
        }
        *out++ = (char)byte;
    }
    return out;
}

char *format_uuid(char *out, i128 uuid) {
    static const uint8_t group_bytes[] = {4, 2, 2, 2, 6};
    u128 bits = (u128)uuid ^ UUID_TOP_BIT;
    char bytes[16];
    store_u64(bytes, __builtin_bswap64((uint64_t)(bits >> 64)));
    store_u64(bytes + 8, __builtin_bswap64((uint64_t)bits));
    for (size_t group = 0, at = 0; group < COUNT_OF(group_bytes); at += group_bytes[group++]) {
        if (group) *out++ = '-';
        out = format_hex(out, (slice){bytes + at, group_bytes[group]}, false);
    }
    return out;
}

bool parse_uuid(slice text, i128 *out) {
    if (slice_starts_with(text, SLICE("{")) && slice_ends_with(text, SLICE("}")))
        text = (slice){text.data + 1, text.size - 2};
    u128 bits = 0;
    size_t digit_count = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '-') continue;
        int digit = hex_digit_value(text.data[i]);
        if (digit < 0) return false;
        bits = bits << 4 | (unsigned)digit;
        digit_count++;
    }
    *out = (i128)(bits ^ UUID_TOP_BIT);
    return digit_count == 32;
}
