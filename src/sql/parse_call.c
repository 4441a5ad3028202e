/* Function calls, and the functions that have a syntax of their own. */
#include "sql/syntax.h"

/* Each of the special forms is called with its name, `at`, and the opening parenthesis taken, and takes the closing
 * one. */

static ast_expr *parse_cast(parser *p, const token *at) {
    ast_expr *value = syn_expression(p);
    syn_expect(p, "AS");
    ast_expr *cast = syn_cast(p, at, value, syn_type(p));
    cast->is_try = syn_matches(at, "TRY_CAST");
    syn_expect(p, ")");
    return cast;
}

static ast_expr *parse_extract(parser *p, const token *at) {
    ast_expr *unit = syn_node(p, AST_STRING, p->next);
    unit->text = syn_label(p, "a unit such as YEAR");
    syn_expect(p, "FROM");
    ast_expr *call = syn_call(p, at, "date_part", unit, syn_expression(p));
    syn_expect(p, ")");
    return call;
}

static ast_expr *parse_position(parser *p, const token *at) {
    ast_expr *needle = syn_value_expression(p);
    syn_expect(p, "IN");
    ast_expr *call = syn_call(p, at, "strpos", syn_expression(p), needle);
    syn_expect(p, ")");
    return call;
}

/* For a call that turns out to be written with commas after all. */
static ast_expr *parse_other_args(parser *p, ast_expr *call) {
    while (syn_more_items(p)) syn_add_arg(p, call, syn_expression(p));
    syn_end_list(p, ")");
    return call;
}

static ast_expr *parse_substring(parser *p, const token *at) {
    ast_expr *call = syn_call(p, at, "substring", syn_expression(p), NULL);
    if (!syn_at(p, "FROM|FOR")) return parse_other_args(p, call);
    ast_expr *length = syn_take(p, "FOR") ? syn_expression(p) : NULL;
    syn_add_arg(p, call, syn_take(p, "FROM") ? syn_expression(p) : syn_literal(p, AST_NUMBER, at, "1"));
    if (!length && syn_take(p, "FOR")) length = syn_expression(p);
    if (length) syn_add_arg(p, call, length);
    syn_expect(p, ")");
    return call;
}

static ast_expr *parse_trim(parser *p, const token *at) {
    const char *name = syn_at(p, "LEADING") ? "ltrim" : syn_at(p, "TRAILING") ? "rtrim" : "trim";
    syn_take(p, "LEADING|TRAILING|BOTH");
    ast_expr *first = syn_at(p, "FROM") ? NULL : syn_expression(p);
    ast_expr *text = syn_take(p, "FROM") ? syn_expression(p) : NULL;
    return parse_other_args(p, syn_call(p, at, name, text, first));
}

static ast_expr *parse_overlay(parser *p, const token *at) {
    ast_expr *call = syn_call(p, at, "overlay", syn_expression(p), NULL);
    if (!syn_take(p, "PLACING")) return parse_other_args(p, call);
    syn_add_arg(p, call, syn_expression(p));
    syn_expect(p, "FROM");
    syn_add_arg(p, call, syn_expression(p));
    if (syn_take(p, "FOR")) syn_add_arg(p, call, syn_expression(p));
    syn_expect(p, ")");
    return call;
}

static ast_expr *parse_split_to_table(parser *p, const token *at) {
    ast_expr *pieces = syn_call(p, at, "regexp_split_to_array", syn_expression(p), NULL);
    return syn_call(p, at, "unnest", parse_other_args(p, pieces), NULL);
}

static const struct {
    const char *pattern;
    ast_expr *(*parse)(parser *p, const token *at);
} special_forms[] = {{"CAST (|TRY_CAST (", parse_cast},
                     {"COLUMNS (", syn_columns},
                     {"UNPACK (", syn_unpack},
                     {"EXTRACT (", parse_extract},
                     {"OVERLAY (", parse_overlay},
                     {"REGEXP_SPLIT_TO_TABLE (", parse_split_to_table},
                     {"POSITION (", parse_position},
                     {"SUBSTRING (", parse_substring},
                     {"TRIM (", parse_trim}};

/* `x -> x + 1` reads like a JSON path; only the function that it is given to tells them apart. */
static bool takes_lambda(const token *name) {
    return syn_matches(name, "LIST_TRANSFORM|LIST_APPLY|LIST_FILTER|LIST_REDUCE|ARRAY_TRANSFORM|ARRAY_APPLY|"
                             "ARRAY_FILTER|ARRAY_REDUCE|APPLY|FILTER|REDUCE");
}

/* `naming` matches what may stand between an argument's name and its value. */
static ast_expr *parse_argument(parser *p, const char *naming) {
    if (syn_starts_query(p->next) && !syn_matches(p->next + 1, naming) && !syn_matches(p->next + 1, ",|)"))
        syn_fail_expected(p, "parentheses around the subquery");
    slice name = {0};
    if (syn_is_label(p->next) && syn_matches(p->next + 1, naming)) {
        name = p->next->text;
        p->next += 2;
    }
    ast_expr *value = syn_expression(p);
    value->alias = name;
    return value;
}

/* Takes the name and the opening parenthesis. */
static ast_expr *begin_call(parser *p) {
    ast_expr *call = syn_node(p, AST_CALL, p->next);
    call->text = p->next->text;
    p->next += 2;
    return call;
}

static void parse_arguments(parser *p, const token *name, ast_expr *call) {
    if (syn_take(p, ")") || (slice_is(name->text, "count") && syn_take(p, "* )"))) return;
    call->is_distinct = syn_take(p, "DISTINCT");
    if (!call->is_distinct) syn_take(p, "ALL");
    for (bool has_arg = !syn_at(p, "ORDER BY"); has_arg; has_arg = syn_more_items(p)) {
        ast_expr *lambda = call->args.count == 1 && takes_lambda(name) ? syn_lambda(p) : NULL;
        syn_add_arg(p, call, lambda ? lambda : parse_argument(p, ":=|=>"));
    }
    if (syn_take(p, "ORDER BY")) call->order = syn_order_list(p);
    for (size_t i = 0; i < call->order.count; i++)
        if (call->order.items[i].value) syn_adopt(p, call, call->order.items[i].value);
    call->ignores_nulls = syn_at(p, "IGNORE NULLS");
    call->has_null_treatment = syn_take(p, "IGNORE NULLS|RESPECT NULLS");
    syn_end_list(p, ")");
}

ast_expr *syn_function_call(parser *p, ast_expr *receiver) {
    const token *name = p->next;
    if (!receiver) {
        for (size_t i = 0; i < COUNT_OF(special_forms); i++)
            if (syn_take(p, special_forms[i].pattern)) return special_forms[i].parse(p, name);
    }
    ast_expr *call = begin_call(p);
    if (receiver) syn_add_arg(p, call, receiver);
    parse_arguments(p, name, call);
    syn_within_group(p, name, call);
    syn_refuse(p, "EXPORT_STATE", NULL);
    if (syn_take(p, "FILTER (")) {
        syn_take(p, "WHERE");
        call->filter = syn_expression(p);
        syn_adopt(p, call, call->filter);
        syn_expect(p, ")");
    }
    syn_over(p, call);
    return syn_apply_collation(p, call);
}

ast_expr *syn_table_function_call(parser *p) {
    const token *name = p->next;
    ast_expr *call = begin_call(p);
    for (bool has_arg = !syn_at(p, ")"); has_arg; has_arg = syn_more_items(p))
        syn_add_arg(p, call, parse_argument(p, "=|:=|=>"));
    syn_end_list(p, ")");
    return syn_span(p, name, call);
}
