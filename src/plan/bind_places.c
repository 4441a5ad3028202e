/* What depends on the places of rows: samples, ordinality, POSITIONAL JOIN, and the kinds of LIMIT. */
#include "base/random.h"
#include "function/cast.h"
#include "function/parameter_types.h"
#include "plan/bind.h"
#include "plan/window.h"
#include "sql/ast_clause.h"

static expr_list list_of(builder *b, expr *first, expr *optional_second) {
    expr_list list = {0};
    LIST_PUSH(b, &list, first);
    if (optional_second) LIST_PUSH(b, &list, optional_second);
    return list;
}

static plan *new_sort(builder *b, plan *input, expr_list keys) {
    plan *sort = plan_new(b, PLAN_SORT, input);
    sort->exprs = keys;
    sort->orders = BLD_NEW(b, sort_order, keys.count);
    sort->written_key_count = 1;
    return sort;
}

/* Rows that have no order of their own go by their values. */
expr *number_rows(binder *bd, relation *r) {
    builder *b = bd->b;
    if (!r->is_ordered && r->can_be_ordered) relation_keep_order(r);
    if (!r->is_ordered) relation_close(bd, r);
    expr_list keys = r->is_ordered ? list_of(b, expr_row_order(b), NULL) : (expr_list){0};
    for (size_t i = 0; !r->is_ordered && i < r->columns.count; i++) LIST_PUSH(b, &keys, r->columns.items[i].value);
    r->root = plan_number_rows(b, bd->query, r->root, (expr_list){0}, keys, BLD_NEW(b, sort_order, keys.count));
    r->root->window->is_streamed = r->is_ordered;
    r->is_ordered = true;
    return r->root->outputs.items[0];
}

plan *join_by_position(binder *bd, relation *left, relation *right) {
    builder *b = bd->b;
    expr *numbers[] = {number_rows(bd, left), number_rows(bd, right)};
    plan *join = plan_new_join(b, JOIN_FULL, left->root, right->root);
    LIST_PUSH(b, &join->exprs, expr_call(b, SLICE("="), numbers, 2));
    bd->query->adds_nulls = true;
    return new_sort(b, join, list_of(b, expr_coalesce(b, numbers, 2), NULL));
}

/* NULL if it is not given, or is NULL. */
static const vec *bind_amount(binder *bd, const ast_expr *ast, type_id id, const char *clause) {
    expr *value = ast ? bind_known_value(bd, ast, clause, false) : NULL;
    if (value) note_wanted_type(bd->b, value, type_of(id));
    if (!value || expr_is_null(value)) return NULL;
    bd->b->sql_offset = ast->sql_offset;
    return expr_require_constant(bd->b, expr_cast(bd->b, value, type_of(id), CAST_EXPLICIT), clause);
}

static uint64_t bind_row_count(binder *bd, const ast_expr *ast, const char *clause, uint64_t otherwise) {
    const vec *count = bind_amount(bd, ast, TYPE_BIGINT, clause);
    if (count && VEC_AT(count, int64_t, 0) < 0) bind_fail(bd, ast->sql_offset, NULL, "%s must not be negative", clause);
    return count ? VEC_AT(count, uint64_t, 0) : otherwise;
}

static double bind_percentage(binder *bd, const ast_expr *ast, const char *clause) {
    const vec *value = bind_amount(bd, ast, TYPE_DOUBLE, clause);
    double percentage = value ? VEC_AT(value, double, 0) : 100;
    if (!(percentage >= 0 && percentage <= 100))
        bind_fail(bd, ast->sql_offset, NULL, "the percentage of %s must be from 0 to 100", clause);
    return percentage;
}

static expr *add_window_call(binder *bd, plan *window, window_call call, slice name) {
    expr *output = bind_new_column(bd, type_of(TYPE_BIGINT), name, (column_origin){0});
    LIST_PUSH(bd->b, &window->window->calls, call);
    LIST_PUSH(bd->b, &window->outputs, output);
    return output;
}

/* The rows in the order of `keys`, up to the end of the share of them, rounded down, that follows the skipped ones. */
static plan *keep_share(binder *bd, plan *input, expr_list keys, double percentage, uint64_t skipped_count) {
    builder *b = bd->b;
    plan *window = plan_new_window(b, input, keys, BLD_NEW(b, sort_order, keys.count), 0, 0);
    expr *number = add_window_call(bd, window, (window_call){WINDOW_ROW_NUMBER}, SLICE("row_number()"));
    window_call count_all = {WINDOW_AGGREGATE, .aggregate = agg_bind(b, SLICE("count"), NULL, 0, NULL),
                             .unit = FRAME_ROWS};
    expr *count = add_window_call(bd, window, count_all, SLICE("count_star()"));
    expr *place = EXPR_CALL_OF(b, "-", number, expr_integer(b, number->type, skipped_count));
    return plan_new_filter(b, window,
                           EXPR_CALL_OF(b, "<=", EXPR_CALL_OF(b, "*", place, expr_double(b, 100)),
                                        EXPR_CALL_OF(b, "*", count, expr_double(b, percentage))));
}

plan *bind_limit(binder *bd, const ast_query *query) {
    plan *limit = plan_new(bd->b, PLAN_LIMIT, NULL);
    if (query->is_limit_percentage && query->has_ties)
        bind_fail(bd, query->limit->sql_offset, NULL, "a percentage WITH TIES is not supported yet");
    if (!query->is_limit_percentage) limit->limit = bind_row_count(bd, query->limit, "LIMIT", PLAN_NO_LIMIT);
    limit->offset = bind_row_count(bd, query->offset, "OFFSET", 0);
    return query->is_limit_percentage || limit->limit != PLAN_NO_LIMIT || limit->offset ? limit : NULL;
}

plan *apply_limit(binder *bd, const ast_query *query, plan *limit, plan *input) {
    builder *b = bd->b;
    if (query->is_limit_percentage)
        input = keep_share(bd, input, list_of(b, expr_row_order(b), NULL), bind_percentage(bd, query->limit, "LIMIT"),
                           limit->offset);
    if (query->has_ties && input->kind == PLAN_SORT && limit->limit && limit->limit != PLAN_NO_LIMIT) {
        plan *window = plan_new_window(b, input->input, input->exprs, input->orders, 0, input->written_key_count);
        expr *rank = add_window_call(bd, window, (window_call){WINDOW_RANK}, SLICE("rank()"));
        expr *last = expr_integer(b, rank->type, MIN(limit->limit + limit->offset, (uint64_t)INT64_MAX));
        input = plan_new_filter(b, window, EXPR_CALL_OF(b, "<=", rank, last));
        limit->limit = PLAN_NO_LIMIT;
    }
    limit->input = input;
    return limit->limit != PLAN_NO_LIMIT || limit->offset ? limit : input;
}

static fletch_status draw_for_rows(const fn_call *call, vec *out) {
    uint64_t seed = hash_word(HASH_SEED, (uint64_t)call->expr->option);
    for (uint32_t row = 0; row < call->row_count; row++)
        VEC_DATA(out, double)[row] = (double)(random_at(seed, VEC_AT(call->args, uint64_t, row)) >> 11) * 0x1p-53;
    return FLETCH_OK;
}

/* Each row draws a number from 0 to 1, and the lowest win. With a seed, that number depends only on the row's place. */
void apply_sample(binder *bd, relation *r, const ast_sample *sample) {
    static const fn_def draw_def = {"draw", .kernel = draw_for_rows};
    builder *b = bd->b;
    const vec *seed = bind_amount(bd, sample->seed, TYPE_BIGINT, "a seed");
    expr *place = seed ? number_rows(bd, r) : r->is_ordered ? expr_row_order(b) : NULL;
    expr *draw =
        seed ? expr_call_def(b, &draw_def, type_of(TYPE_DOUBLE), &place, 1) : expr_call(b, SLICE("random"), NULL, 0);
    if (seed) draw->option = VEC_AT(seed, int64_t, 0);
    double percentage = sample->is_percentage ? bind_percentage(bd, sample->size, "a sample") : 0;
    if (!sample->is_exact) {
        r->root = plan_new_filter(b, r->root, EXPR_CALL_OF(b, "<", draw, expr_double(b, percentage / 100)));
        return;
    }
    r->root = plan_new(b, PLAN_COMPUTE, r->root);
    r->can_be_ordered = false;
    if (place) place = plan_compute(b, bd->query, r->root, place, SLICE("place"));
    expr_list keys = list_of(b, plan_compute(b, bd->query, r->root, draw, SLICE("draw")), place);
    if (sample->is_percentage) {
        r->root = keep_share(bd, r->root, keys, percentage, 0);
    } else {
        r->root = plan_new(b, PLAN_LIMIT, new_sort(b, r->root, keys));
        r->root->limit = bind_row_count(bd, sample->size, "the size of a sample", PLAN_NO_LIMIT);
    }
    if (place) r->root = new_sort(b, r->root, list_of(b, place, NULL));
}
