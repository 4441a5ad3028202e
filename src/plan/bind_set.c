/* UNION, INTERSECT and EXCEPT. All three are a UNION ALL, and what is left to do is a grouping over it. */
#include "function/cast.h"
#include "plan/bind.h"
#include "plan/walk.h"
#include "sql/ast_name.h"

relation bind_operand(binder *bd, const ast_query *query) {
    relation r = bind_query(bd, query);
    relation_close(bd, &r);
    return r;
}

relation unite_branches(binder *bd, plan *node, const slice *names) {
    builder *b = bd->b;
    relation r = {node};
    size_t count = node->branches.count;
    expr **values = BLD_NEW(b, expr *, count);
    for (size_t column = 0; column < node->branches.items[0].values.count; column++) {
        for (size_t i = 0; i < count; i++) values[i] = node->branches.items[i].values.items[column];
        const type *t = type_without_origin(b, expr_unify(b, values, count));
        for (size_t i = 0; i < count; i++) node->branches.items[i].values.items[column] = values[i];
        expr *output = bind_new_column(bd, t, names[column], (column_origin){0});
        LIST_PUSH(b, &node->outputs, output);
        LIST_PUSH(b, &r.columns, (relation_column){SLICE(""), names[column], output});
    }
    return r;
}

static ptrdiff_t find_name(builder *b, list_index *index, const relation *r, slice name) {
    FOR_EACH_CANDIDATE (search, b, index, r->columns, hash_column_name, name_hash(name))
        if (slice_equal_nocase(r->columns.items[search.at].name, name)) return (ptrdiff_t)search.at;
    return -1;
}

static relation names_of(binder *bd, const ast_query *query, const relation *operands) {
    if (!query->is_by_name) return operands[0];
    relation all = {0};
    list_index own_index = {0}, all_index = {0};
    for (const relation *r = operands; r < operands + query->operands.count; r++) {
        for (size_t i = 0; i < r->columns.count; i++) {
            slice name = r->columns.items[i].name;
            if (find_name(bd->b, &own_index, r, name) != (ptrdiff_t)i)
                bld_fail(bd->b, "UNION BY NAME cannot tell two columns named \"%s\" apart", EXCERPT(name));
            if (find_name(bd->b, &all_index, &all, name) < 0) LIST_PUSH(bd->b, &all.columns, r->columns.items[i]);
        }
    }
    return all;
}

/* A constant keeps its nature as a literal, so that '2026-01-02' can meet a date. */
static expr *value_of(const relation *r, size_t column) {
    expr *value = r->columns.items[column].value;
    for (size_t i = 0; r->root->kind == PLAN_COMPUTE && i < r->root->outputs.count; i++)
        if (r->root->outputs.items[i] == value && expr_is_constant(r->root->exprs.items[i]))
            return r->root->exprs.items[i];
    return value;
}

/* The names and expressions of one operand's columns. */
static void add_other_names(builder *b, const ast_query *query, const ast_query *written, const relation *operand,
                            relation *r) {
    bool has_plain_items = written->select.count == operand->columns.count;
    list_index index = {0};
    for (size_t i = 0; i < operand->columns.count; i++) {
        const relation_column *column = &operand->columns.items[i];
        expr *value = r->columns.items[query->is_by_name ? (size_t)find_name(b, &index, r, column->name) : i].value;
        LIST_PUSH(b, &r->other_names, {.name = column->name, .value = value});
        if (has_plain_items && written->select.items[i]->alias.data)
            LIST_PUSH(b, &r->other_names, {.name = ast_default_name(b, written->select.items[i]), .value = value});
        for (size_t k = 0; k < operand->other_names.count; k++)
            if (operand->other_names.items[k].value == column->value)
                LIST_PUSH(b, &r->other_names,
                          {.name = operand->other_names.items[k].name, .value = value, .is_hidden = true});
    }
}

static relation bind_union_all(binder *bd, const ast_query *query) {
    builder *b = bd->b;
    relation *operands = BLD_NEW(b, relation, query->operands.count);
    for (size_t i = 0; i < query->operands.count; i++) operands[i] = bind_operand(bd, query->operands.items[i]);
    b->sql_offset = query->sql_offset;
    relation named = names_of(bd, query, operands);
    slice *names = BLD_NEW(b, slice, named.columns.count + 1);
    plan *node = plan_new(b, PLAN_UNION, NULL);
    bool is_ordered = true;
    for (const relation *r = operands; r < operands + query->operands.count; r++) {
        if (!query->is_by_name && r->columns.count != named.columns.count)
            bld_fail(b, "the queries of a set operation must have as many columns: one has %zu, and another %zu",
                     named.columns.count, r->columns.count);
        union_branch branch = {r->root};
        list_index index = {0};
        for (size_t i = 0; i < named.columns.count; i++) {
            names[i] = named.columns.items[i].name;
            ptrdiff_t at = query->is_by_name ? find_name(bd->b, &index, r, names[i]) : (ptrdiff_t)i;
            LIST_PUSH(b, &branch.values, at < 0 ? expr_null(b, type_of(TYPE_NULL)) : value_of(r, (size_t)at));
        }
        LIST_PUSH(b, &node->branches, branch);
        is_ordered &= r->is_ordered;
    }
    relation r = unite_branches(bd, node, names);
    r.is_ordered = is_ordered;
    for (size_t i = 0; i < query->operands.count; i++)
        add_other_names(b, query, query->operands.items[i], &operands[i], &r);
    return r;
}

/* How often each group's row is in the result. */
static expr *count_copies(binder *bd, const ast_query *query, plan *rows, grouping *g) {
    builder *b = bd->b;
    expr *in_left = bind_new_column(bd, type_of(TYPE_BOOLEAN), SLICE("in_left"), (column_origin){0});
    LIST_PUSH(b, &rows->outputs, in_left);
    LIST_PUSH(b, &rows->branches.items[0].values, expr_boolean(b, true));
    LIST_PUSH(b, &rows->branches.items[1].values, expr_null(b, in_left->type));
    expr *left = grouping_add_call(bd, g, "count", in_left),
         *right = EXPR_CALL_OF(b, "-", grouping_add_call(bd, g, "count", NULL), left);
    if (query->kind == AST_QUERY_INTERSECT) return EXPR_CALL_OF(b, "least", left, right);
    return EXPR_CALL_OF(b, "-", query->is_distinct ? expr_integer(b, left->type, 1) : left, right);
}

relation bind_set_operation(binder *bd, const ast_query *query) {
    builder *b = bd->b;
    relation r = bind_union_all(bd, query);
    if (query->kind == AST_QUERY_UNION && !query->is_distinct) return r;

    plan *rows = r.root;
    r.root = plan_new(b, PLAN_AGGREGATE, rows);
    r.is_ordered = false;
    grouping *g = r.root->grouping = BLD_NEW(b, grouping, 1);
    expr_list keys = {0};
    for (size_t i = 0; i < r.columns.count; i++)
        LIST_PUSH(b, &keys, r.columns.items[i].value = grouping_add_key(bd, g, r.columns.items[i].value));
    for (size_t i = 0; i < r.other_names.count; i++)
        r.other_names.items[i].value = expr_substitute(b, r.other_names.items[i].value, rows->outputs, keys);
    if (query->kind == AST_QUERY_UNION) return r;

    expr *copies = count_copies(bd, query, rows, g);
    r.root = plan_new_filter(b, r.root, EXPR_CALL_OF(b, ">", copies, expr_integer(b, copies->type, 0)));
    if (query->is_distinct) return r;
    r.root = plan_new(b, PLAN_UNNEST, r.root);
    LIST_PUSH(b, &r.root->exprs, EXPR_CALL_OF(b, "range", copies));
    LIST_PUSH(b, &r.root->outputs, bind_new_column(bd, copies->type, SLICE("copy"), (column_origin){0}));
    return r;
}
