#include "format/csv/csv_rows.h"

const char csv_quote_advice[] = "escape = '\\' reads \\\" as a quote, and quote = '' reads quotes as ordinary text";

const char *csv_quote_problem(csv_row_outcome outcome) {
    return outcome == ROW_OPEN_QUOTE ? "a quote is never closed" : "text follows the closing quote of a field";
}

/* The lowest set bit, if any, is in the first byte of `word` that equals `byte`. */
ALWAYS_INLINE uint64_t first_match(uint64_t word, char byte) {
    uint64_t differences = word ^ (EVERY_BYTE * (uint8_t)byte);
    return (differences - EVERY_BYTE) & ~differences & (EVERY_BYTE << 7);
}

/* The first place from `at` that holds one of four bytes, or the end of the text. */
ALWAYS_INLINE size_t find_any(slice text, size_t at, char a, char b, char c, char d) {
    for (; at < text.size; at += 8) {
        uint64_t word = load_u64(text.data + at);
        uint64_t matches = first_match(word, a) | first_match(word, b) | first_match(word, c) | first_match(word, d);
        if (matches) return MIN(at + lowest_bit(matches) / 8, text.size);
    }
    return text.size;
}

size_t csv_next_line(slice text, size_t at, bool is_last) {
    at = find_any(text, at, '\n', '\r', '\n', '\r');
    if (at < text.size && text.data[at] == '\n') return at + 1;
    if (at + 1 >= text.size) return is_last ? text.size : SIZE_MAX; /* An LF may yet follow a CR. */
    return at + 1 + (text.data[at + 1] == '\n');
}

ALWAYS_INLINE bool is_separator_at(const csv_dialect *dialect, slice text, size_t at) {
    if (at == text.size || text.data[at] != dialect->separator.data[0]) return false;
    return dialect->separator.size == 1 || slice_starts_with(slice_after(text, at), dialect->separator);
}

ALWAYS_INLINE bool is_comment_at(const csv_dialect *dialect, slice text, size_t at) {
    return dialect->comment != CSV_NO_BYTE && at < text.size && text.data[at] == dialect->comment;
}

ALWAYS_INLINE bool is_field_end(const csv_dialect *dialect, slice text, size_t at) {
    return is_separator_at(dialect, text, at) || at == text.size || csv_is_line_end(text.data[at]) ||
           is_comment_at(dialect, text, at);
}

ALWAYS_INLINE size_t skip_spaces(const csv_dialect *dialect, slice text, size_t at) {
    while (at < text.size && text.data[at] == ' ' && !is_separator_at(dialect, text, at)) at++;
    return at;
}

ALWAYS_INLINE size_t bare_field_end(const csv_dialect *dialect, slice text, size_t at) {
    for (;; at++) {
        at = find_any(text, at, dialect->separator.data[0], '\n', '\r', dialect->comment);
        if (is_field_end(dialect, text, at)) return at;
    }
}

ALWAYS_INLINE bool starts_escape(const csv_dialect *dialect, slice text, size_t at) {
    if (at + 1 >= text.size) return false;
    char first = text.data[at], second = text.data[at + 1];
    return first == dialect->quote ? second == first
                                   : first == dialect->escape && (second == first || second == dialect->quote);
}

/* The closing quote of the field whose inside starts at `at`, or the end of the text. */
ALWAYS_INLINE size_t closing_quote(const csv_dialect *dialect, slice text, size_t at, bool *has_inner_quotes) {
    for (;; at++) {
        at = find_any(text, at, dialect->quote, dialect->escape, dialect->quote, dialect->escape);
        if (starts_escape(dialect, text, at)) {
            *has_inner_quotes = true;
            at++;
        } else if (at == text.size || text.data[at] == dialect->quote) {
            return at;
        }
    }
}

static csv_row faulty_row(csv_row_outcome outcome, slice text, size_t quote_at, size_t fault_at, bool is_last) {
    /* What looks stray may be the start of a long separator, until its line is whole. */
    if (csv_next_line(text, fault_at, is_last) == SIZE_MAX) return (csv_row){ROW_UNFINISHED};
    return (csv_row){outcome, .next = csv_next_line(text, quote_at, is_last), .quote_at = quote_at};
}

csv_row csv_split_row(const csv_dialect *shared, slice text, size_t at, bool is_last, csv_span *spans,
                      size_t span_capacity) {
    const csv_dialect copy = *shared, *dialect = &copy; /* Stores to `spans` cannot change a local. */
    csv_row row = {.is_comment = is_comment_at(dialect, text, at)};
    size_t row_start = at, text_bytes = 0;
    for (;;) {
        size_t start = at, end;
        if (at < text.size && text.data[at] == dialect->quote) {
            end = closing_quote(dialect, text, at + 1, &row.has_inner_quotes) + 1;
            if (end > text.size) return faulty_row(ROW_OPEN_QUOTE, text, start, text.size, is_last);
            at = skip_spaces(dialect, text, end);
            if (!is_field_end(dialect, text, at)) return faulty_row(ROW_STRAY_TEXT, text, start, at, is_last);
            row.quoted_count++;
        } else {
            at = end = bare_field_end(dialect, text, at);
        }
        if (row.field_count < span_capacity) spans[row.field_count] = (csv_span){(uint32_t)start - 1, (uint32_t)end};
        row.field_count++;
        text_bytes += end - start;
        row.ends_empty = end == start;
        if (!is_separator_at(dialect, text, at)) break;
        at += dialect->separator.size;
        if (dialect->skips_spaces) at = skip_spaces(dialect, text, at);
    }
    row.is_empty = text_bytes == 0 ||
                   (row.field_count == 1 && slice_trim((slice){text.data + row_start, at - row_start}).size == 0);
    row.next = csv_next_line(text, at, is_last);
    if (row.next == SIZE_MAX) row.outcome = ROW_UNFINISHED;
    return row;
}

size_t csv_unescape(const csv_dialect *dialect, slice inside, char *out) {
    size_t size = 0;
    for (size_t at = 0; at < inside.size; at++) {
        at += starts_escape(dialect, inside, at);
        out[size++] = inside.data[at];
    }
    return size;
}
