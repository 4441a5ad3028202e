#include "function/user/user_function.h"

user_function *user_function_new(mem_budget *budget, void *context, void (*release_context)(void *)) {
    user_function *f = mem_alloc(budget, sizeof *f);
    if (f)
        *f =
            (user_function){.context = context, .release_context = release_context, .holder_count = 1, .mem = {budget}};
    else if (release_context)
        release_context(context);
    return f;
}

void user_function_release(user_function *f) {
    if (atomic_fetch_sub(&f->holder_count, 1) > 1) return;
    if (f->release_context) f->release_context(f->context);
    arena_release(&f->mem);
    mem_free(f);
}

function_set *function_set_retain(function_set *set) {
    if (set) set->holder_count++;
    return set;
}

void function_set_release(function_set *set) {
    if (!set || atomic_fetch_sub(&set->holder_count, 1) > 1) return;
    for (size_t i = 0; i < set->count; i++) user_function_release(set->items[i]);
    mem_free(set);
}

static bool is_named(const user_function *f, slice name) { return slice_equal_nocase(slice_of(f->name), name); }

const user_function *function_set_find(const function_set *set, slice name) {
    for (size_t i = 0; i < function_set_count(set); i++)
        if (is_named(set->items[i], name)) return set->items[i];
    return NULL;
}

static bool is_same_overload(const user_function *a, const user_function *b) {
    if (!is_named(a, slice_of(b->name)) || a->param_count != b->param_count) return false;
    for (size_t i = 0; i < a->param_count; i++) {
        const type *first = a->params[i], *second = b->params[i];
        if (first && second ? !type_equal(first, second) : first != second) return false;
    }
    return true;
}

static fletch_status start_set(mem_budget *budget, size_t capacity, function_set **out, fletch_error *err) {
    if (!(*out = mem_alloc_zeroed(budget, sizeof **out + capacity * sizeof(user_function *)))) return err_nomem(err);
    (*out)->holder_count = 1;
    return FLETCH_OK;
}

static void append(function_set *set, user_function *f) {
    f->holder_count++;
    set->items[set->count++] = f;
}

fletch_status function_set_with(const function_set *set, user_function *added, function_set **out, fletch_error *err) {
    const user_function *namesake = function_set_find(set, slice_of(added->name));
    if (namesake && namesake->is_aggregate != added->is_aggregate) {
        err_fill(err, FLETCH_MISUSE, "\"%s\" is %s function already", added->name,
                 namesake->is_aggregate ? "an aggregate" : "a scalar");
        return err_hint(err, "drop it first");
    }
    TRY(start_set(added->mem.budget, function_set_count(set) + 1, out, err));
    bool is_placed = false; /* Of overloads that fit equally well the first is called, so each keeps its place. */
    for (size_t i = 0; i < function_set_count(set); i++) {
        bool is_replaced = is_same_overload(set->items[i], added);
        append(*out, is_replaced ? added : set->items[i]);
        is_placed |= is_replaced;
    }
    if (!is_placed) append(*out, added);
    return FLETCH_OK;
}

fletch_status function_set_without(const function_set *set, slice name, mem_budget *budget, function_set **out,
                                   fletch_error *err) {
    TRY(start_set(budget, function_set_count(set), out, err));
    for (size_t i = 0; i < function_set_count(set); i++)
        if (!is_named(set->items[i], name)) append(*out, set->items[i]);
    return FLETCH_OK;
}
