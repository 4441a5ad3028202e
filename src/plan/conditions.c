#include "plan/conditions.h"

#include "base/words.h"
#include "function/cast.h"

/* Comparing each with all the others must stay cheap for generated SQL. */
#define MAX_COMPARED 256

static expr_list parts_of(expr **condition) {
    return (*condition)->kind == EXPR_AND ? (expr_list){(*condition)->args, (*condition)->arg_count}
                                          : (expr_list){condition, 1};
}

static bool is_among(expr_list conditions, const expr *condition) {
    for (size_t i = 0; i < MIN(conditions.count, MAX_COMPARED); i++)
        if (expr_equal(conditions.items[i], condition)) return !expr_is_volatile(condition);
    return false;
}

static void add_disjunction(builder *b, expr_list *conditions, expr *either) {
    expr_list first = parts_of(&either->args[0]), common = {0}, branches = {0};
    for (size_t i = 0; i < MIN(first.count, MAX_COMPARED); i++) {
        size_t branch = 1;
        while (branch < either->arg_count && is_among(parts_of(&either->args[branch]), first.items[i])) branch++;
        if (branch == either->arg_count && expr_is_harmless(first.items[i])) LIST_PUSH(b, &common, first.items[i]);
    }
    for (size_t i = 0; i < common.count; i++) conditions_add(b, conditions, common.items[i]);
    for (size_t branch = 0; common.count && branch < either->arg_count; branch++) {
        expr_list parts = parts_of(&either->args[branch]), rest = {0};
        for (size_t i = 0; i < parts.count; i++)
            if (!is_among(common, parts.items[i])) LIST_PUSH(b, &rest, parts.items[i]);
        LIST_PUSH(b, &branches, rest.count ? expr_and(b, rest.items, rest.count) : expr_boolean(b, true));
    }
    if (common.count) either = expr_or(b, branches.items, branches.count);
    if (!is_among(*conditions, either)) LIST_PUSH(b, conditions, either);
}

void conditions_add(builder *b, expr_list *conditions, expr *condition) {
    if (condition->kind == EXPR_AND) {
        for (size_t i = 0; i < condition->arg_count; i++) conditions_add(b, conditions, condition->args[i]);
    } else if (condition->kind == EXPR_OR) {
        add_disjunction(b, conditions, condition);
    } else {
        bool is_true = expr_is_constant(condition) && !expr_is_null(condition) && vec_integer(&condition->value, 0);
        if (!is_true && !is_among(*conditions, condition)) LIST_PUSH(b, conditions, condition);
    }
}

static bool is_null_with(const expr *e, column_set columns) {
    if (e->kind != EXPR_CALL) return e->kind == EXPR_COLUMN && column_set_has(columns, e->column);
    if (expr_is_call_of(e, "cast") || expr_is_call_of(e, "in")) return is_null_with(e->args[0], columns);
    for (size_t i = 0; !(e->function->flags & (FN_HANDLES_NULLS | FN_BUILDS_RESULT)) && i < e->arg_count; i++)
        if (is_null_with(e->args[i], columns)) return true;
    return false;
}

bool condition_rejects_nulls(const expr *condition, column_set columns) {
    if (condition->kind != EXPR_AND && condition->kind != EXPR_OR)
        return is_null_with(expr_is_call_of(condition, "is_not_null") ? condition->args[0] : condition, columns);
    size_t count = 0;
    for (size_t i = 0; i < condition->arg_count; i++) count += condition_rejects_nulls(condition->args[i], columns);
    return condition->kind == EXPR_AND ? count > 0 : count == condition->arg_count;
}

static bool refuses_some_values(const expr *call) {
    slice name = words_first(call->function->names);
    if (!words_contain("cast as_number", name))
        return words_contain("error strptime make_date make_timestamp sqrt ln log log2 log10 asin acos", name) ||
               slice_starts_with(name, SLICE("json_"));
    const type *from = call->args[0]->type;
    if (call->option == CAST_TRY || call->option == CAST_LENIENT || call->type->id == TYPE_VARCHAR) return false;
    return from->layout == LAYOUT_STR ||
           (call->option == CAST_EXPLICIT && type_is_number(from) && !expr_is_widening(call));
}

bool condition_may_fail(const expr *condition) {
    if (condition->kind == EXPR_CALL && condition->function->flags & FN_FALLS_BACK) return false;
    for (size_t i = 0; i < condition->arg_count; i++)
        if (condition_may_fail(condition->args[i])) return true;
    return condition->kind == EXPR_CALL && refuses_some_values(condition);
}

expr *condition_tentative(builder *b, expr *condition) {
    static const fn_def def = {"tentative", .flags = FN_FALLS_BACK | FN_HANDLES_NULLS};
    return expr_call_def(b, &def, condition->type, (expr *[]){condition, expr_boolean(b, true)}, 2);
}

expr *condition_implied(builder *b, expr *condition, column_set columns) {
    if (condition->kind != EXPR_AND && condition->kind != EXPR_OR)
        return expr_reads_only(condition, columns) && expr_is_harmless(condition) ? condition : NULL;
    expr_list parts = {0};
    for (size_t i = 0; i < condition->arg_count; i++) {
        expr *part = condition_implied(b, condition->args[i], columns);
        if (part) LIST_PUSH(b, &parts, part);
        if (!part && condition->kind == EXPR_OR) return NULL;
    }
    return parts.count ? (condition->kind == EXPR_OR ? expr_or : expr_and)(b, parts.items, parts.count) : NULL;
}
