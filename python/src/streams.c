/* The two Arrow streams that this module implements: of a queue of batches, and of a Python callable. */
#include "module.h"

#include <errno.h>

/* ---- Queues ---- */

bool queue_push(batch_queue *queue, struct ArrowArray *batch) {
    if (queue->first == queue->end) queue->first = queue->end = 0;
    if (queue->end == queue->capacity) {
        size_t capacity = 2 * queue->capacity + 2;
        struct ArrowArray *batches = realloc(queue->batches, capacity * sizeof *batches);
        if (!batches) {
            release_array(batch);
            return false;
        }
        queue->batches = batches;
        queue->capacity = capacity;
    }
    queue->batches[queue->end++] = *batch;
    batch->release = NULL;
    return true;
}

void queue_release(batch_queue *queue) {
    release_stream(&queue->rest);
    for (size_t i = queue->first; i < queue->end; i++) release_array(&queue->batches[i]);
    release_schema(&queue->schema);
    free(queue->batches);
    *queue = (batch_queue){0};
}

static int queue_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    return schema_copy(&((batch_queue *)stream->private_data)->schema, out) ? 0 : ENOMEM;
}

static int queue_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    batch_queue *queue = stream->private_data;
    out->release = NULL;
    if (queue->first < queue->end) *out = queue->batches[queue->first++];
    if (out->release || !queue->rest.release) return 0;
    gil_pause pause = gil_pause_begin();
    int code = queue->rest.get_next(&queue->rest, out);
    if (!code && !out->release) release_stream(&queue->rest);
    gil_pause_end(pause);
    return code;
}

static const char *queue_error(struct ArrowArrayStream *stream) {
    struct ArrowArrayStream *rest = &((batch_queue *)stream->private_data)->rest;
    return rest->release ? rest->get_last_error(rest) : NULL;
}

static void queue_end(struct ArrowArrayStream *stream) {
    gil_pause pause = gil_pause_begin();
    queue_release(stream->private_data);
    gil_pause_end(pause);
    free(stream->private_data);
    stream->release = NULL;
}

bool queue_to_stream(batch_queue *queue, struct ArrowArrayStream *out) {
    batch_queue *moved = malloc(sizeof *moved);
    if (!moved) return PyErr_NoMemory();
    *moved = *queue;
    *queue = (batch_queue){0};
    *out = (struct ArrowArrayStream){queue_schema, queue_next, queue_error, queue_end, moved};
    return true;
}

/* ---- Producers. An exception cannot pass through another library's stream, but it can through this one. ---- */

typedef struct {
    struct ArrowSchema schema;
    PyObject *next_batch;
    fletch_error error;
} producer;

static int producer_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    return schema_copy(&((producer *)stream->private_data)->schema, out) ? 0 : ENOMEM;
}

static bool have_same_layout(const struct ArrowSchema *a, const struct ArrowSchema *b) {
    if (strcmp(a->format, b->format) != 0 || a->n_children != b->n_children || !a->dictionary != !b->dictionary)
        return false;
    for (int64_t i = 0; i < a->n_children; i++)
        if (!have_same_layout(a->children[i], b->children[i])) return false;
    return !a->dictionary || have_same_layout(a->dictionary, b->dictionary);
}

static int producer_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    producer *self = stream->private_data;
    PyGILState_STATE state;
    out->release = NULL;
    if (!callback_enter(&state, &self->error)) return ECANCELED;
    struct ArrowSchema schema;
    PyObject *capsules = PyObject_CallNoArgs(self->next_batch);
    if (capsules && capsules != Py_None && take_array(capsules, &schema, out)) {
        bool fits = have_same_layout(&schema, &self->schema);
        release_schema(&schema);
        if (!fits) release_array(out);
        if (!fits) PyErr_SetString(PyExc_TypeError, "a batch does not have the types of its stream");
    }
    Py_XDECREF(capsules);
    return callback_leave(state, self, &self->error) ? 0 : EIO;
}

static const char *producer_error(struct ArrowArrayStream *stream) {
    return ((producer *)stream->private_data)->error.message;
}

static void producer_end(struct ArrowArrayStream *stream) {
    producer *self = stream->private_data;
    release_object(self->next_batch);
    release_schema(&self->schema);
    free(self);
    stream->release = NULL;
}

PyObject *producer_capsule(PyObject *schema, PyObject *next_batch) {
    producer *self = calloc(1, sizeof *self);
    if (!self) return PyErr_NoMemory();
    if (!take_schema(schema, &self->schema)) {
        free(self);
        return NULL;
    }
    self->next_batch = Py_NewRef(next_batch);
    return stream_capsule(
        &(struct ArrowArrayStream){producer_schema, producer_next, producer_error, producer_end, self});
}
