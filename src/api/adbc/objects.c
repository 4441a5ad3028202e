/* The driver's memory, and the lifetime of what its handles point to. */
#include "api/adbc/driver.h"

static _Atomic(mem_budget *) shared_budget;

mem_budget *adbc_budget(void) {
    if (!shared_budget) {
        mem_budget *none = NULL, *fresh = mem_budget_new();
        if (!atomic_compare_exchange_strong(&shared_budget, &none, fresh)) mem_budget_close(fresh);
    }
    return shared_budget;
}

void *adbc_alloc(size_t size_bytes) {
    mem_budget *budget = adbc_budget();
    return budget ? mem_alloc_zeroed(budget, size_bytes) : NULL;
}

fletch_status adbc_build(void (*body)(builder *, void *), void *context, fletch_error *err) {
    arena mem = {adbc_budget()};
    fletch_status status = bld_run(&mem, NULL, body, context, err);
    arena_release(&mem);
    err->sql_offset = -1; /* Any SQL that it ran was not the caller's. */
    return status;
}

fletch_status adbc_object_new(const adbc_class *class, adbc_handle *handle, fletch_error *err) {
    TRY(adbc_need(handle, "the handle", err));
    adbc_object *object = handle->private_data = adbc_alloc(class->size_bytes);
    if (!object) return err_nomem(err);
    *object = (adbc_object){class, .reference_count = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return FLETCH_OK;
}

fletch_status adbc_object_check(const adbc_class *class, const adbc_handle *handle, fletch_error *err) {
    const adbc_object *object = handle ? handle->private_data : NULL;
    if (!object)
        return err_set(err, STATUS_WRONG_STATE, "the %s was released or never made", class ? class->name : "handle");
    if (class && object->class != class)
        return err_set(err, FLETCH_MISUSE, "a %s was given in place of a %s", object->class->name, class->name);
    return FLETCH_OK;
}

void adbc_object_drop(adbc_object *object) {
    if (--object->reference_count) return;
    if (object->class->destroy) object->class->destroy(object);
    while (object->options) adbc_forget(object, object->options->key);
    pthread_mutex_destroy(&object->lock);
    mem_free(object);
}

static fletch_status release(adbc_handle *handle, fletch_error *err) {
    TRY(adbc_object_check(NULL, handle, err));
    adbc_object *object = handle->private_data;
    handle->private_data = NULL;
    object->class->close(object);
    adbc_object_drop(object);
    return FLETCH_OK;
}

adbc_code adbc_release(adbc_handle *handle, adbc_error *error) {
    fletch_error err;
    return adbc_report(release(handle, &err), &err, error);
}
