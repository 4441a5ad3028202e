/* Operands: literals, names, stars, CASE and bracketed forms, and the fields, subscripts and casts after them. */
#include "sql/syntax.h"

/* A simple CASE repeats its operand for each WHEN, so nesting them in the operand grows a tree exponentially. */
#define MAX_REPEATED_NODES 1000000

static ast_expr *take_literal(parser *p, ast_kind kind) {
    ast_expr *e = syn_node(p, kind, p->next);
    e->text = p->next++->text;
    return e;
}

static bool continues_string(const token *t) {
    slice gap = slice_between(slice_end(t[-1].source), t->source.data);
    return t->kind == TOKEN_STRING && t->source.data[0] == '\'' && memchr(gap.data, '\n', gap.size);
}

/* Strings that only a line break separates are one string. */
static ast_expr *parse_string(parser *p) {
    ast_expr *e = take_literal(p, AST_STRING);
    if (!continues_string(p->next)) return e;
    buf *joined = bld_buf(p->b);
    buf_append_slice(joined, e->text);
    while (continues_string(p->next)) buf_append_slice(joined, p->next++->text);
    bld_check(p->b, buf_status(joined, p->b->err));
    e->text = bld_copy(p->b, buf_slice(joined));
    return e;
}

/* X'CAFE' is '\xCA\xFE'::BLOB. */
static ast_expr *parse_hex_string(parser *p) {
    const token *start = p->next++;
    slice digits = p->next->text;
    if (digits.size % 2) syn_fail_expected(p, "pairs of hexadecimal digits");
    char *escaped = BLD_NEW(p->b, char, 2 * digits.size + 1);
    for (size_t i = 0; i < digits.size; i += 2)
        memcpy(escaped + 2 * i, (char[]){'\\', 'x', digits.data[i], digits.data[i + 1]}, 4);
    ast_expr *text = take_literal(p, AST_STRING);
    text->text = (slice){escaped, 2 * digits.size};
    return syn_cast(p, start, text, syn_plain_type(p, start, "BLOB"));
}

/* The function that makes an interval of the unit that `t` names, or NULL. */
static const char *interval_function(const token *t) {
    static const struct {
        const char *pattern, *function;
    } units[] = {{"MICROSECOND|MICROSECONDS", "to_microseconds"},
                 {"MILLISECOND|MILLISECONDS", "to_milliseconds"},
                 {"SECOND|SECONDS", "to_seconds"},
                 {"MINUTE|MINUTES", "to_minutes"},
                 {"HOUR|HOURS", "to_hours"},
                 {"DAY|DAYS", "to_days"},
                 {"WEEK|WEEKS", "to_weeks"},
                 {"MONTH|MONTHS", "to_months"},
                 {"QUARTER|QUARTERS", "to_quarters"},
                 {"YEAR|YEARS", "to_years"},
                 {"DECADE|DECADES", "to_decades"},
                 {"CENTURY|CENTURIES", "to_centuries"},
                 {"MILLENNIUM|MILLENNIA", "to_millennia"}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (syn_matches(t, units[i].pattern)) return units[i].function;
    return NULL;
}

/* Otherwise "interval" is a column's name. */
static bool at_interval(const parser *p) {
    if (!syn_at(p, "INTERVAL")) return false;
    const token *amount = p->next + 1;
    if (syn_matches(amount, "-")) return amount[1].kind == TOKEN_NUMBER && interval_function(amount + 2);
    return amount->kind == TOKEN_STRING || amount->kind == TOKEN_NUMBER || syn_matches(amount, "(");
}

static ast_expr *parse_primary(parser *p);

static ast_expr *parse_interval_literal(parser *p) {
    const token *start = p->next++;
    ast_expr *amount = syn_at(p, "-") ? syn_value_expression(p) : parse_primary(p);
    const char *function = interval_function(p->next);
    if (!function) {
        if (amount->kind == AST_NUMBER) syn_fail_expected(p, "a unit such as SECOND, HOUR or DAY");
        return syn_cast(p, start, amount, syn_plain_type(p, start, "INTERVAL"));
    }
    p->next++;
    syn_refuse(p, "TO", "an interval with a range of units");
    return syn_call(p, start, function, amount, NULL);
}

static void count_repeat(parser *p, size_t node_count) {
    p->node_count += node_count;
    p->repeated_count += node_count;
    if (p->repeated_count <= MAX_REPEATED_NODES) return;
    p->b->sql_offset = p->next->sql_offset;
    bld_fail_hint(p->b, "compute the operand in a subquery",
                  "the operand of CASE is too large to compare with each WHEN");
}

static ast_expr *parse_case(parser *p) {
    ast_expr *e = syn_node(p, AST_CASE, p->next++);
    size_t count_before = p->node_count;
    ast_expr *operand = syn_at(p, "WHEN") ? NULL : syn_expression(p);
    size_t operand_node_count = p->node_count - count_before;
    do {
        const token *when = p->next;
        if (e->args.count) count_repeat(p, operand_node_count);
        syn_expect(p, "WHEN");
        ast_expr *condition = syn_expression(p);
        syn_add_arg(p, e, operand ? syn_span(p, when, syn_call(p, when, "=", operand, condition)) : condition);
        syn_expect(p, "THEN");
        syn_add_arg(p, e, syn_expression(p));
    } while (syn_at(p, "WHEN"));
    if (!syn_at(p, "ELSE|END")) syn_fail_expected(p, "WHEN, ELSE or END");
    syn_add_arg(p, e, syn_take(p, "ELSE") ? syn_expression(p) : syn_node(p, AST_NULL, p->next));
    syn_expect(p, "END");
    return e;
}

static ast_expr *parse_parenthesized(parser *p) {
    const token *start = p->next++;
    ast_expr *first = NULL;
    ast_query *query = syn_query_or_expression(p, &first);
    if (query) return syn_span(p, start, syn_subquery(p, start, AST_SUBQUERY, query, NULL));
    if (!syn_at(p, ",")) {
        syn_expect(p, ")");
        return first;
    }
    ast_expr *row = syn_call(p, start, "row", first, NULL);
    while (syn_more_items(p)) syn_add_arg(p, row, syn_expression(p));
    syn_end_list(p, ")");
    return syn_span(p, start, row);
}

/* The opening bracket, at or after `start`, has been taken. The same goes for the next two. */
static ast_expr *parse_list(parser *p, const token *start) {
    ast_expr *list = syn_comprehension(p, start);
    if (list) return list;
    list = syn_call(p, start, "list_value", NULL, NULL);
    if (!syn_take(p, "]")) syn_expression_list(p, list, "]");
    return list;
}

static ast_expr *parse_struct(parser *p, const token *start) {
    ast_expr *e = syn_node(p, AST_STRUCT, start);
    do {
        slice name = syn_label(p, "a field name");
        syn_expect(p, ":");
        ast_expr *value = syn_expression(p);
        value->alias = name;
        syn_add_arg(p, e, value);
    } while (syn_more_items(p));
    syn_end_list(p, "}");
    return e;
}

static ast_expr *parse_map(parser *p, const token *start) {
    ast_expr *keys = syn_call(p, start, "list_value", NULL, NULL),
             *values = syn_call(p, start, "list_value", NULL, NULL);
    for (bool has_entry = !syn_at(p, "}"); has_entry; has_entry = syn_more_items(p)) {
        syn_add_arg(p, keys, syn_expression(p));
        syn_expect(p, ":");
        syn_add_arg(p, values, syn_expression(p));
    }
    syn_end_list(p, "}");
    return syn_call(p, start, "map", keys, values);
}

static ast_expr *parse_name(parser *p) {
    ast_expr *argument = syn_lambda_parameter(p);
    if (!argument) argument = syn_macro_argument(p);
    if (argument) return argument;
    ast_expr *e = syn_node(p, AST_NAME, p->next);
    LIST_PUSH(p->b, &e->names, p->next++->text);
    return e;
}

static ast_expr *parse_word(parser *p) {
    const token *start = p->next;
    if (syn_take(p, "NULL")) return syn_node(p, AST_NULL, start);
    if (syn_take(p, "TRUE")) return syn_literal(p, AST_BOOLEAN, start, "true");
    if (syn_take(p, "FALSE")) return syn_literal(p, AST_BOOLEAN, start, "false");
    if (syn_at(p, "CASE")) return parse_case(p);
    if (syn_take(p, "ARRAY [")) return parse_list(p, start);
    if (syn_take(p, "MAP {")) return parse_map(p, start);
    if (at_interval(p)) return parse_interval_literal(p);
    if (syn_at(p, "X") && start[1].kind == TOKEN_STRING) return parse_hex_string(p);
    if (syn_at_typed_literal(p)) {
        ast_type *to = syn_type(p);
        if (p->next->kind != TOKEN_STRING) syn_fail_expected(p, "a string");
        return syn_cast(p, start, parse_string(p), to);
    }
    if (syn_at(p, "EXISTS (|ARRAY (")) {
        ast_kind kind = syn_matches(p->next++, "EXISTS") ? AST_EXISTS : AST_ARRAY;
        return syn_subquery(p, start, kind, syn_parenthesized_query(p), NULL);
    }
    if (syn_at(p, "LAMBDA")) return syn_lambda(p);
    if (syn_matches(start + 1, "(") && (start->word != WORD_RESERVED || syn_at(p, "CAST")))
        return syn_function_call(p, NULL);
    if (syn_take(p, "CURRENT_DATE")) return syn_call(p, start, "current_date", NULL, NULL);
    if (syn_take(p, "CURRENT_TIMESTAMP")) return syn_call(p, start, "now", NULL, NULL);
    if (!syn_is_name(start)) syn_fail_expected(p, "an expression");
    return parse_name(p);
}

static ast_expr *parse_unparenthesized(parser *p) {
    const token *start = p->next;
    switch (start->kind) {
    case TOKEN_NUMBER: return take_literal(p, AST_NUMBER);
    case TOKEN_STRING: return parse_string(p);
    case TOKEN_WORD: return parse_word(p);
    case TOKEN_QUOTED_NAME: return syn_matches(start + 1, "(") ? syn_function_call(p, NULL) : parse_name(p);
    case TOKEN_PARAMETER: return syn_parameter(p);
    default: break;
    }
    if (syn_take(p, "[")) return parse_list(p, start);
    if (syn_take(p, "{")) return parse_struct(p, start);
    if (syn_take(p, "*")) return syn_star(p, NULL);
    if (syn_take(p, "#")) return syn_position(p, start);
    syn_fail_expected(p, "an expression");
}

static ast_expr *parse_primary(parser *p) {
    const token *start = p->next;
    return syn_at(p, "(") ? parse_parenthesized(p) : syn_span(p, start, parse_unparenthesized(p));
}

/* The dot has been taken. */
static ast_expr *parse_member(parser *p, ast_expr *owner) {
    if (syn_take(p, "*")) return syn_star(p, owner);
    if (!syn_is_label(p->next)) syn_fail_expected(p, "a name");
    if (syn_matches(p->next + 1, "(")) return syn_function_call(p, owner);
    if (owner->kind == AST_NAME) {
        if (owner->names.count == SQL_MAX_DEPTH) syn_fail_too_deep(p);
        LIST_PUSH(p->b, &owner->names, p->next++->text);
        return owner;
    }
    ast_expr *member = take_literal(p, AST_FIELD);
    syn_add_arg(p, member, owner);
    return member;
}

/* The position that a slice leaves out, which depends on the direction of its step. */
static ast_expr *open_end(parser *p, const token *at, ast_expr *step, const char *forward, const char *backward) {
    if (!step || step->kind == AST_NUMBER)
        return syn_literal(p, AST_NUMBER, at, step && step->text.data[0] == '-' ? backward : forward);
    ast_expr *choice = syn_node(p, AST_CASE, at);
    syn_add_arg(p, choice, syn_call(p, at, "<", step, syn_literal(p, AST_NUMBER, at, "0")));
    syn_add_arg(p, choice, syn_literal(p, AST_NUMBER, at, backward));
    syn_add_arg(p, choice, syn_literal(p, AST_NUMBER, at, forward));
    return choice;
}

/* The bracket, `at`, has been taken. */
static ast_expr *parse_subscript(parser *p, const token *at, ast_expr *owner) {
    ast_expr *begin = syn_at(p, ":|::") ? NULL : syn_expression(p), *end = NULL, *step = NULL;
    if (begin && syn_take(p, "]")) {
        ast_expr *element = syn_node(p, AST_INDEX, at);
        syn_add_arg(p, element, owner);
        syn_add_arg(p, element, begin);
        return element;
    }
    bool has_step = syn_take(p, "::|: :|: - :"); /* A lone minus is an open end too. */
    if (!has_step) {
        if (!syn_take(p, ":")) syn_fail_expected(p, "\":\" or \"]\"");
        if (!syn_at(p, "]")) end = syn_expression(p);
        has_step = syn_take(p, ":");
    }
    size_t count_before = p->node_count;
    if (has_step && !syn_at(p, "]")) step = syn_expression(p);
    count_repeat(p, (p->node_count - count_before) * (!begin + !end));
    syn_expect(p, "]");
    ast_expr *call = syn_call(p, at, "array_slice", owner, begin ? begin : open_end(p, at, step, "1", "-1"));
    syn_add_arg(p, call, end ? end : open_end(p, at, step, "-1", "1"));
    if (step) syn_add_arg(p, call, step);
    return call;
}

ast_expr *syn_operand(parser *p) {
    const token *start = p->next;
    ast_expr *e = parse_primary(p);
    for (const token *at = p->next; syn_take(p, ".|[|::"); at = p->next) {
        if (syn_matches(at, "."))
            e = parse_member(p, e);
        else if (syn_matches(at, "["))
            e = parse_subscript(p, at, e);
        else
            e = syn_cast(p, at, e, syn_type(p));
        syn_span(p, start, e);
    }
    return e;
}
