/* Each likely dialect splits the head into rows, and the one that gives the most regular table wins. A wrong choice
 * must fail loudly rather than lose rows, so the rules for skipping a row as a title are narrow. */
#include "format/csv/csv_sniff.h"

#include <float.h>

#include "base/number_text.h"
#include "base/words.h"

#define MAX_TITLE_ROWS 64
#define STUDIED_ROWS (MAX_TITLE_ROWS + 32)
#define STUDIED_CELLS 128 /* Of each row. */
#define TYPED_ROWS 24     /* So many rows under a header show the types of its columns. */
#define ENOUGH_ROWS 4

typedef enum { CELL_UNSEEN, CELL_EMPTY, CELL_NULL_WORD, CELL_VALUE, CELL_TEXT } cell_kind;

typedef struct {
    size_t start, next;
    size_t width; /* 0 if it is malformed. */
    bool follows_blank, ends_empty;
    csv_span spans[STUDIED_CELLS];
    uint8_t kinds[STUDIED_CELLS];
} studied_row;

/* The head as one dialect splits it. Blank rows are left out. */
typedef struct {
    const csv_options *options;
    slice head;
    bool is_last;
    size_t start; /* Past the lines that `skip` and `sep=` take. */
    csv_dialect dialect;
    studied_row *rows;
    size_t row_count;
    size_t fault_count, quoted_count, widest; /* In all of the head. */
} survey;

static void split_head(survey *s, csv_dialect dialect) {
    *s = (survey){s->options, s->head, s->is_last, s->start, dialect, s->rows};
    bool follows_blank = false;
    for (size_t at = s->start; at < s->head.size;) {
        studied_row *studied = s->row_count < STUDIED_ROWS ? &s->rows[s->row_count] : NULL;
        csv_row row = csv_split_row(&dialect, s->head, at, s->is_last, studied ? studied->spans : NULL,
                                    studied ? STUDIED_CELLS : 0);
        if (row.outcome == ROW_UNFINISHED) break;
        s->fault_count += row.outcome != ROW_WHOLE;
        s->quoted_count += row.quoted_count;
        if (!row.is_empty) s->widest = MAX(s->widest, row.field_count);
        if (studied && !row.is_empty) {
            studied->start = at;
            studied->next = row.next;
            studied->width = row.field_count;
            studied->follows_blank = follows_blank;
            studied->ends_empty = row.ends_empty;
            memset(studied->kinds, CELL_UNSEEN, sizeof studied->kinds);
            s->row_count++;
        }
        follows_blank = row.is_empty;
        at = row.next;
    }
}

static size_t cell_count(const studied_row *row) { return MIN(row->width, STUDIED_CELLS); }

static slice cell_text(const survey *s, const studied_row *row, size_t column) {
    bool is_quoted;
    return slice_trim(csv_span_text(s->head.data, row->spans[column], s->dialect.quote, &is_quoted));
}

/* Codes and prices count as values too: anything with digits and no letter. */
static cell_kind classify(const csv_options *options, slice text) {
    if (text.size == 0) return CELL_EMPTY;
    if (csv_is_null_word(text)) return CELL_NULL_WORD;
    for (size_t i = 0; i < options->null_text_count; i++)
        if (slice_equal(text, options->null_texts[i])) return CELL_NULL_WORD;
    bool has_digit = false, has_letter = false;
    for (size_t i = 0; i < text.size && !has_letter; i++) {
        has_digit |= ascii_is_digit(text.data[i]);
        has_letter = ascii_is_letter(text.data[i]) || (uint8_t)text.data[i] >= 0xE3 ||
                     ((uint8_t)text.data[i] >= 0xC3 && (uint8_t)text.data[i] < 0xE2);
    }
    if (has_digit && !has_letter) return CELL_VALUE;
    csv_value values[2];
    csv_fit fit = csv_read_value(&options->notation, text, FIT_TYPES, values);
    return !fit_any_types(fit) ? CELL_TEXT : fit & FIT_NO_VALUE ? CELL_NULL_WORD : CELL_VALUE;
}

static cell_kind kind_at(const survey *s, studied_row *row, size_t column) {
    if (column >= cell_count(row)) return CELL_EMPTY;
    if (row->kinds[column] == CELL_UNSEEN) row->kinds[column] = classify(s->options, cell_text(s, row, column));
    return row->kinds[column];
}

static size_t count_kind(const survey *s, studied_row *row, cell_kind kind) {
    size_t count = 0;
    for (size_t i = 0; i < cell_count(row); i++) count += kind_at(s, row, i) == kind;
    return count;
}

static size_t filled_count(const survey *s, studied_row *row) {
    return cell_count(row) - count_kind(s, row, CELL_EMPTY);
}

static bool has_values_below(const survey *s, size_t row, size_t column) {
    size_t value_count = 0, text_count = 0;
    for (size_t i = row + 1; i < MIN(s->row_count, row + 1 + TYPED_ROWS); i++) {
        cell_kind kind = kind_at(s, &s->rows[i], column);
        value_count += kind == CELL_VALUE;
        text_count += kind == CELL_TEXT;
    }
    return value_count > text_count;
}

/* The year that a cell holds, or 0. */
static int64_t year_at(const survey *s, size_t row, size_t column) {
    if (row >= s->row_count || column >= cell_count(&s->rows[row])) return 0;
    slice text = cell_text(s, &s->rows[row], column);
    int64_t year;
    return text.size == 4 && parse_int64(text, &year) && year >= 1800 && year <= 2100 ? year : 0;
}

/* As in country,2019,2020. */
static bool is_year_heading(const survey *s, size_t row, size_t column) {
    int64_t year = year_at(s, row, column);
    if (!year || year_at(s, row + 1, column)) return false;
    return year_at(s, row, column + 1) || (column > 0 && year_at(s, row, column - 1));
}

typedef struct {
    size_t names, values; /* Of a row's cells that stand above columns of values. */
} header_votes;

static header_votes vote_on(const survey *s, size_t row) {
    header_votes votes = {0};
    for (size_t i = 0; i < cell_count(&s->rows[row]); i++) {
        cell_kind kind = kind_at(s, &s->rows[row], i);
        if (kind < CELL_VALUE || !has_values_below(s, row, i)) continue;
        if (kind == CELL_TEXT || is_year_heading(s, row, i))
            votes.names++;
        else
            votes.values++;
    }
    return votes;
}

static bool names_columns(const type *columns, const csv_dialect *dialect, slice text, const csv_span *spans,
                          size_t count) {
    for (size_t i = 0; i < MIN(count, columns->field_count); i++) {
        bool is_quoted;
        slice name = slice_trim(csv_span_text(text.data, spans[i], dialect->quote, &is_quoted));
        if (!slice_equal_nocase(name, columns->fields[i].name)) return false;
    }
    return count > 0;
}

static bool is_header(const survey *s, size_t index) {
    const csv_options *options = s->options;
    studied_row *row = &s->rows[index];
    if (options->header != HEADER_UNKNOWN) return options->header == HEADER_PRESENT;
    if (options->columns && names_columns(options->columns, &s->dialect, s->head, row->spans, cell_count(row)))
        return true;
    header_votes votes = vote_on(s, index);
    if (votes.names || votes.values) return votes.names > votes.values;
    /* Text above text is a header, unless the user has named the columns otherwise. */
    if (options->name_count && row->width && slice_equal_nocase(cell_text(s, row, 0), options->names[0])) return true;
    return !options->columns && !options->name_count && count_kind(s, row, CELL_VALUE) == 0;
}

static size_t commonest_width(const survey *s) {
    size_t best = 0, best_count = 0;
    for (size_t i = 0; i < s->row_count; i++) {
        size_t width = s->rows[i].width, count = 0;
        if (width == best || width == 0) continue;
        for (size_t k = i; k < s->row_count; k++) count += s->rows[k].width == width;
        if (count < best_count || (count == best_count && width < best)) continue;
        best = width;
        best_count = count;
    }
    return best;
}

static bool is_hash_line(const survey *s, const studied_row *row) { return s->head.data[row->start] == '#'; }

/* As in "Exported:,2026-01-02". */
static bool is_labelled_value(const survey *s, studied_row *row) {
    return filled_count(s, row) == 2 && count_kind(s, row, CELL_VALUE) == 1 && kind_at(s, row, 0) == CELL_TEXT &&
           slice_ends_with(cell_text(s, row, 0), SLICE(":"));
}

/* Whether a row could be the first of a table of that width. */
static bool starts_table(const survey *s, size_t index, size_t width) {
    studied_row *row = &s->rows[index];
    bool has_width = row->width == width || (row->ends_empty && row->width == width + 1) ||
                     (row->width + 1 == width && index + 1 < s->row_count && s->rows[index + 1].ends_empty);
    if (!has_width || is_labelled_value(s, row)) return false;
    if (is_hash_line(s, row) && index + 1 < s->row_count)
        return !is_hash_line(s, row + 1) && vote_on(s, index + 1).names == 0;
    return 2 * filled_count(s, row) > cell_count(row);
}

/* What is known about the rows above a table. */
typedef struct {
    size_t table;
    bool is_plain_header; /* The table starts with names above values. */
    size_t busy_count;    /* Of the rows with more than one filled cell. Two may be a small table of their own. */
} preamble;

/* Whether the next row has a value of the same type in its second cell, as the rows of a table have. */
static bool has_like_value(const survey *s, size_t table, size_t index) {
    csv_fit fit = FIT_ANYTHING;
    for (size_t i = index; i <= index + 1; i++) {
        csv_value values[2];
        if (i == table || kind_at(s, &s->rows[i], 1) != CELL_VALUE) return false;
        fit &= csv_read_value(&s->options->notation, cell_text(s, &s->rows[i], 1), FIT_TYPES, values);
    }
    return fit_any_types(fit);
}

/* Whether the separator in this row parts two words. In one column it would be a decimal comma, or have a space after
 * it. */
static bool splits_text(const survey *s, size_t index) {
    return index < s->row_count && s->rows[index].width == 2 && !s->dialect.skips_spaces &&
           count_kind(s, &s->rows[index], CELL_TEXT) == 2;
}

/* Whether the row is no data. `is_set_apart` says that a blank row lies between it and the table. */
static bool is_title(const survey *s, const preamble *above, size_t index, bool is_set_apart) {
    studied_row *row = &s->rows[index], *first = &s->rows[above->table];
    if (is_hash_line(s, row)) return true;
    if (row->width == 0) return false;
    size_t filled = filled_count(s, row), value_count = count_kind(s, row, CELL_VALUE);
    slice label = cell_text(s, row, 0);
    if (filled == 1 && value_count == 0) {
        if (above->is_plain_header || is_set_apart) return true;
        /* A lone word may be a header that lacks names, or that of one column of phrases. */
        if (first->width <= 2 && !(memchr(label.data, ' ', label.size) && splits_text(s, above->table))) return false;
        return row->width == 1 ? !s->dialect.skips_spaces
                               : memchr(label.data, ' ', label.size) && is_header(s, above->table);
    }
    if (!above->is_plain_header) return false;
    if (filled == 1) return is_set_apart;
    if (value_count == 0 && (is_set_apart || (row->width == first->width && 2 * filled <= cell_count(row))))
        return true;
    if (kind_at(s, row, 0) != CELL_TEXT || 2 * value_count > filled) return false;
    if (slice_ends_with(label, SLICE(":"))) return true;
    if (above->busy_count == 1 && row->width != first->width) return true;
    /* Labels and their values, unless they look like an earlier table. */
    return is_set_apart && filled == 2 && !slice_equal_nocase(cell_text(s, &s->rows[0], 0), cell_text(s, first, 0)) &&
           !has_like_value(s, above->table, index);
}

/* The first row that is no title. */
static size_t find_table(const survey *s) {
    if (s->options->skipped_lines >= 0 || s->options->header == HEADER_ABSENT) return 0;
    size_t width = commonest_width(s), table = 0, limit = MIN(s->row_count, MAX_TITLE_ROWS + 1);
    while (table < limit && !starts_table(s, table, width)) table++;
    if (table == 0 || table == limit) return 0;
    header_votes votes = vote_on(s, table);
    preamble above = {table, .is_plain_header = votes.names > 0 && votes.values == 0};
    for (size_t i = 0; i < table; i++) above.busy_count += filled_count(s, &s->rows[i]) > 1;
    if (width == 1 && !is_hash_line(s, &s->rows[0])) return 0;
    for (size_t i = table, is_set_apart = false; i-- > 0;) {
        is_set_apart |= s->rows[i + 1].follows_blank;
        if (!is_title(s, &above, i, is_set_apart)) return 0;
    }
    return table;
}

/* Whether a space follows every separator. Numbers shed their spaces anyway, and are read faster as they are. */
static bool spaces_follow_separators(const survey *s) {
    size_t width = commonest_width(s), spaced_count = 0;
    bool has_text = false;
    for (size_t i = 0; i < s->row_count; i++) {
        studied_row *row = &s->rows[i];
        for (size_t k = 1; row->width == width && k < cell_count(row); k++) {
            uint32_t start = row->spans[k].before + 1;
            bool is_spaced = s->head.data[start - 1] == ' ';
            if (!is_spaced && start < row->spans[k].end && s->head.data[start] != s->dialect.quote) return false;
            if (!is_spaced) continue;
            spaced_count++;
            has_text = has_text || kind_at(s, row, k) == CELL_TEXT || s->head.data[start] == s->dialect.quote;
        }
    }
    return spaced_count > 0 && has_text;
}

static size_t count_of_width(const survey *s, size_t width) {
    size_t count = 0;
    for (size_t i = 0; i < s->row_count; i++) count += s->rows[i].width == width;
    return count;
}

static bool is_regular(const survey *s) {
    return s->fault_count == 0 && count_of_width(s, commonest_width(s)) == s->row_count;
}

static bool head_has(const survey *s, slice wanted) {
    return memmem(s->head.data + s->start, s->head.size - s->start, wanted.data, wanted.size);
}

static csv_dialect with_quote(const csv_options *options, csv_dialect dialect, char quote) {
    dialect.quote = quote;
    dialect.escape =
        options->dialect.escape && options->dialect.escape != CSV_NO_BYTE ? options->dialect.escape : quote;
    return dialect;
}

/* Whether each malformed row has an even number of quotes, so that none of them was left open. */
static bool has_only_paired_quotes(const survey *s) {
    for (size_t i = 0; i < s->row_count; i++) {
        size_t count = 0;
        for (size_t at = s->rows[i].start; !s->rows[i].width && at < s->rows[i].next; at++)
            count += s->head.data[at] == s->dialect.quote;
        if (count % 2) return false;
    }
    return true;
}

/* Leaves `s` split by the best way to quote that goes with the separator. */
static void choose_quoting(survey *s, slice separator) {
    const csv_options *options = s->options;
    csv_dialect best = {separator, .comment = options->dialect.comment};
    best = with_quote(options, best, options->dialect.quote ? options->dialect.quote : '"');
    split_head(s, best);
    if (separator.size == 1 && separator.data[0] != ' ' && head_has(s, (slice){(char[]){separator.data[0], ' '}, 2})) {
        /* Quoted separators would hide the spaces, so the rows are first split as if the answer were yes. */
        csv_dialect spaced = best;
        spaced.skips_spaces = true;
        split_head(s, spaced);
        if (spaces_follow_separators(s))
            best = spaced;
        else
            split_head(s, best);
    }
    if (!options->dialect.quote && s->quoted_count + s->fault_count == 0 && head_has(s, SLICE("'"))) {
        bool was_regular = is_regular(s);
        split_head(s, with_quote(options, best, '\''));
        bool is_habit = s->quoted_count >= 2 && 2 * s->quoted_count >= s->row_count;
        if (s->fault_count == 0 && (is_habit || (!was_regular && is_regular(s)))) return;
        split_head(s, best);
    }
    if (!options->dialect.escape && (s->fault_count || !is_regular(s)) &&
        head_has(s, (slice){(char[]){'\\', best.quote}, 2})) {
        size_t fault_count = s->fault_count;
        csv_dialect escaped = best;
        escaped.escape = '\\';
        split_head(s, escaped);
        if (s->fault_count < fault_count || is_regular(s)) return;
        split_head(s, best);
    }
    /* Much tab-separated text has no quoting at all. */
    if (!options->dialect.quote && s->fault_count && separator.data[0] == '\t' && has_only_paired_quotes(s)) {
        bool has_quoted_rows = s->quoted_count >= s->row_count;
        split_head(s, with_quote(options, best, CSV_NO_BYTE));
        if (has_quoted_rows || !is_regular(s)) split_head(s, best);
    }
}

typedef struct {
    double regular_share; /* Of the rows; 0 if the separator does not split the first. */
    double clean_share;   /* Of the cells: those that are quoted, or hold no other likely separator but in a number. */
    size_t width;
} score;

static bool is_clean(const survey *s, const studied_row *row, size_t column) {
    slice text = cell_text(s, row, column);
    if (s->head.data[(uint32_t)(row->spans[column].before + 1)] == s->dialect.quote) return true;
    bool has_separator = false;
    for (size_t i = 0; i < text.size; i++) has_separator |= text.data[i] && strchr(",;\t|\"", text.data[i]);
    csv_value values[2];
    return !has_separator || fit_any_types(csv_read_value(&s->options->notation, text, FIT_NUMBERS, values));
}

static score score_of(const survey *s) {
    size_t table = find_table(s);
    if (s->row_count == 0) return (score){0};
    size_t width = s->rows[table].width ? s->rows[table].width : commonest_width(s);
    /* A table under rows that cannot be skipped should fail, and not pass as one column of long lines. */
    if (width < 2)
        return (score){(commonest_width(s) > 2 && !s->dialect.skips_spaces) ||
                               (commonest_width(s) == 2 && splits_text(s, 1))
                           ? DBL_MIN
                           : 0};
    size_t regular_count = 0, clean_count = 0, seen_count = 1;
    for (size_t i = table; i < s->row_count; i++) {
        const studied_row *row = &s->rows[i];
        regular_count += row->width == width || (row->width == width + 1 && row->ends_empty) ||
                         (row->width + 1 == width && s->rows[table].ends_empty);
        for (size_t k = 0; i < table + ENOUGH_ROWS && k < cell_count(row); k++, seen_count++)
            clean_count += is_clean(s, row, k);
    }
    bool is_unwanted = s->options->columns && s->options->columns->field_count != width;
    return (score){(double)regular_count / (double)s->row_count / (is_unwanted ? STUDIED_ROWS : 1),
                   (double)(clean_count + 1) / (double)seen_count, width};
}

static bool is_better(score a, score b) {
    if (a.regular_share != b.regular_share) return a.regular_share > b.regular_share;
    return a.clean_share != b.clean_share ? a.clean_share > b.clean_share : a.width > b.width;
}

static slice usual_separator(const char *path) {
    slice extension = io_format_extension(path);
    return words_contain("tsv tab", extension) ? SLICE("\t") : slice_is(extension, "psv") ? SLICE("|") : SLICE(",");
}

/* In a file of one column a separator is a fault, unless it is plainly part of the values: most have one, as with a
 * decimal comma, or a space follows it, as in a name. */
static slice one_column_separator(survey *s, slice usual) {
    const csv_options *options = s->options;
    if (usual.data[0] == options->dialect.quote || usual.data[0] == options->dialect.comment) return CSV_NO_SEPARATOR;
    if (options->pads_short_rows || (options->columns && options->columns->field_count > 1)) return usual;
    choose_quoting(s, usual);
    return commonest_width(s) > 1 || head_has(s, (slice){(char[]){usual.data[0], ' '}, 2}) ? CSV_NO_SEPARATOR : usual;
}

static void choose_dialect(survey *s, const char *path) {
    static const slice separators[] = {{"\t", 1}, {";", 1}, {"|", 1}, {",", 1}};
    slice best = CSV_NO_SEPARATOR, usual = usual_separator(path);
    score best_score = {0};
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        char c = separators[i].data[0];
        if (c == s->options->dialect.quote || c == s->options->dialect.comment || !head_has(s, separators[i])) continue;
        choose_quoting(s, separators[i]);
        score candidate = score_of(s);
        bool is_usual = c == usual.data[0];
        if (is_usual && c != ',' && candidate.regular_share > 0) candidate.clean_share = 2;
        if (!is_better(candidate, best_score) && !(is_usual && candidate.width && !is_better(best_score, candidate)))
            continue;
        best = separators[i];
        best_score = candidate;
    }
    if (best_score.regular_share == 0) best = one_column_separator(s, usual);
    if (!slice_equal(best, s->dialect.separator)) choose_quoting(s, best);
}

static size_t skip_lines(const csv_options *options, slice text, bool is_last) {
    size_t at = 0;
    for (int64_t i = 0; i < options->skipped_lines && at != SIZE_MAX && !(is_last && at == text.size); i++)
        at = csv_next_line(text, at, is_last);
    return at;
}

/* Takes Excel's `sep=;` line, if the head starts with one. */
static slice take_separator_line(survey *s) {
    static const char known[] = ",;\t|:^~ ";
    slice rest = slice_after(s->head, s->start);
    size_t quotes = rest.size && rest.data[0] == '"', end = 5 + 2 * quotes;
    if (rest.size <= end || !slice_is((slice){rest.data + quotes, 4}, "sep=") || !csv_is_line_end(rest.data[end]))
        return (slice){0};
    const char *separator = memchr(known, rest.data[4 + quotes], sizeof known - 1);
    size_t next = csv_next_line(s->head, s->start, s->is_last);
    if (!separator || next == SIZE_MAX) return (slice){0};
    s->start = next;
    return (slice){separator, 1};
}

/* Settles the number of fields, where the header and the records differ by a trailing separator. */
static void measure_records(const survey *s, size_t table, bool has_header, csv_shape *shape) {
    const studied_row *first = &s->rows[table];
    size_t record_count = s->row_count - table - 1, longer_count = 0;
    for (size_t i = table + 1; i < s->row_count; i++)
        longer_count += s->rows[i].width == first->width + 1 && s->rows[i].ends_empty;
    bool is_header_longer = first->ends_empty && 2 * count_of_width(s, first->width - 1) > record_count;
    shape->field_count = first->width - (has_header && is_header_longer);
    shape->allows_empty_tail = has_header && (is_header_longer || 2 * longer_count > record_count);
    if (shape->pads_short_rows && !shape->allows_empty_tail && table == 0) shape->field_count = s->widest;
    if (!s->options->columns) return;
    shape->field_count = s->options->columns->field_count;
    shape->allows_empty_tail |= first->ends_empty && first->width == shape->field_count + 1;
}

csv_shape csv_declared_shape(const csv_options *options, const char *path) {
    csv_dialect dialect = options->dialect;
    if (dialect.separator.size == 0) dialect.separator = usual_separator(path);
    return (csv_shape){with_quote(options, dialect, dialect.quote ? dialect.quote : '"'),
                       options->columns ? options->columns->field_count : 0,
                       .pads_short_rows = options->pads_short_rows, .skips_faults = options->skips_faults,
                       .keeps_empty_rows = options->columns != NULL};
}

size_t csv_declared_start(const csv_options *options, const csv_dialect *dialect, slice text, bool is_last,
                          csv_span *spans) {
    size_t start = skip_lines(options, text, is_last);
    if (options->header == HEADER_ABSENT) return start;
    for (size_t at = start; at != SIZE_MAX && !(is_last && at == text.size);) {
        csv_row row = csv_split_row(dialect, text, at, is_last, spans, options->columns->field_count);
        if (row.outcome != ROW_WHOLE) return row.outcome == ROW_UNFINISHED ? SIZE_MAX : start;
        at = row.next;
        if (row.is_empty) continue;
        bool has_names = names_columns(options->columns, dialect, text, spans, row.field_count);
        return options->header == HEADER_PRESENT || has_names ? at : start;
    }
    return start;
}

fletch_status csv_sniff(const csv_options *options, const char *path, slice head, bool is_last, arena *scratch,
                        csv_layout *out, fletch_error *err) {
    *out = (csv_layout){csv_declared_shape(options, path), .needs_more_text = !is_last};
    survey s = {options, head, is_last, skip_lines(options, head, is_last)};
    if (s.start == SIZE_MAX) return FLETCH_OK;
    if (!(s.rows = arena_alloc(scratch, STUDIED_ROWS * sizeof *s.rows))) return err_nomem(err);
    slice separator = take_separator_line(&s);
    if (options->dialect.separator.size) separator = options->dialect.separator;
    if (separator.size)
        choose_quoting(&s, separator);
    else
        choose_dialect(&s, path);
    out->shape.dialect = s.dialect;
    out->shape.data_offset = out->first_row = out->titles_start = out->titles_end = s.start;
    if (s.row_count == 0) return FLETCH_OK;

    size_t table = find_table(&s);
    out->needs_more_text = !is_last && s.row_count < table + ENOUGH_ROWS;
    out->has_header = is_header(&s, table);
    out->first_row = s.rows[table].start;
    if (table > 0) {
        out->titles_start = s.rows[0].start;
        out->shape.data_offset = out->titles_end = s.rows[table].start;
    }
    if (out->has_header) out->shape.data_offset = s.rows[table].next;
    measure_records(&s, table, out->has_header, &out->shape);
    return FLETCH_OK;
}
