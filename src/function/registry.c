/* Finds functions by name, and picks among their overloads. */
#include <pthread.h>

#include "base/suggest.h"
#include "base/words.h"
#include "function/cast.h"
#include "function/user/user_function.h"

#define SCALAR_FAMILY(name) extern const fn_family name;
#define AGGREGATE_FAMILY(name) extern const agg_family name;
#include "function/families.def"
#undef SCALAR_FAMILY
#undef AGGREGATE_FAMILY

#define SCALAR_FAMILY(name) &(name),
#define AGGREGATE_FAMILY(name)
const fn_family *const fn_families[] = {
#include "function/families.def"
};
#undef SCALAR_FAMILY
#undef AGGREGATE_FAMILY

#define SCALAR_FAMILY(name)
#define AGGREGATE_FAMILY(name) &(name),
const agg_family *const agg_families[] = {
#include "function/families.def"
};

const size_t fn_family_count = COUNT_OF(fn_families), agg_family_count = COUNT_OF(agg_families);

/* Only an exact match beats a parameter that takes any type. */
#define ANY_COST 1

bool fn_has_name(const char *names, slice name) { return words_contain(names, name); }

static size_t param_count(const type_id params[FN_MAX_PARAMS]) {
    size_t count = 0;
    while (count < FN_MAX_PARAMS && params[count] != TYPE_NULL) count++;
    return count;
}

static bool is_generic(type_id param) {
    return param == TYPE_ANY || param == TYPE_DECIMAL || param == TYPE_LIST || param == TYPE_MAP ||
           param == TYPE_STRUCT;
}

static int arg_cost(type_id param, const expr *arg) {
    if (!is_generic(param)) return cast_cost(arg, type_of(param));
    if (arg->type->id == param) return 0;
    if (arg->type->id == TYPE_NULL) return MAX(cast_cost(arg, type_of(TYPE_BLOB)), 0) + 1;
    return param == TYPE_ANY ? ANY_COST : -1;
}

int fn_params_cost(const type_id params[FN_MAX_PARAMS], bool is_variadic, expr *const *args, size_t arg_count) {
    size_t count = param_count(params);
    if (is_variadic ? arg_count < count : arg_count != count) return -1;
    int64_t total = 0;
    for (size_t i = 0; i < arg_count; i++) {
        int cost = arg_cost(params[MIN(i, count - 1)], args[i]);
        if (cost < 0) return -1;
        total += cost;
    }
    return (int)MIN(total, INT32_MAX);
}

void fn_coerce_args(builder *b, const type_id params[FN_MAX_PARAMS], expr **args, size_t arg_count) {
    size_t count = param_count(params);
    for (size_t i = 0; i < arg_count; i++) {
        type_id param = params[MIN(i, count - 1)];
        if (!is_generic(param)) args[i] = expr_coerce(b, args[i], type_of(param));
    }
}

static int user_params_cost(const user_function *f, expr *const *args, size_t arg_count) {
    if (arg_count != f->param_count) return -1;
    int64_t total = 0;
    for (size_t i = 0; i < arg_count; i++) {
        int cost = f->params[i] ? cast_cost(args[i], f->params[i]) : arg_cost(TYPE_ANY, args[i]);
        if (cost < 0) return -1;
        total += cost;
    }
    return (int)MIN(total, INT32_MAX);
}

/* What scalar and aggregate definitions have in common. */
typedef struct {
    const void *definition;
    const char *names, *usage;
    const type_id *params;
    bool is_variadic, is_internal;
    const user_function *user; /* If it is one, its parameters stand for `params`. */
} overload;

typedef struct {
    bool is_aggregate;
    const function_set *users; /* These come after the last family. */
    size_t family, index;
    uint64_t skipped_families;
} overload_cursor;

static bool next_overload(overload_cursor *at, overload *out) {
    for (; at->family < (at->is_aggregate ? agg_family_count : fn_family_count); at->family++, at->index = 0) {
        if (at->skipped_families >> at->family & 1) continue;
        if (at->is_aggregate && at->index < agg_families[at->family]->count) {
            const agg_def *def = &agg_families[at->family]->functions[at->index++];
            *out = (overload){def, def->names, def->usage, def->params, false, def->flags & AGG_INTERNAL};
            return true;
        }
        if (!at->is_aggregate && at->index < fn_families[at->family]->count) {
            const fn_def *def = &fn_families[at->family]->functions[at->index++];
            *out = (overload){
                def, def->names, def->usage, def->params, def->flags & FN_VARIADIC, def->flags & FN_INTERNAL};
            return true;
        }
    }
    while (at->index < function_set_count(at->users)) {
        const user_function *f = at->users->items[at->index++];
        if (f->is_aggregate != at->is_aggregate) continue;
        *out = (overload){&f->def, f->name, f->usage, .user = f};
        return true;
    }
    return false;
}

/* For each hash of a name, a bit for each family that has such a name. A small query would else spend a third of its
 * time on going through all functions. */
#define NAME_BUCKETS 2048
static uint64_t families_by_name[2][NAME_BUCKETS];
static pthread_once_t index_once = PTHREAD_ONCE_INIT;
_Static_assert(COUNT_OF(fn_families) <= 64 && COUNT_OF(agg_families) <= 64, "each family needs a bit");

static uint64_t *families_of(bool is_aggregate, slice name) {
    uint32_t hash = 0;
    for (size_t i = 0; i < name.size; i++) hash = hash * 31 + ((uint8_t)name.data[i] | 0x20);
    return &families_by_name[is_aggregate][hash % NAME_BUCKETS];
}

static void index_names(void) {
    overload candidate;
    for (int is_aggregate = 0; is_aggregate <= 1; is_aggregate++)
        for (overload_cursor at = {is_aggregate}; next_overload(&at, &candidate);)
            while (*candidate.names)
                *families_of(is_aggregate, words_next(&candidate.names)) |= UINT64_C(1) << at.family;
}

/* It passes over most of the functions that have other names. */
static overload_cursor overloads_near(bool is_aggregate, const function_set *users, slice name) {
    pthread_once(&index_once, index_names);
    return (overload_cursor){is_aggregate, users, .skipped_families = ~*families_of(is_aggregate, name)};
}

static const void *first_named(bool is_aggregate, const function_set *users, slice name) {
    overload candidate;
    for (overload_cursor at = overloads_near(is_aggregate, users, name); next_overload(&at, &candidate);)
        if (words_contain(candidate.names, name)) return candidate.definition;
    return NULL;
}

const agg_def *agg_find(const builder *b, slice name) { return first_named(true, b->env->functions, name); }

bool fn_is_built_in(slice name) { return first_named(false, NULL, name) || first_named(true, NULL, name); }

void fn_require_name(builder *b, slice name) {
    if (fn_is_built_in(name) || function_set_find(b->env->functions, name)) return;
    suggestion nearest = {name};
    overload candidate;
    for (int is_aggregate = 1; is_aggregate >= 0; is_aggregate--)
        for (overload_cursor at = {is_aggregate, b->env->functions}; next_overload(&at, &candidate);)
            while (!candidate.is_internal && *candidate.names) suggestion_offer(&nearest, words_next(&candidate.names));
    bld_fail_hint(b, suggestion_advice(&nearest).text, "there is no function named \"%s\"", EXCERPT(name));
}

static _Noreturn void fail_to_match(builder *b, bool is_aggregate, slice name, expr *const *args, size_t arg_count) {
    fn_require_name(b, name);
    buf *types = bld_buf(b), *usage = bld_buf(b);
    for (size_t i = 0; i < arg_count; i++) buf_format(types, "%s%s", i ? ", " : "", TYPE_NAME(args[i]->type));
    overload candidate;
    for (overload_cursor at = {is_aggregate, b->env->functions}; next_overload(&at, &candidate);)
        if (candidate.usage && words_contain(candidate.names, name))
            buf_format(usage, "%s%s", usage->size ? "; " : "usage: ", candidate.usage);
    bld_fail_hint(b, bld_copy(b, buf_slice(usage)).data, "%s \"%s\" does not take (%.*s)",
                  ascii_is_letter(name.data[0]) || name.data[0] == '_' ? "the function" : "the operator", EXCERPT(name),
                  SLICE_ARG(buf_slice(types)));
}

static const void *best_overload(builder *b, bool is_aggregate, slice name, expr *const *args, size_t arg_count) {
    const void *best = NULL;
    int best_cost = 0;
    overload candidate;
    for (overload_cursor at = overloads_near(is_aggregate, b->env->functions, name); next_overload(&at, &candidate);) {
        if (!words_contain(candidate.names, name)) continue;
        int cost = candidate.user ? user_params_cost(candidate.user, args, arg_count)
                                  : fn_params_cost(candidate.params, candidate.is_variadic, args, arg_count);
        const fn_def *scalar = is_aggregate ? NULL : candidate.definition;
        if (cost >= 0 && scalar && scalar->cost) cost = scalar->cost(scalar, args, arg_count);
        if (cost < 0 || (best && cost >= best_cost)) continue;
        best = candidate.definition;
        best_cost = cost;
    }
    if (!best) fail_to_match(b, is_aggregate, name, args, arg_count);
    return best;
}

expr *expr_call_def(builder *b, const fn_def *function, const type *result, expr *const *args, size_t arg_count) {
    expr *call = expr_new(b, EXPR_CALL, result, args, arg_count);
    call->function = function;
    call->kernel = function->kernel;
    return call;
}

expr *expr_call(builder *b, slice name, expr *const *args, size_t arg_count) {
    const fn_def *function = best_overload(b, false, name, args, arg_count);
    expr *call =
        expr_call_def(b, function, is_generic(function->result) ? NULL : type_of(function->result), args, arg_count);
    fn_coerce_args(b, function->params, call->args, arg_count);
    if (function->bind) call = function->bind(b, call);
    assert(call->type);
    return expr_fold(b, call);
}

agg_call *agg_bind(builder *b, slice name, expr *const *args, size_t arg_count, expr *order) {
    const agg_def *function = best_overload(b, true, name, args, arg_count);
    agg_call *call = BLD_NEW(b, agg_call, 1);
    *call = (agg_call){function,
                       function->class,
                       is_generic(function->result) ? NULL : type_of(function->result),
                       BLD_NEW(b, expr *, arg_count + 1),
                       arg_count,
                       function->option};
    for (size_t i = 0; i < arg_count; i++) call->args[i] = args[i];
    fn_coerce_args(b, function->params, call->args, arg_count);
    if (function->flags & AGG_ORDERED) call->args[call->arg_count++] = order;
    if (function->bind) function->bind(b, call);
    return call;
}
