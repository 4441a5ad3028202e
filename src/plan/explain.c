#include <inttypes.h>

#include "plan/plan.h"

static void append_list(const char *title, expr *const *exprs, size_t count, const char *separator, buf *out) {
    for (size_t i = 0; i < count; i++) {
        buf_append_text(out, i ? separator : title);
        expr_append_text(exprs[i], out);
    }
}

static void describe_scan(const plan_scan *table_scan, buf *out) {
    const scan_request *request = &table_scan->request;
    buf_format(out, "Scan %.*s", SLICE_ARG(table_scan->label));
    for (size_t i = 0; i < request->field_count; i++) {
        buf_append_text(out, i ? ", " : " reading ");
        if (request->fields[i].is_length) buf_append_text(out, "len(");
        for (size_t k = 0; k < request->fields[i].path.depth; k++)
            buf_format(out, "%s%.*s", k ? "." : "", SLICE_ARG(request->fields[i].path.names[k]));
        if (request->fields[i].is_length) buf_append_char(out, ')');
    }
    append_list(" where ", request->filters, request->filter_count, " AND ", out);
}

static void describe_grouping(const grouping *g, buf *out) {
    buf_append_text(out, "Aggregate");
    for (size_t i = 0; i < g->measures.count; i++)
        buf_format(out, "%s %.*s", i ? "," : "", SLICE_ARG(g->measures.items[i].output->name));
    append_list(" by ", g->keys.items, g->keys.count, ", ", out);
}

static void describe_sort(const plan *node, buf *out) {
    if (node->limit == PLAN_NO_LIMIT)
        buf_append_text(out, "Sort");
    else
        buf_format(out, "Top %" PRIu64, node->limit);
    for (size_t i = 0; i < node->written_key_count; i++) {
        append_list(i ? ", " : " by ", &node->exprs.items[i], 1, "", out);
        if (node->orders[i].is_descending) buf_append_text(out, " DESC");
        if (node->orders[i].has_nulls_first) buf_append_text(out, " NULLS FIRST");
    }
}

static void describe(const plan *node, buf *out) {
    switch (node->kind) {
    case PLAN_SCAN: describe_scan(node->scan, out); break;
    case PLAN_VALUES: buf_format(out, "Values (%zu)", node->row_count); break;
    case PLAN_FILTER: append_list("Filter ", node->exprs.items, node->exprs.count, " AND ", out); break;
    case PLAN_COMPUTE: append_list("Compute ", node->exprs.items, node->exprs.count, ", ", out); break;
    case PLAN_UNNEST: append_list("Unnest ", node->exprs.items, node->exprs.count, ", ", out); break;
    case PLAN_AGGREGATE: describe_grouping(node->grouping, out); break;
    case PLAN_SORT: describe_sort(node, out); break;
    case PLAN_LIMIT:
        buf_append_text(out, "Limit");
        if (node->limit != PLAN_NO_LIMIT) buf_format(out, " %" PRIu64, node->limit);
        if (node->offset) buf_format(out, " offset %" PRIu64, node->offset);
        break;
    }
}

static void explain(const plan *node, size_t depth, bool is_analyzed, buf *out) {
    bool only_hands_on = node->kind == PLAN_COMPUTE && node->exprs.count == 0;
    if (!only_hands_on) {
        buf_append_repeated(out, ' ', 2 * depth++);
        describe(node, out);
        if (is_analyzed)
            buf_format(out, "  [%" PRIu64 " rows, %.1f ms]", (uint64_t)node->counters->row_count,
                       (double)node->counters->time_ns / 1e6);
        buf_append_char(out, '\n');
    }
    if (node->input) explain(node->input, depth, is_analyzed, out);
}

void plan_explain(const plan *node, bool is_analyzed, buf *out) { explain(node, 0, is_analyzed, out); }
