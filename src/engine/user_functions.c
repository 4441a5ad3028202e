#include "engine/user_functions.h"

#include "base/process.h"
#include "base/words.h"
#include "plan/binder.h"

/* Calls that the parser or the binder deals with, which therefore are in no table of functions. */
#define SPECIAL_FORMS "cast try_cast coalesce extract struct_pack unnest"
#define MAX_STATE_BYTES MIB

function_set *database_pin_functions(fletch_database *db) {
    if (!db->functions) return NULL;
    process_lock();
    function_set *set = function_set_retain(db->functions);
    process_unlock();
    return set;
}

/* Takes over `changed`, which was made from `base`. False if another thread has come between. */
static bool publish(fletch_database *db, function_set *base, function_set *changed) {
    process_lock();
    bool is_current = db->functions == base;
    if (is_current) db->functions = changed;
    process_unlock();
    function_set_release(is_current ? base : changed);
    return is_current;
}

typedef struct {
    const fletch_signature *signature;
    fletch_scalar compute;
    const fletch_aggregate *callbacks;
    user_function *function;
} definition;

static void check_name(builder *b, slice name) {
    bool is_word = name.size && !ascii_is_digit(name.data[0]);
    for (size_t i = 0; i < name.size; i++)
        is_word &= ascii_is_letter(name.data[i]) || ascii_is_digit(name.data[i]) || name.data[i] == '_';
    if (!is_word) bld_fail(b, "a name has letters, digits and underscores, and starts with no digit");
    if (fn_is_built_in(name) || words_contain(SPECIAL_FORMS, name)) bld_fail(b, "a built-in function has this name");
}

static void check_callbacks(builder *b, const definition *d) {
    const fletch_aggregate *callbacks = d->callbacks;
    if (callbacks ? !callbacks->update || !callbacks->merge || !callbacks->finish : !d->compute)
        bld_fail(b, "a callback is missing");
    if (callbacks && (callbacks->state_bytes == 0 || callbacks->state_bytes > MAX_STATE_BYTES))
        bld_fail(b, "a state takes from 1 to %zu bytes", MAX_STATE_BYTES);
}

/* NULL for ANY. */
static const type *declared_type(builder *b, const char *text) {
    if (!text) bld_fail(b, "a type is missing");
    return slice_equal_nocase(slice_trim(slice_of(text)), SLICE("ANY")) ? NULL : bind_type_text(b, slice_of(text));
}

static const char *usage_of(builder *b, const user_function *f) {
    buf *text = bld_buf(b);
    buf_format(text, "%s(", f->name);
    for (size_t i = 0; i < f->param_count; i++) {
        if (i) buf_append_text(text, ", ");
        if (f->params[i])
            type_append_name(text, f->params[i]);
        else
            buf_append_text(text, "ANY");
    }
    buf_append_char(text, ')');
    bld_check(b, buf_status(text, b->err));
    return bld_copy(b, buf_slice(text)).data;
}

static void define(builder *b, void *context) {
    const definition *d = context;
    const fletch_signature *signature = d->signature;
    user_function *f = d->function;
    f->name = bld_copy(b, slice_of(signature->name ? signature->name : "")).data;
    check_name(b, slice_of(f->name));
    check_callbacks(b, d);
    f->param_count = signature->parameter_count;
    f->params = BLD_NEW(b, const type *, f->param_count);
    for (size_t i = 0; i < f->param_count; i++)
        f->params[i] = declared_type(b, signature->parameter_types ? signature->parameter_types[i] : NULL);
    if (!(f->result = declared_type(b, signature->result_type))) bld_fail(b, "the type of a result cannot be ANY");
    f->takes_nulls = signature->takes_nulls;
    f->usage = usage_of(b, f);
    if (d->callbacks)
        user_define_aggregate(f, d->callbacks);
    else
        user_define_scalar(f, d->compute, signature->is_volatile);
}

static fletch_status create(fletch_database *db, definition *d, fletch_error *err) {
    fletch_error fault;
    query_env env = {db->budget};
    fletch_status status = bld_run(&d->function->mem, &env, define, d, &fault);
    if (status == FLETCH_NOMEM) return err_nomem(err);
    if (status != FLETCH_OK) {
        err_fill(err, FLETCH_MISUSE, "cannot create the function \"%s\": %s", EXCERPT(slice_of(d->function->name)),
                 fault.message);
        return err_hint(err, "%s", fault.hint);
    }
    for (bool is_done = false; !is_done;) {
        function_set *base = database_pin_functions(db), *changed;
        status = function_set_with(base, d->function, &changed, err);
        is_done = status != FLETCH_OK || publish(db, base, changed);
        function_set_release(base);
    }
    return status;
}

fletch_status database_create_function(fletch_database *db, const fletch_signature *signature, fletch_scalar compute,
                                       const fletch_aggregate *callbacks, fletch_error *err) {
    definition d = {signature, compute, callbacks,
                    user_function_new(db->budget, signature->context, signature->release)};
    if (!d.function) return err_nomem(err);
    fletch_status status = create(db, &d, err);
    user_function_release(d.function);
    return status;
}

bool database_drop_function(fletch_database *db, slice name) {
    for (;;) {
        fletch_error ignored;
        function_set *base = database_pin_functions(db), *changed;
        bool is_ready = function_set_find(base, name) &&
                        function_set_without(base, name, db->budget, &changed, &ignored) == FLETCH_OK;
        bool is_dropped = is_ready && publish(db, base, changed);
        function_set_release(base);
        if (is_dropped || !is_ready) return is_dropped;
    }
}
