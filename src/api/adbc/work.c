/* Cancellation. fletch_cancel would stop all of a connection's results, and cancelling a statement must spare those of
 * the others. So a cancel is only counted, and the progress handler stops the call that it concerns. */
#include "api/adbc/driver.h"

/* The progress handler runs on the thread that called the engine. */
static _Thread_local const adbc_work *calling_work;

static uint64_t cancels_of(const adbc_work *work) {
    return work->owner->cancel_count + work->conn->object.cancel_count;
}

static adbc_work begin(adbc_work work) {
    work.owner->reference_count++;
    work.owner->work_count++;
    work.conn->object.work_count++;
    return work;
}

adbc_work adbc_work_extend(void) { return begin(*calling_work); }

void adbc_work_end(adbc_work *work) {
    if (!work->owner) return;
    work->conn->object.work_count--;
    work->owner->work_count--;
    adbc_object_drop(work->owner);
    *work = (adbc_work){0};
}

static bool is_cancelled(void) { return calling_work && cancels_of(calling_work) != calling_work->cancels_before; }

bool adbc_work_continues(void *context UNUSED, double share UNUSED) { return !is_cancelled(); }

fletch_status adbc_work_check(fletch_error *err) {
    return is_cancelled() ? err_set(err, FLETCH_CANCELLED, "cancelled") : FLETCH_OK;
}

fletch_status adbc_work_resume(const adbc_work *work, adbc_step *step, void *context, fletch_error *err) {
    const adbc_work *outer = calling_work; /* A stream that is bound to one statement may be another's result. */
    calling_work = work;
    fletch_status status = adbc_work_check(err);
    if (status == FLETCH_OK) status = step(context, err);
    calling_work = outer;
    return status;
}

fletch_status adbc_work_call(adbc_object *owner, adbc_connection *conn, adbc_step *step, void *context,
                             fletch_error *err) {
    adbc_work work = {owner, conn};
    work.cancels_before = cancels_of(&work);
    work = begin(work);
    fletch_status status = adbc_work_resume(&work, step, context, err);
    adbc_work_end(&work);
    return status;
}

static fletch_status cancel(adbc_handle *handle, fletch_error *err) {
    TRY(adbc_object_check(NULL, handle, err));
    adbc_object *object = handle->private_data;
    if (!object->work_count)
        return err_set(err, STATUS_WRONG_STATE, "the %s is running nothing to cancel", object->class->name);
    object->cancel_count++;
    return FLETCH_OK;
}

adbc_code adbc_cancel(adbc_handle *handle, adbc_error *error) {
    fletch_error err;
    return adbc_report(cancel(handle, &err), &err, error);
}
