/* Prefix, infix and postfix operators, by precedence climbing. */
#include "sql/syntax.h"

typedef enum {
    BINDS_OR = 1,
    BINDS_AND,
    BINDS_NOT,
    BINDS_IS,
    BINDS_COMPARISON,
    BINDS_PREDICATE, /* BETWEEN, IN, LIKE */
    BINDS_OTHER,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_POWER,
    BINDS_TIME_ZONE,
    BINDS_COLLATE,
    BINDS_SIGN
} precedence;

/* What follows an operator, and how the call is made of it. */
typedef enum {
    FORM_BINARY,
    FORM_SWAPPED, /* The right operand is the first argument. */
    FORM_POSTFIX,
    FORM_AND,
    FORM_OR,
    FORM_TRUTH,
    FORM_COLLATE,
    FORM_BETWEEN,
    FORM_IN,
    FORM_LIKE,
    FORM_IGNORING_CASE,
    FORM_PATH
} operator_form;

typedef struct {
    const char *pattern;
    precedence binds;
    const char *function;
    operator_form form;
    bool is_negated;
} operator_def;

static const operator_def operators[] = {
    {"OR", BINDS_OR, NULL, FORM_OR},
    {"AND", BINDS_AND, NULL, FORM_AND},
    {"IS NULL|IS UNKNOWN|ISNULL", BINDS_IS, "is_null", FORM_POSTFIX},
    {"IS NOT NULL|IS NOT UNKNOWN|NOTNULL|NOT NULL", BINDS_IS, "is_not_null", FORM_POSTFIX},
    {"IS DISTINCT FROM", BINDS_IS, "is_distinct_from"},
    {"IS NOT DISTINCT FROM", BINDS_IS, "is_distinct_from", FORM_BINARY, true},
    {"IS TRUE|IS FALSE", BINDS_IS, "is_distinct_from", FORM_TRUTH, true},
    {"IS NOT TRUE|IS NOT FALSE", BINDS_IS, "is_distinct_from", FORM_TRUTH},
    {"=|==", BINDS_COMPARISON, "="},
    {"<>|!=", BINDS_COMPARISON, "<>"},
    {"<", BINDS_COMPARISON, "<"},
    {"<=", BINDS_COMPARISON, "<="},
    {">", BINDS_COMPARISON, ">"},
    {">=", BINDS_COMPARISON, ">="},
    {"BETWEEN", BINDS_PREDICATE, "between", FORM_BETWEEN},
    {"NOT BETWEEN", BINDS_PREDICATE, "between", FORM_BETWEEN, true},
    {"IN", BINDS_PREDICATE, "in", FORM_IN},
    {"NOT IN", BINDS_PREDICATE, "in", FORM_IN, true},
    {"LIKE", BINDS_PREDICATE, "like", FORM_LIKE},
    {"NOT LIKE", BINDS_PREDICATE, "like", FORM_LIKE, true},
    {"ILIKE", BINDS_PREDICATE, "ilike", FORM_LIKE},
    {"NOT ILIKE", BINDS_PREDICATE, "ilike", FORM_LIKE, true},
    {"GLOB", BINDS_PREDICATE, "glob"},
    {"NOT GLOB", BINDS_PREDICATE, "glob", FORM_BINARY, true},
    {"SIMILAR TO", BINDS_PREDICATE, "regexp_full_match"},
    {"NOT SIMILAR TO", BINDS_PREDICATE, "regexp_full_match", FORM_BINARY, true},
    {"~~", BINDS_OTHER, "like"},
    {"!~~", BINDS_OTHER, "like", FORM_BINARY, true},
    {"~~*", BINDS_OTHER, "ilike"},
    {"!~~*", BINDS_OTHER, "ilike", FORM_BINARY, true},
    {"~~~", BINDS_OTHER, "glob"},
    {"~", BINDS_OTHER, "regexp_matches"},
    {"!~", BINDS_OTHER, "regexp_matches", FORM_BINARY, true},
    {"~*", BINDS_OTHER, "regexp_matches", FORM_IGNORING_CASE},
    {"!~*", BINDS_OTHER, "regexp_matches", FORM_IGNORING_CASE, true},
    {"^@", BINDS_OTHER, "starts_with"},
    {"->", BINDS_OTHER, "json_extract", FORM_PATH},
    {"->>", BINDS_OTHER, "json_extract_string"},
    {"&", BINDS_OTHER, "&"},
    {"<<", BINDS_OTHER, "<<"},
    {">>", BINDS_OTHER, ">>"},
    {"<<=", BINDS_OTHER, "<<="},
    {">>=", BINDS_OTHER, ">>="},
    {"&&", BINDS_OTHER, "list_has_any"},
    {"@>", BINDS_OTHER, "list_has_all"},
    {"<@", BINDS_OTHER, "list_has_all", FORM_SWAPPED},
    {"<->", BINDS_OTHER, "list_distance"},
    {"<=>", BINDS_OTHER, "list_cosine_distance"},
    {"!", BINDS_OTHER, "factorial", FORM_POSTFIX},
    {"+", BINDS_SUM, "+"},
    {"-", BINDS_SUM, "-"},
    {"*", BINDS_PRODUCT, "*"},
    {"/", BINDS_PRODUCT, "/"},
    {"//", BINDS_PRODUCT, "//"},
    {"%", BINDS_PRODUCT, "%"},
    {"**|^", BINDS_POWER, "**"},
    {"AT TIME ZONE", BINDS_TIME_ZONE, "timezone", FORM_SWAPPED},
    {"COLLATE", BINDS_COLLATE, NULL, FORM_COLLATE},
};

/* A pattern cannot spell these two, since bars separate its phrases. */
static const operator_def concatenation = {NULL, BINDS_OTHER, "||"}, bitwise_or = {NULL, BINDS_OTHER, "|"};

static ast_expr *parse_operators(parser *p, precedence weakest);

static const operator_def *next_operator(parser *p) {
    const token *t = p->next;
    if (t->kind == TOKEN_SYMBOL ? syn_at(p, ",|)") : t->word == WORD_FREE && !syn_at(p, "BETWEEN")) return NULL;
    if (syn_at(p, "%") && (t[1].kind == TOKEN_END || syn_matches(t + 1, ";|)|OFFSET"))) return NULL; /* LIMIT 10% */
    if (t->text.data[0] == '|') return t->text.size == 2 ? &concatenation : &bitwise_or;
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (syn_at(p, operators[i].pattern)) return &operators[i];
    if (syn_take(p, "IS NOT|IS")) syn_fail_expected(p, "NULL, TRUE, FALSE or DISTINCT FROM");
    if (syn_take(p, "NOT")) syn_fail_expected(p, "IN, LIKE, BETWEEN or NULL");
    return NULL;
}

/* The minus goes into a literal, so that the lowest integer of a type can be written. */
static ast_expr *negate(parser *p, const token *minus, ast_expr *value) {
    if (value->kind != AST_NUMBER) return syn_call(p, minus, "-", value, NULL);
    bool is_negative = value->text.data[0] == '-';
    value->text = is_negative ? slice_after(value->text, 1) : bld_format(p->b, "-%.*s", SLICE_ARG(value->text));
    value->sql_offset = minus->sql_offset;
    return value;
}

static ast_expr *parse_prefixed(parser *p) {
    const token *start = p->next;
    ast_expr *e;
    if (syn_take(p, "NOT"))
        e = syn_call(p, start, "not", parse_operators(p, BINDS_NOT), NULL);
    else if (syn_take(p, "-"))
        e = negate(p, start, parse_operators(p, BINDS_SIGN));
    else if (syn_take(p, "+"))
        e = syn_call(p, start, "+", parse_operators(p, BINDS_SIGN), NULL);
    else if (syn_take(p, "~|@"))
        e = syn_call(p, start, syn_matches(start, "~") ? "~" : "abs", parse_operators(p, BINDS_SUM), NULL);
    else
        return syn_operand(p);
    return syn_span(p, start, e);
}

/* A chain is one node, however long it is. */
static ast_expr *join_chain(parser *p, const token *at, ast_kind kind, ast_expr *left, ast_expr *right) {
    ast_expr *chain = left;
    if (left->kind != kind) {
        chain = syn_node(p, kind, at);
        syn_add_arg(p, chain, left);
    }
    syn_add_arg(p, chain, right);
    return chain;
}

static ast_expr *parse_in(parser *p, const token *at, ast_expr *left) {
    if (!syn_take(p, "(")) return syn_call(p, at, "contains", syn_value_expression(p), left);
    ast_expr *first = NULL;
    ast_query *query = syn_query_or_expression(p, &first);
    if (query) return syn_subquery(p, at, AST_ANY, query, left);
    ast_expr *call = syn_call(p, at, "in", left, first);
    while (syn_more_items(p)) syn_add_arg(p, call, syn_expression(p));
    syn_end_list(p, ")");
    return call;
}

/* DuckDB binds -> weakest of all, for the sake of lambdas, so that `doc->'a' = 1` is a type error there. Here it binds
 * like ->>, but still takes a path that is put together with ||. */
static ast_expr *parse_path(parser *p) {
    const token *start = p->next;
    ast_expr *path = parse_operators(p, BINDS_SUM);
    while (next_operator(p) == &concatenation) {
        const token *at = p->next++;
        path = syn_span(p, start, syn_call(p, at, "||", path, parse_operators(p, BINDS_SUM)));
    }
    return path;
}

/* The tokens of `op`, from `at` on, have been taken. */
static ast_expr *parse_operation(parser *p, const operator_def *op, const token *at, ast_expr *left) {
    switch (op->form) {
    case FORM_POSTFIX: return syn_call(p, at, op->function, left, NULL);
    case FORM_COLLATE: return syn_collate(p, at, left);
    case FORM_IN: return parse_in(p, at, left);
    case FORM_PATH: return syn_call(p, at, op->function, left, parse_path(p));
    case FORM_TRUTH: {
        const token *truth = p->next - 1;
        return syn_call(p, at, op->function, syn_cast(p, at, left, syn_plain_type(p, at, "BOOLEAN")),
                        syn_literal(p, AST_BOOLEAN, truth, syn_matches(truth, "TRUE") ? "true" : "false"));
    }
    default: break;
    }
    bool is_all = syn_at(p, "ALL");
    if (op->binds == BINDS_COMPARISON && syn_take(p, "ANY (|SOME (|ALL ("))
        return syn_quantified(p, at, op->function, is_all, left);
    /* The caller negates the whole, and `NOT LIKE ANY` is the opposite of `LIKE ALL`. */
    bool is_pattern = op->form == FORM_LIKE || (op->form == FORM_BINARY && op->binds == BINDS_PREDICATE);
    if (is_pattern && syn_take(p, "ANY (|SOME (|ALL ("))
        return syn_quantified_pattern(p, at, op->function, is_all != op->is_negated, left);
    syn_refuse(p, "ANY (|SOME (|ALL (", "ANY or ALL after this operator");
    bool is_symmetric =
        op->form == FORM_BETWEEN && syn_take(p, "SYMMETRIC|ASYMMETRIC") && syn_matches(p->next - 1, "SYMMETRIC");
    ast_expr *right = parse_operators(p, op->binds + 1);
    if (op->form == FORM_AND || op->form == FORM_OR)
        return join_chain(p, at, op->form == FORM_AND ? AST_AND : AST_OR, left, right);
    if (op->form == FORM_SWAPPED) return syn_call(p, at, op->function, right, left);
    ast_expr *call = syn_call(p, at, is_symmetric ? "between symmetric" : op->function, left, right);
    if (op->form == FORM_BETWEEN) syn_expect(p, "AND");
    if (op->form == FORM_BETWEEN || (op->form == FORM_LIKE && syn_take(p, "ESCAPE")))
        syn_add_arg(p, call, syn_value_expression(p));
    if (op->form == FORM_IGNORING_CASE) syn_add_arg(p, call, syn_literal(p, AST_STRING, at, "i"));
    return call;
}

/* `a < b < c` would compare c with a boolean, which nobody means. */
static void refuse_chain(parser *p, const operator_def *previous, const operator_def *op) {
    bool can_chain = op->binds != BINDS_COMPARISON && op->binds != BINDS_PREDICATE;
    if (can_chain || !previous || previous->binds != op->binds || previous->form == FORM_IN) return;
    p->b->sql_offset = p->next->sql_offset;
    bld_fail_hint(p->b, "combine them with AND", "syntax error at \"%.*s\": comparisons cannot be chained",
                  SLICE_ARG(p->next->source));
}

/* `op` is next, and `left` began at `start`. */
static ast_expr *apply_operator(parser *p, const operator_def *op, const token *start, ast_expr *left) {
    const token *at = p->next;
    if (op->pattern)
        syn_take(p, op->pattern);
    else
        p->next++;
    left = syn_span(p, start, syn_apply_collation(p, parse_operation(p, op, at, left)));
    return op->is_negated ? syn_span(p, start, syn_call(p, at, "not", left, NULL)) : left;
}

static ast_expr *parse_operators(parser *p, precedence weakest) {
    syn_enter(p);
    const token *start = p->next;
    ast_expr *left = parse_prefixed(p);
    for (const operator_def *op, *previous = NULL; (op = next_operator(p)) && op->binds >= weakest; previous = op) {
        refuse_chain(p, previous, op);
        left = apply_operator(p, op, start, left);
    }
    syn_leave(p);
    return left;
}

ast_expr *syn_operation_on(parser *p, ast_expr *left) {
    const operator_def *op = next_operator(p);
    if (!op) syn_fail_expected(p, "an operator");
    return apply_operator(p, op, p->next, left);
}

ast_expr *syn_expression(parser *p) { return parse_operators(p, BINDS_OR); }

ast_expr *syn_value_expression(parser *p) { return parse_operators(p, BINDS_OTHER); }

void syn_expression_list(parser *p, ast_expr *parent, const char *bracket) {
    do {
        syn_add_arg(p, parent, syn_expression(p));
    } while (syn_more_items(p));
    syn_end_list(p, bracket);
}
