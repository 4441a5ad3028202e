/* Rows that are read once, as tuples or as Arrow batches, in any mix. */
#include "module.h"

/* Signals are looked at after this many rows have been converted. */
#define ROWS_PER_STEP 8192

typedef struct {
    PyObject ob_base;
    batch_queue queue;
    int64_t used_rows; /* Of the queue's first batch. */
    bool is_closed, is_exported;
    value_reader *reader; /* Made for the first fetch. */
    guard guard;
    PyObject *connection; /* Its handlers deliver the notices. */
    PyObject *sql;
} rows_object;

static void release_queue(batch_queue *queue) {
    if (!queue->rest.release && queue->first == queue->end) return queue_release(queue);
    PyThreadState *thread = PyEval_SaveThread();
    queue_release(queue);
    PyEval_RestoreThread(thread);
}

/* Moves the queue, which lacks a schema if there was no memory for one. */
static PyObject *rows_new(batch_queue *queue, PyObject *connection, PyObject *sql) {
    rows_object *self = (rows_object *)(queue->schema.release ? PyType_GenericAlloc(rows_type, 0) : PyErr_NoMemory());
    if (!self) {
        release_queue(queue);
        return NULL;
    }
    self->queue = *queue;
    self->connection = Py_XNewRef(connection);
    self->sql = Py_XNewRef(sql);
    if (!guard_init(&self->guard)) Py_CLEAR(self);
    return (PyObject *)self;
}

PyObject *rows_from_stream(struct ArrowArrayStream *stream, PyObject *connection, PyObject *sql) {
    batch_queue queue = {.rest = *stream};
    stream->release = NULL;
    if (queue.rest.get_schema(&queue.rest, &queue.schema) == 0) return rows_new(&queue, connection, sql);
    fletch_error err = *fletch_result_error(&queue.rest);
    queue.schema.release = NULL;
    release_queue(&queue);
    return raise_error(&err, sql);
}

PyObject *rows_from_batch(const struct ArrowSchema *schema, struct ArrowArray *batch) {
    batch_queue queue = {0};
    if (!batch->release || queue_push(&queue, batch)) schema_copy(schema, &queue.schema);
    return rows_new(&queue, NULL, NULL);
}

static void rows_free(rows_object *self) {
    reader_free(self->reader);
    release_queue(&self->queue);
    guard_free(&self->guard);
    Py_XDECREF(self->connection);
    Py_XDECREF(self->sql);
    free_object(self);
}

static bool take(rows_object *self) {
    if (!guard_take(&self->guard, "result")) return false;
    const char *problem = NULL;
    if (self->guard.depth > 1)
        problem = "the result is being read already";
    else if (self->is_closed)
        problem = "the result is closed";
    else if (self->is_exported)
        problem = "the result has been read as an Arrow stream already";
    else if (self->connection && !((connection_object *)self->connection)->handle)
        problem = "the connection is closed";
    if (!problem) return true;
    guard_drop(&self->guard);
    return raise_imported(PY_INTERFACE_ERROR, "%s", problem);
}

/* ---- Filling the queue ---- */

static int64_t queued_rows(const rows_object *self) {
    int64_t count = -self->used_rows;
    for (size_t i = self->queue.first; i < self->queue.end; i++) count += self->queue.batches[i].length;
    return count;
}

static fletch_status pull(batch_queue *queue, int64_t row_count, fletch_error *err) {
    while (row_count > 0 && queue->rest.release) {
        struct ArrowArray batch;
        if (queue->rest.get_next(&queue->rest, &batch) != 0) return (*err = *fletch_result_error(&queue->rest)).status;
        if (!batch.release) {
            release_stream(&queue->rest);
        } else if (!batch.length) {
            release_array(&batch);
        } else {
            row_count -= batch.length;
            if (!queue_push(queue, &batch)) return (*err = (fletch_error){FLETCH_NOMEM, -1, "out of memory"}).status;
        }
    }
    return FLETCH_OK;
}

/* Until that many rows are queued, or the result has ended. */
static bool fill(rows_object *self, int64_t row_count) {
    if (!self->queue.rest.release || (row_count -= queued_rows(self)) <= 0) return true;
    library_call call;
    call_begin(&call, self->sql, NULL);
    return call_end(&call, pull(&self->queue, row_count, &call.error));
}

bool rows_read_to_end(PyObject *rows) { return fill((rows_object *)rows, INT64_MAX); }

/* ---- As tuples ---- */

static bool append_rows(rows_object *self, const struct ArrowArray *batch, int64_t first, int64_t count,
                        PyObject *list) {
    if (!self->reader && !(self->reader = reader_new(&self->queue.schema))) return false;
    return reader_append_rows(self->reader, batch, first, count, list);
}

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static bool fetch(rows_object *self, int64_t left, PyObject *list) {
    batch_queue *queue = &self->queue;
    while (left) {
        /* One row more finds the end, and so the notices, for a caller who takes the last row and stops. */
        if (!fill(self, smaller(left, ROWS_PER_STEP) + 1)) return false;
        if (queue->first == queue->end) break;
        struct ArrowArray *batch = &queue->batches[queue->first];
        int64_t count = smaller(smaller(left, ROWS_PER_STEP), batch->length - self->used_rows);
        if (!append_rows(self, batch, self->used_rows, count, list)) return false;
        left -= count;
        if ((self->used_rows += count) == batch->length) {
            self->used_rows = 0;
            queue->first++;
            release_array(batch);
        }
        if (PyErr_CheckSignals() < 0) return false;
    }
    return true;
}

static bool peek(rows_object *self, int64_t left, PyObject *list) {
    if (!fill(self, left)) return false;
    int64_t first = self->used_rows;
    for (size_t i = self->queue.first; left && i < self->queue.end; i++, first = 0) {
        int64_t count = smaller(left, self->queue.batches[i].length - first);
        if (!append_rows(self, &self->queue.batches[i], first, count, list)) return false;
        left -= count;
    }
    return true;
}

static PyObject *list_rows(rows_object *self, PyObject *limit, bool (*read)(rows_object *, int64_t, PyObject *)) {
    int64_t count = limit == Py_None ? INT64_MAX : PyLong_AsLongLong(limit);
    if (count < 0) return PyErr_Occurred() ? NULL : raise_imported(PY_PROGRAMMING_ERROR, "cannot fetch %R rows", limit);
    if (!take(self)) return NULL;
    PyObject *list = PyList_New(0);
    if (list && !read(self, count, list)) Py_CLEAR(list);
    guard_drop(&self->guard);
    return list;
}

static PyObject *rows_fetch(rows_object *self, PyObject *limit) { return list_rows(self, limit, fetch); }

static PyObject *rows_peek(rows_object *self, PyObject *limit) { return list_rows(self, limit, peek); }

/* ---- As Arrow ---- */

/* Consumers of record batches take no offset but those of the columns. */
static void cut_used_rows(rows_object *self) {
    if (!self->used_rows) return;
    struct ArrowArray *batch = &self->queue.batches[self->queue.first];
    batch->length -= self->used_rows;
    for (int64_t i = 0; i < batch->n_children; i++) {
        struct ArrowArray *column = batch->children[i];
        column->offset += self->used_rows;
        column->length -= self->used_rows;
        if (column->null_count) column->null_count = column->n_buffers ? -1 : column->length;
    }
    self->used_rows = 0;
}

/* Moves batches that hold at least `row_count` rows, if there are as many. */
static bool move_batches(rows_object *self, int64_t row_count, batch_queue *out) {
    cut_used_rows(self);
    bool is_ok = schema_copy(&self->queue.schema, &out->schema);
    while (is_ok && row_count > 0 && self->queue.first < self->queue.end) {
        struct ArrowArray *batch = &self->queue.batches[self->queue.first++];
        row_count -= batch->length;
        is_ok = queue_push(out, batch);
    }
    if (!is_ok) release_queue(out);
    return is_ok || PyErr_NoMemory();
}

static PyObject *rows_take(rows_object *self, PyObject *limit) {
    int64_t count = limit == Py_None ? INT64_MAX : PyLong_AsLongLong(limit);
    if (PyErr_Occurred() || !take(self)) return NULL;
    batch_queue taken = {0};
    bool is_ok = fill(self, count) && move_batches(self, count, &taken);
    guard_drop(&self->guard);
    return is_ok ? rows_new(&taken, NULL, NULL) : NULL;
}

static PyObject *rows_take_for_frame(rows_object *self, PyObject *nothing UNUSED) {
    rows_object *all = (rows_object *)rows_take(self, Py_None);
    if (!all) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    bool is_ok = queue_narrow(&all->queue);
    PyEval_RestoreThread(thread);
    if (!is_ok) Py_DECREF((PyObject *)all);
    return is_ok ? (PyObject *)all : PyErr_NoMemory();
}

static PyObject *rows_stream(rows_object *self, PyObject *arguments UNUSED, PyObject *keywords UNUSED) {
    if (!take(self)) return NULL;
    batch_queue all = {0};
    struct ArrowArrayStream stream;
    bool is_ok = move_batches(self, INT64_MAX, &all);
    if (is_ok) {
        all.rest = self->queue.rest;
        self->queue.rest.release = NULL;
        self->is_exported = true;
        is_ok = queue_to_stream(&all, &stream);
        release_queue(&all);
    }
    guard_drop(&self->guard);
    return is_ok ? stream_capsule(&stream) : NULL;
}

static PyObject *rows_schema(rows_object *self, PyObject *nothing UNUSED) {
    struct ArrowSchema schema;
    return schema_copy(&self->queue.schema, &schema) ? schema_capsule(&schema) : PyErr_NoMemory();
}

/* ---- The rest ---- */

static PyObject *field_of(const struct ArrowSchema *node, const char *name);

static PyObject *fields_of(const struct ArrowSchema *node) {
    PyObject *fields = PyList_New((Py_ssize_t)node->n_children);
    for (int64_t i = 0; fields && i < node->n_children; i++) {
        PyObject *field = field_of(node->children[i], node->children[i]->name);
        if (!field || PyList_SetItem(fields, (Py_ssize_t)i, field) < 0) Py_CLEAR(fields);
    }
    return fields;
}

static PyObject *field_of(const struct ArrowSchema *node, const char *name) {
    if (node->dictionary) return field_of(node->dictionary, name);
    size_t size = 0;
    const char *mark = schema_metadata(node, SQL_TYPE_KEY, &size);
    if (!mark) mark = schema_metadata(node, EXTENSION_KEY, &size);
    return Py_BuildValue("ssz#N", name ? name : "", node->format, mark, (Py_ssize_t)size, fields_of(node));
}

static PyObject *rows_fields(rows_object *self, PyObject *nothing UNUSED) { return fields_of(&self->queue.schema); }

static PyObject *rows_close(rows_object *self, PyObject *nothing UNUSED) {
    if (!guard_take(&self->guard, "result")) return NULL;
    if (self->guard.depth == 1) {
        batch_queue dropped = self->queue;
        self->queue = (batch_queue){dropped.schema};
        dropped.schema.release = NULL;
        release_queue(&dropped);
    }
    self->is_closed = true;
    guard_drop(&self->guard);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"fetch", (PyCFunction)rows_fetch, METH_O},
    {"peek", (PyCFunction)rows_peek, METH_O},
    {"take", (PyCFunction)rows_take, METH_O},
    {"take_for_frame", (PyCFunction)rows_take_for_frame, METH_NOARGS},
    {"fields", (PyCFunction)rows_fields, METH_NOARGS},
    {"close", (PyCFunction)rows_close, METH_NOARGS},
    {"__arrow_c_schema__", (PyCFunction)rows_schema, METH_NOARGS},
    {"__arrow_c_stream__", (PyCFunction)(void (*)(void))rows_stream, METH_VARARGS | METH_KEYWORDS},
    {NULL},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, rows_free}, {Py_tp_methods, methods}, {0}};

PyType_Spec rows_spec = {"fletchdb._fletch.Rows", sizeof(rows_object), 0, SEALED_TYPE, slots};
