/* Lists that are made of chosen elements of others. */
#include "function/cast.h"
#include "function/nested/list.h"

static fletch_status alloc_slots(const fn_call *call, uint32_t count, uint32_t **out) {
    *out = arena_alloc(call->mem, (size_t)count * sizeof **out);
    return *out ? FLETCH_OK : err_nomem(call->err);
}

static fletch_status zip(const fn_call *call, vec *out) {
    size_t list_count = out->type->element->field_count;
    const vec *truncates = list_count < call->arg_count ? &call->args[list_count] : NULL;
    list_range *ranges = out->data;
    uint64_t total = 0;
    for (uint32_t row = 0; row < call->row_count; total += ranges[row++].count) {
        uint32_t shortest = UINT32_MAX, longest = 0;
        for (size_t i = 0; i < list_count; i++) {
            shortest = MIN(shortest, list_at(&call->args[i], row).count);
            longest = MAX(longest, list_at(&call->args[i], row).count);
        }
        bool is_cut = truncates && !vec_is_null(truncates, row) && VEC_AT(truncates, uint8_t, row);
        ranges[row] = (list_range){(uint32_t)total, is_cut ? shortest : longest};
    }
    uint32_t *slots;
    TRY(list_extend(call, out, total));
    TRY(alloc_slots(call, out->children->count, &slots));
    for (size_t i = 0; i < list_count; i++) {
        for (uint32_t row = 0; row < call->row_count; row++) {
            list_range from = list_at(&call->args[i], row), to = ranges[row];
            for (uint32_t k = 0; k < to.count; k++)
                slots[to.offset + k] = k < from.count ? from.offset + k : LIST_NO_SLOT;
        }
        TRY(list_pick(call, call->args[i].children, slots, &out->children->children[i]));
    }
    return FLETCH_OK;
}

static expr *bind_zip(builder *b, expr *call) {
    size_t count = call->arg_count - (call->arg_count > 1 && call->args[call->arg_count - 1]->type->id == TYPE_BOOLEAN);
    field *fields = BLD_NEW(b, field, count);
    for (size_t i = 0; i < count; i++) fields[i] = (field){SLICE(""), list_bind_arg(b, call, i)};
    call->type = type_list(b, type_struct(b, fields, count));
    return call;
}

/* Fills either the slots that keep an element, or those after them. `from` and `to` are scratch. */
static fletch_status fill_resized(const fn_call *call, bool pads, uint32_t *from, uint32_t *to, vec *out) {
    uint32_t count = 0;
    FOR_EACH_VALID (out, row) {
        list_range old = list_at(call->args, row), new = VEC_DATA(out, list_range)[row];
        uint32_t kept_count = MIN(old.count, new.count);
        for (uint32_t k = pads ? kept_count : 0; k < (pads ? new.count : kept_count); k++, count++) {
            from[count] = pads ? row : old.offset + k;
            to[count] = new.offset + k;
        }
    }
    return vec_copy(pads ? &call->args[2] : call->args->children, from, count, out->children, to, 0, call->mem,
                    call->err);
}

static fletch_status resize(const fn_call *call, vec *out) {
    uint64_t total = 0;
    vec_inherit_nulls(out, call->args);
    FOR_EACH_VALID (out, row) {
        int64_t size = vec_is_null(&call->args[1], row) ? 0 : VEC_AT(&call->args[1], int64_t, row);
        if (size < 0) return FN_FAIL(call, "a list cannot have %lld elements", (long long)size);
        VEC_DATA(out, list_range)[row] = (list_range){(uint32_t)total, (uint32_t)size};
        total += (uint64_t)MIN(size, UINT32_MAX);
    }
    uint32_t *from, *to;
    TRY(list_extend(call, out, total));
    TRY(alloc_slots(call, out->children->count, &from));
    TRY(alloc_slots(call, out->children->count, &to));
    TRY(fill_resized(call, false, from, to, out));
    return fill_resized(call, true, from, to, out);
}

static expr *bind_resize(builder *b, expr *call) {
    const type *element = list_bind_arg(b, call, 0);
    if (call->arg_count == 2)
        return EXPR_CALL_OF(b, "list_resize", call->args[0], call->args[1], expr_null(b, element));
    if (element->id == TYPE_NULL) element = call->args[2]->type;
    call->type = type_list(b, element);
    call->args[0] = expr_cast(b, call->args[0], call->type, CAST_EXACT);
    call->args[1] = expr_cast(b, call->args[1], type_of(TYPE_BIGINT), CAST_EXPLICIT);
    call->args[2] = expr_cast(b, call->args[2], element, CAST_EXPLICIT);
    return call;
}

/* The second list has positions, or a flag for each position. */
ALWAYS_INLINE fletch_status choose(const fn_call *call, bool has_flags, vec *out) {
    const vec *choices = call->args[1].children;
    uint32_t *slots, count = 0;
    TRY(list_alloc_slots(call, &call->args[1], &slots));
    FOR_EACH_VALID (out, row) {
        list_range list = list_at(call->args, row), chosen = list_at(&call->args[1], row);
        uint32_t first = count;
        for (uint32_t i = 0; i < chosen.count; i++) {
            if (vec_slot_is_null(choices, chosen.offset + i))
                return FN_FAIL(call, "the second list of %s holds a NULL", has_flags ? "list_where" : "list_select");
            uint64_t index = has_flags ? i : VEC_DATA(choices, uint64_t)[chosen.offset + i] - 1;
            slots[count] = index < list.count ? list.offset + (uint32_t)index : LIST_NO_SLOT;
            count += !has_flags || VEC_DATA(choices, uint8_t)[chosen.offset + i];
        }
        VEC_DATA(out, list_range)[row] = (list_range){first, count - first};
    }
    TRY(list_extend(call, out, count));
    return list_pick(call, call->args->children, slots, out->children);
}

static fletch_status choose_by_position(const fn_call *call, vec *out) { return choose(call, false, out); }
static fletch_status choose_by_flag(const fn_call *call, vec *out) { return choose(call, true, out); }

static expr *bind_choice(builder *b, expr *call) {
    call->type = type_list(b, list_bind_arg(b, call, 0));
    list_bind_arg(b, call, 1);
    type_id choice = call->kernel == choose_by_flag ? TYPE_BOOLEAN : TYPE_BIGINT;
    call->args[1] = expr_coerce(b, call->args[1], type_list(b, type_of(choice)));
    return call;
}

static expr *slice_of_list(builder *b, const expr *call, int64_t first, int64_t last) {
    const type *position = type_of(TYPE_BIGINT);
    return EXPR_CALL_OF(b, "list_slice", call->args[0], expr_integer(b, position, first),
                        expr_integer(b, position, last));
}

static expr *bind_pop_front(builder *b, expr *call) { return slice_of_list(b, call, 2, -1); }
static expr *bind_pop_back(builder *b, expr *call) { return slice_of_list(b, call, 1, -2); }
static expr *bind_push_front(builder *b, expr *call) {
    return EXPR_CALL_OF(b, "list_prepend", call->args[1], call->args[0]);
}

static expr *bind_intersect(builder *b, expr *call) {
    call->type = type_list(b, list_unify_args(b, call, 2));
    return call;
}

static expr *bind_unique(builder *b, expr *call) {
    expr *count = EXPR_CALL_OF(b, "array_length", EXPR_CALL_OF(b, "list_distinct", call->args[0]));
    return expr_cast(b, count, type_of(TYPE_UBIGINT), CAST_EXACT);
}

static expr *bind_grade_up(builder *b, expr *call) {
    list_bind_sort(b, call)->type = type_list(b, type_of(TYPE_BIGINT));
    return call;
}

static const fn_def functions[] = {
    {"list_zip array_zip",
     {TYPE_ANY},
     TYPE_LIST,
     zip,
     bind_zip,
     FN_HANDLES_NULLS | FN_VARIADIC,
     .usage = "list_zip(list, ...[, truncate])",
     .about = "A tuple for each position, up to the end of the longest list, or of the shortest if truncate is true.",
     .example = "list_zip([1, 2], ['a'])",
     .example_result = "[(1, a), (2, NULL)]"},
    {"list_resize array_resize",
     {TYPE_ANY, TYPE_ANY},
     TYPE_LIST,
     .bind = bind_resize,
     .usage = "list_resize(list, size[, filler])",
     .about = "The list cut to a size, or padded to it with the filler or with NULLs.",
     .example = "list_resize([1], 3, 0)",
     .example_result = "[1, 0, 0]"},
    {"list_resize array_resize", {TYPE_ANY, TYPE_ANY, TYPE_ANY}, TYPE_LIST, resize, bind_resize, FN_HANDLES_NULLS},
    {"list_select array_select",
     {TYPE_ANY, TYPE_ANY},
     TYPE_LIST,
     choose_by_position,
     bind_choice,
     .usage = "list_select(list, positions)",
     .about = "The elements at these positions, with a NULL for one that the list lacks.",
     .example = "list_select([4, 5, 6], [3, 1])",
     .example_result = "[6, 4]"},
    {"list_where array_where",
     {TYPE_ANY, TYPE_ANY},
     TYPE_LIST,
     choose_by_flag,
     bind_choice,
     .usage = "list_where(list, flags)",
     .about = "The elements at the positions where the flags are true.",
     .example = "list_where([4, 5, 6], [true, false, true])",
     .example_result = "[4, 6]"},
    {"list_grade_up array_grade_up grade_up",
     {TYPE_ANY},
     TYPE_LIST,
     list_grade_up,
     bind_grade_up,
     .usage = "list_grade_up(list[, 'ASC' | 'DESC'[, 'NULLS FIRST' | 'NULLS LAST']])",
     .about = "The positions of the elements, in the order that list_sort gives them.",
     .example = "list_grade_up([30, 10, 20])",
     .example_result = "[2, 3, 1]"},
    {"list_grade_up array_grade_up grade_up", {TYPE_ANY, TYPE_VARCHAR}, TYPE_LIST, list_grade_up, bind_grade_up},
    {"list_grade_up array_grade_up grade_up",
     {TYPE_ANY, TYPE_VARCHAR, TYPE_VARCHAR},
     TYPE_LIST,
     list_grade_up,
     bind_grade_up},
    {"list_intersect array_intersect",
     {TYPE_ANY, TYPE_ANY},
     TYPE_LIST,
     list_intersect,
     bind_intersect,
     FN_HANDLES_NULLS,
     .usage = "list_intersect(list, other)",
     .about = "The different elements that the other list has too, without NULLs.",
     .example = "list_intersect([1, 2, 2], [2, 3])",
     .example_result = "[2]"},
    {"list_unique array_unique",
     {TYPE_ANY},
     TYPE_UBIGINT,
     .bind = bind_unique,
     .usage = "list_unique(list)",
     .about = "The number of different elements, NULLs aside.",
     .example = "list_unique([1, 1, NULL, 2])",
     .example_result = "2"},
    {"array_pop_front",
     {TYPE_ANY},
     TYPE_LIST,
     .bind = bind_pop_front,
     .usage = "array_pop_front(list)",
     .about = "The list without its first element.",
     .example = "array_pop_front([4, 5, 6])",
     .example_result = "[5, 6]"},
    {"array_pop_back",
     {TYPE_ANY},
     TYPE_LIST,
     .bind = bind_pop_back,
     .usage = "array_pop_back(list)",
     .about = "The list without its last element.",
     .example = "array_pop_back([4, 5, 6])",
     .example_result = "[4, 5]"},
    {"array_push_front",
     {TYPE_ANY, TYPE_ANY},
     TYPE_LIST,
     .bind = bind_push_front,
     .usage = "array_push_front(list, value)",
     .about = "The list with the value at its start.",
     .example = "array_push_front([5], 4)",
     .example_result = "[4, 5]"},
};

const fn_family list_reshaping_functions = {"Choosing and combining elements", functions, COUNT_OF(functions)};
