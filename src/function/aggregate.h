/* The contract of aggregate functions. A family is one file with a table of `agg_def`, named in families.def.
 *
 * A state is `state_bytes` of plain memory, 8-byte aligned, inside its group's row. All zeros is the empty state, and
 * there is no destructor: what does not fit goes in `heap`. Workers update their own states, which are then merged in
 * no fixed order, so a result may depend on the order of rows only through an argument that carries it. DISTINCT and
 * FILTER are the operator's business. */
#pragma once

#include "function/function.h"

typedef struct agg_call agg_call;
typedef struct state_reader state_reader;

typedef struct {
    const agg_call *call;
    char *const *rows; /* State i is at rows[i] + offset. In `update`, one state may appear many times. */
    size_t offset;
    uint32_t count;
    arena *heap;     /* Lives as long as any state of the operator. */
    evaluator *eval; /* For scratch, and for the results of `emit`. */
    fletch_error *err;
} agg_states;

#define AGG_STATE(states, T, i) ((T *)((states)->rows[i] + (states)->offset))

typedef struct {
    size_t state_bytes;
    /* Adds row i of the arguments, which are flat, to state i. */
    fletch_status (*update)(const agg_states *s, const vec *args);
    /* Optional: adds all `count` rows to state 0. */
    fletch_status (*update_one)(const agg_states *s, const vec *args);
    /* Adds the state at from[i] + offset to state i. The former is not used again, so its heap memory may be taken. */
    fletch_status (*merge)(const agg_states *s, char *const *from);
    /* Fills `out`, which comes from vec_alloc. Strings may point into the heap. */
    fletch_status (*emit)(const agg_states *s, vec *out);
    /* Optional: these states are not used again, so what they hold outside the heap can go before the heap does. */
    void (*discard)(const agg_states *s);
    /* `merge` changes nothing that its source holds, then or in later merges, so one state can be merged into many,
     * even by several threads. A built-in one goes from the first state to the last, so each may be the source of the
     * next. Without this, a window computes each frame afresh. */
    bool merge_keeps_source;

    bool skips_nulls; /* It has `update_one`, and at most one argument, whose NULLs make no difference to it. */

    /* States as values. A class has `is_plain`, or the next two, or else its states cannot be stored. */
    bool is_plain; /* Whole words with no pointer and no junk, which `merge` and `emit` survive whatever they hold. */
    void (*save)(const agg_call *call, const char *state, buf *out);
    /* Adds what `save` wrote to a state. Any bytes must be safe: see aggregate/state_bytes.h. */
    fletch_status (*absorb)(const agg_states *s, char *state, state_reader *in);
    /* Optional: its states depend on no more of the call than this many first arguments, so that other functions with
     * the same `update` can use them. */
    size_t state_arg_count;
} agg_class;

typedef struct agg_def agg_def;

struct agg_call {
    const agg_def *function;
    const agg_class *class;
    const type *type;
    expr **args;
    size_t arg_count;
    int64_t option; /* As in `expr`. */
    const void *data;
    bool is_distinct;
    expr *filter;          /* Or NULL. */
    const expr *taken_arg; /* Optional: a constant that `bind` moved into `data`, and on which the states depend. */
};

typedef enum {
    /* Gets one more argument, after those that the user wrote, in whose ascending order it must take the rows. It is
     * never NULL, and is a HUGEINT or a BLOB. `bind` sees it too. */
    AGG_ORDERED = 1,
    AGG_IGNORES_DISTINCT = 2, /* With one argument, as min does. */
    AGG_INTERNAL = 4,
    AGG_USER = 8 /* The host's code, which may depend on an order that it cannot be given. */
} agg_flag;

/* Overloads are chosen, and documented, as those of `fn_def` are. An example is a whole query with one value. */
struct agg_def {
    const char *names;
    type_id params[FN_MAX_PARAMS];
    type_id result;
    const agg_class *class;
    /* Optional. Completes `call`: its type, class, option, data and arguments. */
    void (*bind)(builder *b, agg_call *call);
    unsigned flags;
    int64_t option; /* What the call's is at first. */
    const char *usage, *about, *example, *example_result;
};

typedef struct {
    const char *title;
    const agg_def *functions;
    size_t count;
} agg_family;

extern const agg_family *const agg_families[];
extern const size_t agg_family_count;

/* The first overload with this name, or NULL if it names no aggregate. */
const agg_def *agg_find(const builder *b, slice name);
/* What it gives for no rows, as a constant. */
expr *agg_empty_value(builder *b, const agg_call *call);
/* `order` is the extra argument, should the function be AGG_ORDERED. count(*) is `count` with no argument. */
agg_call *agg_bind(builder *b, slice name, expr *const *args, size_t arg_count, expr *order);

/* ---- States as values ----
 *
 * A state is a BLOB that means the same in any process and on any CPU. The version changes whenever the bytes of any
 * state, or their meaning, do. */
#define AGG_STATE_VERSION 1

bool agg_has_state_values(const agg_call *call);
/* The same call, but its result is its state, which is never NULL. */
agg_call agg_giving_states(builder *b, const agg_call *call);
/* A call that merges such states, skipping NULLs, and gives the result of `call` or else a state again. It fails with
 * FLETCH_DATA on one that is damaged or of another version. The order arguments behind them must be comparable. */
agg_call agg_taking_states(builder *b, const agg_call *call, expr *states, bool gives_state);
/* Whether the same rows give both calls the same state. FILTER and DISTINCT are not looked at. */
bool agg_states_are_alike(const agg_call *a, const agg_call *b);
