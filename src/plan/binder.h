/* From a syntax tree to a typed, logical plan. */
#pragma once

#include "base/suggest.h"
#include "plan/plan.h"
#include "sql/ast.h"

/* A table that has a name: a source, or the query of a view. */
typedef struct {
    source *source;
    const ast_query *view;
    ast_name_list column_aliases;
} named_table;

/* How the binder reaches tables. Each gives the same source each time that the same `table` is bound. */
typedef struct {
    /* For a table function, or for bare paths if `function` is empty. `*label` is for EXPLAIN. */
    source *(*open_source)(void *context, builder *b, const ast_table *table, slice function,
                           const source_option *options, size_t option_count, slice *label);
    /* If there is no table with `table->names`, offers `nearest` those that there are. */
    bool (*find_table)(void *context, builder *b, const ast_table *table, named_table *out, suggestion *nearest);
    void *context;
} catalog;

/* Fills `out` as it goes, so that its scans can be examined after a failure too. If any scan has unsettled paths, the
 * outcome, failed or not, rests on missing types and is good for nothing else. */
void bind_statement_query(builder *b, const catalog *tables, const ast_query *query, query_plan *out);

/* Constants, each named by its alias. `what` is how an error speaks of one. */
source_option *bind_options(builder *b, const ast_expr_list *args, const char *what);

/* The type that this text names. */
const type *bind_type_text(builder *b, slice text);
