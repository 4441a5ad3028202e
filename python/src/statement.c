/* A prepared statement. Each run binds and executes under one hold of the connection, so threads may share it. */
#include "module.h"

/* More than these go as an Arrow array. */
#define MAX_SIMPLE_PARAMETERS 32

typedef struct {
    PyObject ob_base;
    fletch_statement *handle;
    connection_object *conn;
    PyObject *sql;
    PyObject *names; /* Of the parameters: a tuple of str, or of None for numbered ones. */
    Py_ssize_t parameter_count;
    bool has_names, is_running;
} statement_object;

static bool name_parameters(statement_object *self) {
    self->parameter_count = (Py_ssize_t)fletch_parameter_count(self->handle);
    self->names = PyTuple_New(self->parameter_count);
    for (Py_ssize_t i = 0; self->names && i < self->parameter_count; i++) {
        const char *name = fletch_parameter_name(self->handle, (size_t)i);
        PyObject *item = name ? PyUnicode_FromString(name) : Py_NewRef(Py_None);
        if (!item) return false;
        PyTuple_SetItem(self->names, i, item);
        self->has_names |= name != NULL;
    }
    return self->names;
}

PyObject *statement_new(connection_object *conn, PyObject *sql) {
    const char *text = c_string(sql);
    if (!text || !connection_take(conn)) return NULL;
    statement_object *self = (statement_object *)PyType_GenericAlloc(statement_type, 0);
    if (self) {
        self->conn = (connection_object *)Py_NewRef((PyObject *)conn);
        self->sql = Py_NewRef(sql);
        library_call call;
        call_begin(&call, sql, NULL);
        fletch_status status = fletch_prepare(conn->handle, text, &self->handle, &call.error);
        if (!call_end(&call, status) || !name_parameters(self)) Py_CLEAR(self);
    }
    guard_drop(&conn->guard);
    return (PyObject *)self;
}

static void statement_free(statement_object *self) {
    PyThreadState *thread = PyEval_SaveThread();
    fletch_finalize(self->handle);
    PyEval_RestoreThread(thread);
    Py_DECREF((PyObject *)self->conn);
    Py_DECREF(self->sql);
    Py_XDECREF(self->names);
    free_object(self);
}

static bool begin_run(statement_object *self) {
    if (!connection_take(self->conn)) return false;
    if (!self->is_running) return self->is_running = true;
    guard_drop(&self->conn->guard);
    return raise_imported(PY_INTERFACE_ERROR, "a statement cannot be run from inside itself");
}

static void end_run(statement_object *self) {
    self->is_running = false;
    guard_drop(&self->conn->guard);
}

/* ---- Parameters ---- */

/* A tuple with one value for each parameter. */
static PyObject *values_of(const statement_object *self, PyObject *given) {
    if (!self->has_names) {
        if (PyTuple_CheckExact(given) && PyTuple_Size(given) == self->parameter_count) return Py_NewRef(given);
        if (PyList_CheckExact(given) && PyList_Size(given) == self->parameter_count) return PyList_AsTuple(given);
    }
    return call_imported(PY_PARAMETER_VALUES, "(OO)", self->names, given);
}

/* False, with no exception, for what fletch_value cannot hold. */
static bool simple_value(PyObject *object, fletch_value *out) {
    Py_ssize_t size = 0;
    int overflow = 0;
    if (PyLong_CheckExact(object)) {
        *out = (fletch_value){FLETCH_INTEGER, .integer = PyLong_AsLongLongAndOverflow(object, &overflow)};
    } else if (PyUnicode_CheckExact(object)) {
        *out = (fletch_value){FLETCH_TEXT, .bytes = PyUnicode_AsUTF8AndSize(object, &size)};
        if (!out->bytes) {
            PyErr_Clear();
            return false;
        }
    } else if (PyFloat_CheckExact(object)) {
        *out = (fletch_value){FLETCH_DOUBLE, .real = PyFloat_AsDouble(object)};
    } else if (PyBytes_CheckExact(object)) {
        *out = (fletch_value){FLETCH_BLOB, .bytes = PyBytes_AsString(object)};
        size = PyBytes_Size(object);
    } else if (PyBool_Check(object) || object == Py_None) {
        *out = (fletch_value){object == Py_None ? FLETCH_NULL : FLETCH_BOOLEAN, .integer = object == Py_True};
    } else {
        return false;
    }
    out->size_bytes = (size_t)size;
    return !overflow;
}

static bool fill_columns(const statement_object *self, PyObject *rows, PyObject *columns) {
    for (Py_ssize_t i = 0; i < self->parameter_count; i++) {
        PyObject *column = PyList_New(PyTuple_Size(rows));
        if (!column) return false;
        PyList_SetItem(columns, i, column);
    }
    for (Py_ssize_t row = 0, row_count = PyTuple_Size(rows); row < row_count; row++) {
        PyObject *values = values_of(self, PyTuple_GetItem(rows, row));
        if (!values) return false;
        for (Py_ssize_t i = 0; i < self->parameter_count; i++)
            PyList_SetItem(PyList_GetItem(columns, i), row, Py_NewRef(PyTuple_GetItem(values, i)));
        Py_DECREF(values);
    }
    return true;
}

/* `rows` is a tuple of the caller's sets of parameters. */
static bool parameter_batch(const statement_object *self, PyObject *rows, struct ArrowSchema *schema,
                            struct ArrowArray *batch) {
    PyObject *columns = PyList_New(self->parameter_count);
    bool is_ok =
        columns && fill_columns(self, rows, columns) && batch_from_columns(columns, PyTuple_Size(rows), schema, batch);
    Py_XDECREF(columns);
    return is_ok;
}

static bool bind_as_arrow(statement_object *self, PyObject *given) {
    struct ArrowSchema schema;
    struct ArrowArray batch;
    fletch_error err;
    PyObject *rows = PyTuple_Pack(1, given);
    bool is_ok = rows && parameter_batch(self, rows, &schema, &batch);
    Py_XDECREF(rows);
    if (!is_ok) return false;
    fletch_status status = fletch_bind_arrow(self->handle, &schema, &batch, 0, &err);
    release_array(&batch);
    release_schema(&schema);
    return status == FLETCH_OK || raise_error(&err, self->sql);
}

static bool bind(statement_object *self, PyObject *given) {
    PyObject *values = values_of(self, given);
    if (!values) return false;
    fletch_value simple[MAX_SIMPLE_PARAMETERS];
    Py_ssize_t count = 0;
    while (count < self->parameter_count && count < MAX_SIMPLE_PARAMETERS &&
           simple_value(PyTuple_GetItem(values, count), &simple[count]))
        count++;
    fletch_error err;
    bool is_ok = count < self->parameter_count ? bind_as_arrow(self, given)
                                               : fletch_bind(self->handle, simple, (size_t)count, &err) == FLETCH_OK ||
                                                     raise_error(&err, self->sql);
    Py_DECREF(values);
    return is_ok;
}

/* ---- Running ---- */

static PyObject *execute(statement_object *self, PyObject *scope) {
    struct ArrowArrayStream stream = {0};
    library_call call;
    call_begin(&call, self->sql, scope);
    fletch_status status = fletch_execute(self->handle, &stream, &call.error);
    if (!call_end(&call, status)) {
        gil_pause pause = gil_pause_begin();
        release_stream(&stream);
        gil_pause_end(pause);
        return NULL;
    }
    PyObject *rows = rows_from_stream(&stream, (PyObject *)self->conn, self->sql);
    /* Nobody fetches the count of a COPY or an INSERT, but they must hear of the records that it skipped. */
    if (rows && !fletch_is_query(self->handle) && !rows_read_to_end(rows)) Py_CLEAR(rows);
    return rows ? Py_BuildValue("NL", rows, (long long)fletch_changed_rows(self->handle)) : NULL;
}

static PyObject *run(statement_object *self, PyObject *scope) {
    library_call call;
    call_begin(&call, self->sql, scope);
    if (!call_end(&call, fletch_execute(self->handle, NULL, &call.error))) return NULL;
    return PyLong_FromLongLong(fletch_changed_rows(self->handle));
}

static PyObject *describe(statement_object *self, PyObject *scope) {
    struct ArrowSchema schema = {0};
    library_call call;
    call_begin(&call, self->sql, scope);
    bool is_ok = call_end(&call, fletch_describe(self->handle, &schema, &call.error));
    PyObject *rows = is_ok ? rows_from_batch(&schema, &(struct ArrowArray){0}) : NULL;
    release_schema(&schema);
    return rows;
}

static PyObject *with_parameters(statement_object *self, PyObject *arguments,
                                 PyObject *(*action)(statement_object *, PyObject *scope)) {
    PyObject *given, *scope = NULL;
    if (!PyArg_UnpackTuple(arguments, "execute", 1, 2, &given, &scope) || !begin_run(self)) return NULL;
    PyObject *result = bind(self, given) ? action(self, scope) : NULL;
    end_run(self);
    return result;
}

static PyObject *statement_execute(statement_object *self, PyObject *arguments) {
    return with_parameters(self, arguments, execute);
}

static PyObject *statement_run(statement_object *self, PyObject *arguments) {
    return with_parameters(self, arguments, run);
}

static PyObject *statement_describe(statement_object *self, PyObject *arguments) {
    return with_parameters(self, arguments, describe);
}

static bool parameter_stream(const statement_object *self, PyObject *rows, struct ArrowArrayStream *out) {
    if (!PyTuple_CheckExact(rows)) return take_stream(rows, out);
    batch_queue queue = {0};
    struct ArrowArray batch;
    if (!parameter_batch(self, rows, &queue.schema, &batch)) return false;
    bool is_ok = (queue_push(&queue, &batch) || PyErr_NoMemory()) && queue_to_stream(&queue, out);
    queue_release(&queue);
    return is_ok;
}

static PyObject *statement_run_many(statement_object *self, PyObject *rows) {
    if (!begin_run(self)) return NULL;
    struct ArrowArrayStream stream;
    bool is_ok = parameter_stream(self, rows, &stream);
    if (is_ok) {
        library_call call;
        call_begin(&call, self->sql, NULL);
        is_ok = call_end(&call, fletch_execute_many(self->handle, &stream, &call.error));
    }
    PyObject *count = is_ok ? PyLong_FromLongLong(fletch_changed_rows(self->handle)) : NULL;
    end_run(self);
    return count;
}

static PyObject *statement_is_query(statement_object *self, PyObject *nothing UNUSED) {
    return PyBool_FromLong(fletch_is_query(self->handle));
}

static PyObject *statement_returns_rows(statement_object *self, PyObject *nothing UNUSED) {
    return PyBool_FromLong(fletch_returns_rows(self->handle));
}

static PyMethodDef methods[] = {
    {"execute", (PyCFunction)statement_execute, METH_VARARGS},
    {"run", (PyCFunction)statement_run, METH_VARARGS},
    {"describe", (PyCFunction)statement_describe, METH_VARARGS},
    {"run_many", (PyCFunction)statement_run_many, METH_O},
    {"is_query", (PyCFunction)statement_is_query, METH_NOARGS},
    {"returns_rows", (PyCFunction)statement_returns_rows, METH_NOARGS},
    {NULL},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, statement_free}, {Py_tp_methods, methods}, {0}};

PyType_Spec statement_spec = {"fletchdb._fletch.Statement", sizeof(statement_object), 0, SEALED_TYPE, slots};
