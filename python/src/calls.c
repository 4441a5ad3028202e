/* The library's workers may need the GIL, for a function or a producer. So no thread holds it in a call that can wait
 * for them, and that includes releasing a result. */
#include "module.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define GUARD_POLL_US 50000
#define EXIT_POLL_US 1000
/* A callback that takes longer is left to Python, which stops its thread as it stops a daemon. */
#define EXIT_WAIT_US 2000000

static _Thread_local library_call *current_call;
static _Thread_local unsigned callback_depth;
static _Thread_local bool is_exiting_thread;
static atomic_uint running_callbacks;
static atomic_bool is_exiting;
static unsigned fork_count;

static void after_fork(void) {
    fork_count++;
    running_callbacks = callback_depth;
}

void calls_init(void) { pthread_atfork(NULL, NULL, after_fork); }

void calls_shut_down(void) {
    is_exiting_thread = true;
    is_exiting = true;
    PyThreadState *thread = PyEval_SaveThread();
    for (int waited_us = 0; running_callbacks && waited_us < EXIT_WAIT_US; waited_us += EXIT_POLL_US)
        usleep(EXIT_POLL_US);
    PyEval_RestoreThread(thread);
}

/* ---- Guards. The GIL protects their fields. ---- */

bool guard_init(guard *g) {
    *g = (guard){PyThread_allocate_lock()};
    return g->lock || PyErr_NoMemory();
}

static bool wait_for_guard(guard *g, const char *handle_name) {
    if (g->fork_count != fork_count)
        return raise_imported(PY_INTERFACE_ERROR, "the %s was in use when the process forked", handle_name);
    /* Its owner may be waiting for this very callback. */
    if (callback_depth)
        return raise_imported(PY_INTERFACE_ERROR, "the %s is busy: a function or a producer needs one of its own",
                              handle_name);
    for (;;) {
        PyThreadState *thread = PyEval_SaveThread();
        PyLockStatus status = PyThread_acquire_lock_timed(g->lock, GUARD_POLL_US, true);
        PyEval_RestoreThread(thread);
        if (status == PY_LOCK_ACQUIRED) return true;
        if (PyErr_CheckSignals() < 0) return false;
    }
}

bool guard_take(guard *g, const char *handle_name) {
    unsigned long thread = PyThread_get_thread_ident();
    bool is_ours = g->depth && g->owner == thread && g->fork_count == fork_count;
    if (!is_ours && !PyThread_acquire_lock(g->lock, NOWAIT_LOCK) && !wait_for_guard(g, handle_name)) return false;
    g->owner = thread;
    g->fork_count = fork_count;
    g->depth++;
    return true;
}

void guard_drop(guard *g) {
    if (!--g->depth) PyThread_release_lock(g->lock);
}

void guard_free(guard *g) {
    if (g->lock) PyThread_free_lock(g->lock);
}

/* ---- Calls ---- */

static PyObject *text_of(const char *bytes) {
    return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)strlen(bytes), "replace");
}

static PyObject *take_exception(void) {
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback) PyException_SetTraceback(exception, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return exception;
}

/* Takes the reference. */
static void raise_exception(PyObject *exception) {
    PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_DECREF(exception);
}

void *raise_error(const fletch_error *err, PyObject *sql) {
    PyObject *exception = call_imported(PY_ERROR_OF, "(iNNOi)", (int)err->status, text_of(err->message),
                                        text_of(err->hint), sql ? sql : Py_None, (int)err->sql_offset);
    if (exception) raise_exception(exception);
    return NULL;
}

static bool warn(PyObject *notices) {
    PyObject *nothing = call_imported(PY_WARN, "(O)", notices);
    Py_XDECREF(nothing);
    return nothing;
}

void call_begin(library_call *call, PyObject *sql, PyObject *scope) {
    call->sql = sql;
    call->scope = scope;
    call->notices = call->interruption = NULL;
    call->outer = current_call;
    current_call = call;
    call->thread = PyEval_SaveThread();
}

bool call_end(library_call *call, fletch_status status) {
    PyEval_RestoreThread(call->thread);
    current_call = call->outer;
    bool is_ok = false;
    if (call->interruption)
        raise_exception(call->interruption);
    else if (status != FLETCH_OK)
        raise_error(&call->error, call->sql);
    else
        is_ok = !call->notices || warn(call->notices);
    Py_XDECREF(call->notices);
    return is_ok;
}

/* ---- Callbacks ---- */

static bool may_use_python(void) { return !is_exiting || (is_exiting_thread && Py_IsInitialized()); }

bool callback_enter(PyGILState_STATE *state, fletch_error *err) {
    running_callbacks++;
    if (!may_use_python()) {
        running_callbacks--;
        if (err) snprintf(err->message, sizeof err->message, "Python is exiting");
        return false;
    }
    callback_depth++;
    *state = PyGILState_Ensure();
    return true;
}

static void leave(PyGILState_STATE state) {
    PyGILState_Release(state);
    callback_depth--;
    running_callbacks--;
}

bool callback_leave(PyGILState_STATE state, const void *source, fletch_error *err) {
    bool has_failed = PyErr_Occurred();
    if (has_failed) {
        PyObject *exception = take_exception();
        /* Such as Ctrl-C in a function: on_progress then stops the other threads too. */
        if (current_call && !current_call->interruption && !PyErr_GivenExceptionMatches(exception, PyExc_Exception))
            current_call->interruption = Py_NewRef(exception);
        PyObject *message = call_imported(PY_REMEMBER_FAILURE, "(Nn)", exception, (Py_ssize_t)source);
        const char *text = message ? PyUnicode_AsUTF8AndSize(message, NULL) : NULL;
        snprintf(err->message, sizeof err->message, "%s", text ? text : "an exception was raised");
        Py_XDECREF(message);
        PyErr_Clear();
    }
    leave(state);
    return !has_failed;
}

void release_object(void *object) {
    PyGILState_STATE state;
    if (!callback_enter(&state, NULL)) return;
    Py_DECREF((PyObject *)object);
    leave(state);
}

/* The stable ABI cannot ask whether a thread has the GIL, so a thread that might is made to take it first. */
gil_pause gil_pause_begin(void) {
    if (!PyGILState_GetThisThreadState()) return (gil_pause){0};
    PyGILState_STATE state = PyGILState_Ensure();
    return (gil_pause){state, PyEval_SaveThread()};
}

void gil_pause_end(gil_pause pause) {
    if (!pause.thread) return;
    PyEval_RestoreThread(pause.thread);
    PyGILState_Release(pause.state);
}

/* ---- Handlers. There is no current call while another library reads a result. ---- */

static void on_notice(void *context UNUSED, const char *message) {
    PyGILState_STATE state;
    if (!callback_enter(&state, NULL)) return;
    PyObject *own = NULL, **notices = current_call ? &current_call->notices : &own;
    if (!*notices) *notices = PyList_New(0);
    PyObject *text = *notices ? text_of(message) : NULL;
    if (!text || PyList_Append(*notices, text) < 0 || (own && !warn(own))) PyErr_WriteUnraisable(NULL);
    Py_XDECREF(text);
    Py_XDECREF(own);
    leave(state);
}

/* Python's own signal handler has only set a flag. This runs what the program has asked to be done. */
static bool on_progress(void *context UNUSED, double share UNUSED) {
    PyGILState_STATE state;
    if (!PyGILState_GetThisThreadState()) return true;
    if ((current_call && current_call->interruption) || !callback_enter(&state, NULL)) return false;
    bool goes_on = PyErr_CheckSignals() == 0;
    if (!goes_on && current_call) {
        current_call->interruption = take_exception();
    } else if (!goes_on) {
        if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
        PyErr_Clear();
    }
    leave(state);
    return goes_on;
}

static bool find_table(void *context UNUSED, const char *name, struct ArrowArrayStream *out, fletch_stream_use *use,
                       fletch_error *err) {
    PyGILState_STATE state;
    out->release = NULL;
    if (!callback_enter(&state, err)) return false;
    PyObject *scope = current_call && current_call->scope ? current_call->scope : Py_None, *capsule;
    PyObject *found = call_imported(PY_FIND_TABLE, "(NO)", text_of(name), scope);
    int is_read_once;
    if (found && found != Py_None && PyArg_ParseTuple(found, "Op", &capsule, &is_read_once) &&
        take_stream(capsule, out))
        *use = is_read_once ? FLETCH_READ_ONCE : FLETCH_KEEP_BATCHES;
    Py_XDECREF(found);
    return callback_leave(state, current_call, err);
}

void install_handlers(fletch_connection *conn) {
    fletch_on_notice(conn, on_notice, NULL);
    fletch_on_progress(conn, on_progress, NULL);
    fletch_on_missing_table(conn, find_table, NULL);
}
