/* A database, and the Python functions that are registered in it. */
#include "module.h"

#define MAX_PARAMETERS 256

static PyObject *database_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords UNUSED) {
    const char *path;
    if (!PyArg_ParseTuple(arguments, "z", &path)) return NULL;
    database_object *self = (database_object *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    library_call call;
    call_begin(&call, NULL, NULL);
    if (!call_end(&call, fletch_open(path, &self->handle, &call.error))) Py_CLEAR(self);
    return (PyObject *)self;
}

static void database_free(database_object *self) {
    PyThreadState *thread = PyEval_SaveThread();
    fletch_close(self->handle);
    PyEval_RestoreThread(thread);
    free_object(self);
}

static PyObject *database_set(database_object *self, PyObject *arguments) {
    const char *name, *value;
    if (!PyArg_ParseTuple(arguments, "ss", &name, &value)) return NULL;
    library_call call;
    call_begin(&call, NULL, NULL);
    return call_end(&call, fletch_set(self->handle, name, value, &call.error)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *database_connect(database_object *self, PyObject *nothing UNUSED) {
    return connection_new(self->handle);
}

static bool call_function(void *function, const struct ArrowSchema *arguments_schema, struct ArrowArray *arguments,
                          struct ArrowSchema *result_schema, struct ArrowArray *result, fletch_error *err) {
    PyGILState_STATE state;
    if (!callback_enter(&state, err)) return false;
    PyObject *rows = rows_from_batch(arguments_schema, arguments);
    PyObject *values = rows ? PyObject_CallFunctionObjArgs(function, rows, NULL) : NULL;
    if (values) (PyList_CheckExact(values) ? array_from_list : take_array)(values, result_schema, result);
    Py_XDECREF(values);
    Py_XDECREF(rows);
    return callback_leave(state, function, err);
}

static PyObject *database_create_function(database_object *self, PyObject *arguments) {
    const char *type_names[MAX_PARAMETERS];
    fletch_signature signature = {.parameter_types = type_names, .release = release_object};
    PyObject *function, *types;
    int takes_nulls, is_volatile;
    if (!PyArg_ParseTuple(arguments, "sOO!spp", &signature.name, &function, &PyTuple_Type, &types,
                          &signature.result_type, &takes_nulls, &is_volatile))
        return NULL;
    if (PyTuple_Size(types) > MAX_PARAMETERS)
        return raise_imported(PY_PROGRAMMING_ERROR, "a function takes at most %d parameters", MAX_PARAMETERS);
    for (Py_ssize_t i = 0; i < PyTuple_Size(types); i++) {
        type_names[signature.parameter_count++] = c_string(PyTuple_GetItem(types, i));
        if (!type_names[i]) return NULL;
    }
    signature.takes_nulls = takes_nulls;
    signature.is_volatile = is_volatile;
    signature.context = Py_NewRef(function);
    library_call call;
    call_begin(&call, NULL, NULL);
    fletch_status status = fletch_create_function(self->handle, &signature, call_function, &call.error);
    return call_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *database_drop_function(database_object *self, PyObject *name) {
    const char *text = c_string(name);
    if (!text) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    bool existed = fletch_drop_function(self->handle, text);
    PyEval_RestoreThread(thread);
    return PyBool_FromLong(existed);
}

static PyMethodDef methods[] = {
    {"set", (PyCFunction)database_set, METH_VARARGS},
    {"connect", (PyCFunction)database_connect, METH_NOARGS},
    {"create_function", (PyCFunction)database_create_function, METH_VARARGS},
    {"drop_function", (PyCFunction)database_drop_function, METH_O},
    {NULL},
};

static PyType_Slot slots[] = {{Py_tp_new, database_new}, {Py_tp_dealloc, database_free}, {Py_tp_methods, methods}, {0}};

PyType_Spec database_spec = {"fletchdb._fletch.Database", sizeof(database_object), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
