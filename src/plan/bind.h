/* What the binder's files share. */
#pragma once

#include "plan/binder.h"

typedef struct select_state select_state;

/* What is known of a column, by its id. */
typedef struct {
    plan_scan *scan; /* If it comes straight from a scan: deeper paths can then be read there too. */
    size_t scan_index;
    const select_state *measure_of, *unnested_by;
    size_t unnest_level; /* From 1. */
} column_origin;

typedef struct with_scope {
    const struct with_scope *outer;
    const ast_with *with;
} with_scope;

/* A SELECT whose FROM clause is being bound, and the table in it that is at hand. */
typedef struct from_scope {
    struct from_scope *outer;
    const ast_query *query;
    const ast_table *table;
} from_scope;

typedef struct {
    builder *b;
    const catalog *tables;
    query_plan *query;
    LIST_OF(column_origin) origins;
    const with_scope *withs;
    from_scope *froms;
    unsigned query_depth;
    size_t expanded_depth, expansion_count; /* Of macros. */
    bool is_row_expression;
    unsigned describe_depth;
} binder;

typedef struct {
    slice table, name;
    expr *value;     /* A column. */
    bool is_hidden;  /* From `*`. */
    bool is_sampled; /* It is here because a sample showed it, under the name that the data gives it. */
} relation_column;

/* A scan whose records may have more fields than are listed, and whose every field the relation has. Its source
 * `is_open` or `guesses_columns`. */
typedef struct {
    slice table;
    plan_scan *scan;
    ast_name_list excluded;
} open_scan;

typedef struct {
    plan *root;
    LIST_OF(relation_column) columns;
    LIST_OF(open_scan) open_scans;
    bool is_ordered;       /* Its rows come in the same order on every run. */
    bool has_implied_name; /* Its table is named after a file, not by the user. */
} relation;

typedef struct {
    slice name;
    expr *value;
    bool is_aliased, is_sampled;
    int32_t sql_offset;
} select_item;

typedef struct {
    expr *list, *output;
} unnesting;

/* One SELECT while it is bound. */
struct select_state {
    binder *binder;
    relation from;
    LIST_OF(select_item) items;
    grouping *grouping;
    /* What the user groups by, and the column that shows each. */
    expr_list group_values, group_outputs;
    bool is_aggregated;
    LIST_OF(unnesting) unnestings;
};

/* Where an expression stands, and so what it may hold. */
typedef struct {
    select_state *select;
    const char *clause;
    bool allows_aggregates, allows_unnest;
    bool prefers_aliases; /* After grouping, where a column that is not a key cannot be meant. */
    bool names_are_text;  /* In a table function's arguments. */
} expr_scope;

/* An error that no other types would mend, so that it is reported without reading the files first. */
PRINTF_LIKE(4) _Noreturn void bind_fail(binder *bd, int32_t sql_offset, const char *hint, const char *format, ...);
expr *bind_new_column(binder *bd, const type *t, slice name, column_origin origin);
const column_origin *bind_origin(const binder *bd, const expr *column);

/* bind_query.c */
relation bind_query(binder *bd, const ast_query *query);
/* Has the scans from this one on discover the types of what the statement uses, before it runs. */
void require_certain_types(binder *bd, size_t first_scan);
/* Says that the relation's columns are all there are, so that its scans must find every field. */
void relation_close(binder *bd, relation *r);

/* bind_table.c */
relation bind_table(binder *bd, const ast_table *table);
/* The column for a path that the statement uses. */
expr *bind_scan_path(binder *bd, plan_scan *table_scan, field_path path, slice *found_name);

/* bind_foresight.c */
relation bind_from(binder *bd, const ast_query *query);
/* The filters that are likely to reach the table at hand, over its partitions by their positions. */
expr_list bind_foreseen_filters(const binder *outer, const type *partitions);

/* bind_name.c. `*found_name` is the last name as the data spells it. */
expr *bind_name(const expr_scope *scope, const slice *names, size_t count, slice *found_name);
/* `e.a.b`, read in the scan if `e` comes from one. */
expr *bind_path(binder *bd, expr *e, const slice *names, size_t count, slice *found_name);
/* The item that a select list names so, among those bound so far; or NULL. */
const select_item *find_alias(const select_state *select, slice name);

/* bind_expr.c */
expr *bind_expr(const expr_scope *scope, const ast_expr *ast);
expr *bind_condition(const expr_scope *scope, const ast_expr *ast);
/* An expression that can see no table. */
expr *bind_standalone(binder *bd, const ast_expr *ast, const char *clause, bool names_are_text);
/* Fails if `e` holds an aggregate or an UNNEST that the scope forbids, as an alias can bring in. */
void check_scope(const expr_scope *scope, const expr *e);
sort_order bind_sort_order(const ast_order *order);

/* bind_macro.c. NULL unless it calls a macro, nextval or currval. */
expr *bind_created_call(const expr_scope *scope, const ast_expr *call);

/* bind_aggregate.c */
expr *bind_aggregate_call(const expr_scope *scope, const ast_expr *ast);
bool has_measure(const select_state *select, const expr *e);
/* Adds a key, unless it is there. */
void add_group_key(select_state *select, expr *value);
/* `e` in terms of the keys and measures. */
expr *after_grouping(select_state *select, expr *e);

/* bind_unnest.c. `*struct_depth` says how many levels of structs the result is to be spread into columns. */
expr *bind_unnest_call(const expr_scope *scope, const ast_expr *ast, unsigned *struct_depth);
bool has_unnest(const select_state *select, const expr *e);
/* Puts the operators for the select's UNNEST calls over `input`. */
plan *plan_unnestings(select_state *select, plan *input);

/* bind_select.c */
relation bind_select(binder *bd, const ast_query *query);

/* bind_items.c. Fills `select->items`, and adds the scans that its stars leave open to `result`. */
void bind_select_items(select_state *select, const ast_query *query, relation *result);
/* Adds an item, or one for each field of a struct if `depth` allows. */
void add_expanded_items(select_state *select, slice name, expr *value, unsigned depth);
