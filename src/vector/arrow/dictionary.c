#include "vector/arrow/dictionary.h"

#include <pthread.h>

#include "vector/pack.h"

static uint32_t *find_entry(const arrow_dictionary *d, slice packed) {
    size_t mask = 2 * (size_t)d->capacity - 1, at = hash_bytes(packed) & mask;
    while (d->table[at] && !slice_equal(d->packed[d->table[at] - 1], packed)) at = (at + 1) & mask;
    return &d->table[at];
}

static bool grow(arrow_dictionary *d) {
    if (d->capacity > INT32_MAX) return false;
    uint32_t capacity = MAX(2 * d->capacity, 64), *table = ARENA_NEW(d->mem, uint32_t, 2 * (size_t)capacity);
    slice *packed = ARENA_NEW(d->mem, slice, capacity);
    if (!table || !packed) return false;
    if (d->count) memcpy(packed, d->packed, d->count * sizeof *packed);
    *d = (arrow_dictionary){d->mem, packed, table, d->count, capacity, d->ordered_count};
    for (uint32_t code = 0; code < d->count; code++) *find_entry(d, packed[code]) = code + 1;
    return true;
}

fletch_status arrow_dictionary_code(arrow_dictionary *d, slice packed, uint32_t *code, fletch_error *err) {
    if (d->count == d->capacity && !grow(d)) return err_nomem(err);
    uint32_t *entry = find_entry(d, packed);
    if (!*entry) {
        d->packed[d->count] = (slice){arena_copy(d->mem, packed), packed.size};
        if (!d->packed[d->count].data) return err_nomem(err);
        *entry = ++d->count;
    }
    *code = *entry - 1;
    return FLETCH_OK;
}

struct arrow_order {
    bool is_complete;
    pthread_mutex_t lock; /* Guards the rest, until it is complete. */
    arena mem;
    buf packed;
    arrow_dictionary values;
};

static void release_order(void *context) {
    arrow_order *order = context;
    arena_release(&order->mem);
    buf_release(&order->packed);
    pthread_mutex_destroy(&order->lock);
}

arrow_order *arrow_order_new(builder *b) {
    arrow_order *order = BLD_NEW(b, arrow_order, 1);
    *order = (arrow_order){.mem = {b->mem->budget}, .packed = {b->mem->budget}, .values = {&order->mem}};
    pthread_mutex_init(&order->lock, NULL);
    bld_own(b, release_order, order);
    return order;
}

static fletch_status add_values(arrow_order *order, const vec *values, fletch_error *err) {
    FOR_EACH_VALID (values, slot) {
        uint32_t code;
        buf_clear(&order->packed);
        pack_value(values, slot, &order->packed);
        TRY(buf_status(&order->packed, err));
        TRY(arrow_dictionary_code(&order->values, buf_slice(&order->packed), &code, err));
    }
    return FLETCH_OK;
}

fletch_status arrow_order_extend(arrow_order *order, const vec *values, fletch_error *err) {
    if (order->is_complete) return FLETCH_OK;
    pthread_mutex_lock(&order->lock);
    fletch_status status = add_values(order, values, err);
    pthread_mutex_unlock(&order->lock);
    return status;
}

fletch_status arrow_order_give(arrow_order *order, arrow_dictionary *d, fletch_error *err) {
    /* Arrays that it outgrows stay in its arena, so these values can be read without the lock. */
    pthread_mutex_lock(&order->lock);
    arrow_dictionary known = order->values;
    pthread_mutex_unlock(&order->lock);
    for (uint32_t code; d->ordered_count < known.count; d->ordered_count++)
        TRY(arrow_dictionary_code(d, known.packed[d->ordered_count], &code, err));
    return FLETCH_OK;
}

void arrow_order_complete(arrow_order *order) { order->is_complete = true; }

bool arrow_order_is_complete(const arrow_order *order) { return order && order->is_complete; }

bool arrow_orders_equal(const arrow_order *a, const arrow_order *b) {
    if (!arrow_order_is_complete(a) || !arrow_order_is_complete(b))
        return arrow_order_is_complete(a) == arrow_order_is_complete(b);
    for (uint32_t i = 0; a->values.count == b->values.count && i < a->values.count; i++)
        if (!slice_equal(a->values.packed[i], b->values.packed[i])) return false;
    return a->values.count == b->values.count;
}
