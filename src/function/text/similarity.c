/* How alike two texts are, by their characters. */
#include <stdlib.h>

#include "function/text/text.h"

typedef struct {
    uint32_t *codes;
    size_t count;
} characters;

/* Stores a row's result. `spare` has four zeroed words for each character of both texts, and 16 more. */
typedef fletch_status (*pair_function)(const fn_call *call, characters a, characters b, uint32_t *spare, vec *out,
                                       uint32_t row);

static characters decode(slice text, uint32_t *room) {
    characters decoded = {room, 0};
    for (const char *at = text.data; at < slice_end(text);) room[decoded.count++] = utf8_decode(&at);
    return decoded;
}

static fletch_status map_pairs(const fn_call *call, pair_function function, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice first = text_arg(call, 0, row), second = text_arg(call, 1, row);
        uint32_t *room =
            (uint32_t *)buf_reserve(&call->eval->text, (5 * (first.size + second.size) + 16) * sizeof *room);
        if (!room) return err_nomem(call->err);
        characters a = decode(first, room), b = decode(second, room + a.count);
        uint32_t *spare = memset(b.codes + b.count, 0, (4 * (a.count + b.count) + 16) * sizeof *room);
        TRY(function(call, a, b, spare, out, row));
    }
    return FLETCH_OK;
}

static fletch_status hamming_row(const fn_call *call, characters a, characters b, UNUSED uint32_t *spare, vec *out,
                                 uint32_t row) {
    if (a.count != b.count || !a.count)
        return FN_FAIL(call,
                       "cannot count the mismatches of \"%s\" and \"%s\": they must be equally long, and not empty",
                       EXCERPT(text_arg(call, 0, row)), EXCERPT(text_arg(call, 1, row)));
    int64_t count = 0;
    for (size_t i = 0; i < a.count; i++) count += a.codes[i] != b.codes[i];
    VEC_DATA(out, int64_t)[row] = count;
    return FLETCH_OK;
}

static int compare_codes(const void *first, const void *second) {
    return (int)*(const uint32_t *)first - (int)*(const uint32_t *)second;
}

/* Leaves the characters past ASCII, sorted and each once, and marks the others in `ascii`. */
static characters make_set(characters text, uint64_t ascii[2]) {
    size_t count = 0, distinct_count = 0;
    for (size_t i = 0; i < text.count; i++) {
        if (text.codes[i] < 0x80)
            bitmap_set(ascii, text.codes[i]);
        else
            text.codes[count++] = text.codes[i];
    }
    if (count > 1) qsort(text.codes, count, sizeof *text.codes, compare_codes);
    for (size_t i = 0; i < count; i++)
        if (!i || text.codes[i] != text.codes[i - 1]) text.codes[distinct_count++] = text.codes[i];
    return (characters){text.codes, distinct_count};
}

static fletch_status jaccard_row(const fn_call *call, characters a, characters b, UNUSED uint32_t *spare, vec *out,
                                 uint32_t row) {
    if (!a.count || !b.count) return FN_FAIL(call, "jaccard takes no empty text");
    uint64_t in_a[2] = {0}, in_b[2] = {0};
    a = make_set(a, in_a);
    b = make_set(b, in_b);
    size_t shared = 0;
    for (size_t i = 0; i < a.count; i++)
        shared += bsearch(&a.codes[i], b.codes, b.count, sizeof *b.codes, compare_codes) != NULL;
    size_t all = a.count + b.count - shared + count_bits(in_a[0] | in_b[0]) + count_bits(in_a[1] | in_b[1]);
    shared += count_bits(in_a[0] & in_b[0]) + count_bits(in_a[1] & in_b[1]);
    VEC_DATA(out, double)[row] = (double)shared / (double)all;
    return FLETCH_OK;
}

/* Those that follow take time in proportion to the product of the lengths, so they look out for a cancellation. */

static fletch_status find_jaro(const fn_call *call, characters a, characters b, uint32_t *spare, double *out) {
    uint32_t *is_taken = spare, *matches = spare + b.count;
    size_t half = MAX(a.count, b.count) / 2, reach = half ? half - 1 : 0, count = 0, unordered_count = 0;
    for (size_t i = 0; i < a.count; i++) {
        if (i % 256 == 255) TRY(env_check_cancel(call->eval->env, call->err));
        size_t at = i > reach ? i - reach : 0, end = MIN(b.count, i + reach + 1);
        while (at < end && (b.codes[at] != a.codes[i] || is_taken[at])) at++;
        if (at >= end) continue;
        is_taken[at] = true;
        matches[count++] = a.codes[i];
    }
    for (size_t i = 0; i < b.count; i++)
        if (is_taken[i]) unordered_count += b.codes[i] != *matches++;
    size_t ordered_count = count - unordered_count / 2;
    double found = (double)count;
    *out = count ? (found / (double)a.count + found / (double)b.count + (double)ordered_count / found) / 3 : 0;
    return FLETCH_OK;
}

static fletch_status store_score(const fn_call *call, double score, vec *out, uint32_t row) {
    VEC_DATA(out, double)[row] = call->arg_count > 2 && score < VEC_AT(&call->args[2], double, row) ? 0 : score;
    return FLETCH_OK;
}

static fletch_status jaro_row(const fn_call *call, characters a, characters b, uint32_t *spare, vec *out,
                              uint32_t row) {
    double score;
    TRY(find_jaro(call, a, b, spare, &score));
    return store_score(call, score, out, row);
}

static fletch_status jaro_winkler_row(const fn_call *call, characters a, characters b, uint32_t *spare, vec *out,
                                      uint32_t row) {
    double score;
    TRY(find_jaro(call, a, b, spare, &score));
    size_t prefix = 0;
    while (prefix < MIN(MIN(a.count, b.count), 4) && a.codes[prefix] == b.codes[prefix]) prefix++;
    return store_score(call, score > 0.7 ? score + (double)prefix * 0.1 * (1 - score) : score, out, row);
}

/* Characters may come between two that are swapped. The cheapest edit never has some on both sides, so it is enough to
 * remember, for this row and for each column, the cost before the last match there (Zhao and Sahni, 2019). */
static fletch_status damerau_row(const fn_call *call, characters a, characters b, uint32_t *spare, vec *out,
                                 uint32_t row) {
    size_t width = b.count + 1;
    uint32_t *two_above = spare, *above = spare + width, *costs = above + width, *column_swaps = costs + width;
    const uint32_t none = UINT32_MAX / 2; /* A swap's cost is kept less its row or column, and so may wrap. */
    for (uint32_t k = 0; k < width; k++) {
        above[k] = k;
        column_swaps[k] = none;
    }
    for (uint32_t i = 1; i <= a.count; i++) {
        TRY(env_check_cancel(call->eval->env, call->err));
        uint32_t row_swap = none, *oldest = two_above;
        costs[0] = i;
        for (uint32_t k = 1; k < width; k++) {
            bool is_match = a.codes[i - 1] == b.codes[k - 1];
            uint32_t cost = MIN(above[k - 1] + !is_match, MIN(above[k], costs[k - 1]) + 1);
            if (k > 1 && b.codes[k - 2] == a.codes[i - 1]) cost = MIN(cost, column_swaps[k] + i);
            if (i > 1 && a.codes[i - 2] == b.codes[k - 1]) cost = MIN(cost, row_swap + k);
            if (is_match && k > 1) column_swaps[k] = above[k - 2] - i;
            if (is_match && i > 1) row_swap = two_above[k - 1] - k;
            costs[k] = cost;
        }
        two_above = above;
        above = costs;
        costs = oldest;
    }
    VEC_DATA(out, int64_t)[row] = above[b.count];
    return FLETCH_OK;
}

static fletch_status hamming(const fn_call *call, vec *out) { return map_pairs(call, hamming_row, out); }
static fletch_status jaccard(const fn_call *call, vec *out) { return map_pairs(call, jaccard_row, out); }
static fletch_status jaro(const fn_call *call, vec *out) { return map_pairs(call, jaro_row, out); }
static fletch_status jaro_winkler(const fn_call *call, vec *out) { return map_pairs(call, jaro_winkler_row, out); }
static fletch_status damerau(const fn_call *call, vec *out) { return map_pairs(call, damerau_row, out); }

static const fn_def functions[] = {
    {"damerau_levenshtein",
     {TYPE_VARCHAR, TYPE_VARCHAR},
     TYPE_BIGINT,
     damerau,
     .usage = "damerau_levenshtein(a, b)",
     .about = "As `levenshtein`, but swapping two neighbours is one edit too.",
     .example = "damerau_levenshtein('form', 'from')",
     .example_result = "1"},
    {"hamming mismatches",
     {TYPE_VARCHAR, TYPE_VARCHAR},
     TYPE_BIGINT,
     hamming,
     .usage = "hamming(a, b)",
     .about = "At how many places two equally long texts differ.",
     .example = "hamming('form', 'from')",
     .example_result = "2"},
    {"jaccard",
     {TYPE_VARCHAR, TYPE_VARCHAR},
     TYPE_DOUBLE,
     jaccard,
     .usage = "jaccard(a, b)",
     .about = "The share of their distinct characters that both texts have.",
     .example = "jaccard('duck', 'luck')",
     .example_result = "0.6"},
    {"jaro_similarity",
     {TYPE_VARCHAR, TYPE_VARCHAR},
     TYPE_DOUBLE,
     jaro,
     .usage = "jaro_similarity(a, b[, cutoff])",
     .about = "The Jaro similarity, from 0 to 1; below the cutoff it is 0.",
     .example = "round(jaro_similarity('martha', 'marhta'), 3)",
     .example_result = "0.944"},
    {"jaro_similarity", {TYPE_VARCHAR, TYPE_VARCHAR, TYPE_DOUBLE}, TYPE_DOUBLE, jaro},
    {"jaro_winkler_similarity",
     {TYPE_VARCHAR, TYPE_VARCHAR},
     TYPE_DOUBLE,
     jaro_winkler,
     .usage = "jaro_winkler_similarity(a, b[, cutoff])",
     .about = "The same, raised for a common start.",
     .example = "round(jaro_winkler_similarity('martha', 'marhta'), 3)",
     .example_result = "0.961"},
    {"jaro_winkler_similarity", {TYPE_VARCHAR, TYPE_VARCHAR, TYPE_DOUBLE}, TYPE_DOUBLE, jaro_winkler},
};

const fn_family similarity_functions = {"Similarity of texts", functions, COUNT_OF(functions)};
