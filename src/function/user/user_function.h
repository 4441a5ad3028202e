/* Functions that the host defines through fletch.h. Each has a `fn_def` or an `agg_def`, so the binder, the evaluator
 * and the operators treat it as they do a built-in one.
 *
 * A function and a set of them are immutable and counted. A statement pins the set that it starts with, in
 * `query_env.functions`, so creating or dropping a function never disturbs one that runs. */
#pragma once

#include "function/aggregate.h"

typedef struct user_function {
    /* Made by user_define_scalar or user_define_aggregate. First, so that a definition leads back to its function. */
    union {
        fn_def scalar;
        agg_def aggregate;
    } def;
    agg_class class;
    bool is_aggregate;
    fletch_scalar compute;
    fletch_aggregate callbacks;

    const char *name, *usage;
    const type **params; /* NULL stands for ANY. */
    size_t param_count;
    const type *result;
    bool takes_nulls;
    void *context;
    void (*release_context)(void *context);
    atomic_size_t holder_count;
    arena mem; /* Holds its name and types. */
} user_function;

/* With one holder, who fills it in. NULL if out of memory, and the context is then released. */
user_function *user_function_new(mem_budget *budget, void *context, void (*release_context)(void *));
void user_function_release(user_function *f);
/* The last step of filling it in. */
void user_define_scalar(user_function *f, fletch_scalar compute, bool is_volatile);
void user_define_aggregate(user_function *f, const fletch_aggregate *callbacks);

/* NULL is the empty set. */
typedef struct function_set {
    atomic_size_t holder_count;
    size_t count;
    user_function *items[];
} function_set;

static inline size_t function_set_count(const function_set *set) { return set ? set->count : 0; }
function_set *function_set_retain(function_set *set);
/* This may run the host's code, so hold no lock. */
void function_set_release(function_set *set);
/* Any overload with this name, in any case; or NULL. */
const user_function *function_set_find(const function_set *set, slice name);
/* A new set, in which `added` takes the place of an overload with the same parameters. */
fletch_status function_set_with(const function_set *set, user_function *added, function_set **out, fletch_error *err);
/* A new set, without the overloads of this name. */
fletch_status function_set_without(const function_set *set, slice name, mem_budget *budget, function_set **out,
                                   fletch_error *err);
