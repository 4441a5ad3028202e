#include "function/window.h"

#include "base/words.h"

const window_def window_defs[WINDOW_AGGREGATE] = {
    [WINDOW_ROW_NUMBER] = {"row_number", 0, 0, "row_number()", "The row's place in its partition, from 1.",
                           "SELECT row_number() OVER (ORDER BY x DESC) FROM range(3) t(x) QUALIFY x = 0", "3"},
    [WINDOW_RANK] = {"rank", 0, 0, "rank()", "The row number of the row's first peer.",
                     "SELECT rank() OVER (ORDER BY x // 2) FROM range(4) t(x) QUALIFY x = 3", "3"},
    [WINDOW_DENSE_RANK] = {"dense_rank rank_dense", 0, 0, "dense_rank()",
                           "The place of the row's group of peers in its partition, from 1.",
                           "SELECT dense_rank() OVER (ORDER BY x // 2) FROM range(4) t(x) QUALIFY x = 3", "2"},
    [WINDOW_PERCENT_RANK] = {"percent_rank", 0, 0, "percent_rank()",
                             "The share of the partition's other rows that come before the row's peers.",
                             "SELECT percent_rank() OVER (ORDER BY x) FROM range(5) t(x) QUALIFY x = 1", "0.25"},
    [WINDOW_CUME_DIST] = {"cume_dist", 0, 0, "cume_dist()",
                          "The share of the partition's rows that come before the row or are its peers.",
                          "SELECT cume_dist() OVER (ORDER BY x) FROM range(5) t(x) QUALIFY x = 1", "0.4"},
    [WINDOW_NTILE] = {"ntile", 1, 1, "ntile(count)",
                      "Which of that many parts of the partition has the row, from 1; the first ones may be one row "
                      "longer.",
                      "SELECT ntile(2) OVER (ORDER BY x) FROM range(5) t(x) QUALIFY x = 2", "1"},
    [WINDOW_LAG] = {"lag", 1, 3, "lag(value[, offset[, default]])",
                    "The value that many rows (or one) earlier in the partition, or else the default or NULL.",
                    "SELECT lag(x, 2) OVER (ORDER BY x) FROM range(5) t(x) QUALIFY x = 3", "1"},
    [WINDOW_LEAD] = {"lead", 1, 3, "lead(value[, offset[, default]])",
                     "The value that many rows (or one) later in the partition, or else the default or NULL.",
                     "SELECT lead(x, 1, -1) OVER (ORDER BY x) FROM range(5) t(x) QUALIFY x = 4", "-1"},
    [WINDOW_FILL] = {"fill", 1, 1, "fill(value)",
                     "A number or a time or, for a NULL, the point on the line through the two nearest ones, by the "
                     "ORDER BY key.",
                     "SELECT fill(nullif(10 * x, 10)) OVER (ORDER BY x) FROM range(3) t(x) QUALIFY x = 1", "10"},
    [WINDOW_FIRST_VALUE] = {"first_value", 1, 1, "first_value(value)", "The value in the frame's first row.",
                            "SELECT first_value(x) OVER (ORDER BY x DESC) FROM range(5) t(x) QUALIFY x = 1", "4"},
    [WINDOW_LAST_VALUE] = {"last_value", 1, 1, "last_value(value)", "The value in the frame's last row.",
                           "SELECT last_value(nullif(x, 3) IGNORE NULLS) OVER (ORDER BY x) FROM range(5) t(x) "
                           "QUALIFY x = 3",
                           "2"},
    [WINDOW_NTH_VALUE] = {"nth_value", 2, 2, "nth_value(value, n)",
                          "The value in that row of the frame, from 1, or NULL if there is none.",
                          "SELECT nth_value(x, 2) OVER (ORDER BY x) FROM range(5) t(x) QUALIFY x = 4", "1"},
};

window_kind window_kind_named(slice name) {
    window_kind kind = 0;
    while (kind < WINDOW_AGGREGATE && !words_contain(window_defs[kind].names, name)) kind++;
    return kind;
}
