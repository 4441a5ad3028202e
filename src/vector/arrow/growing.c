#include "vector/arrow/growing.h"

#include "vector/arrow/layout_internal.h"

#define MAX_GROWTH_FACTOR 8
/* Room that is wasted is given back, at the price of a copy, if it is more than half of what is used and this. */
#define TOLERATED_WASTE_BYTES (64 * KIB)

/* Buffers. */

/* Loops may write a little past their end, and a consumer may read up to the next multiple of 64. */
static size_t padded(size_t size_bytes) { return round_up(size_bytes, 64) + PADDING_BYTES; }

static void move_buffer(growing_buffer *b, char *to, size_t capacity_bytes, bool is_own_block) {
    if (b->size_bytes) memcpy(to, b->data, b->size_bytes);
    if (b->is_own_block) mem_free(b->data);
    *b = (growing_buffer){to, b->size_bytes, capacity_bytes, is_own_block};
}

static size_t hinted_bytes(const growing_set *set, size_t index) {
    size_t hint = atomic_load_explicit(&set->hints[index], memory_order_relaxed);
    return hint ? padded(hint + hint / 16) : 0;
}

/* Moves all buffers into one block, with the capacities that the caller has set. */
static bool gather_buffers(growing_set *set) {
    size_t total_bytes = 0;
    for (size_t i = 0; i < set->buffer_count; i++) total_bytes += set->buffers[i].capacity_bytes;
    char *block = mem_alloc(set->budget, total_bytes), *next = block;
    if (!block) return false;
    for (growing_buffer *b = set->buffers; b < set->buffers + set->buffer_count; b++) {
        if (!b->capacity_bytes) continue;
        move_buffer(b, next, b->capacity_bytes, false);
        next += b->capacity_bytes;
    }
    mem_free(set->block);
    set->block = block;
    return true;
}

/* Where the next `extra_bytes` go. The first batch is often the only one, and gets no more than it needs. */
static char *reserve(growing_array *a, int index, size_t extra_bytes) {
    growing_set *set = a->set;
    growing_buffer *b = &a->buffers[index];
    size_t needed = padded(b->size_bytes + extra_bytes);
    if (needed > b->capacity_bytes) {
        size_t factor = MIN(set->goal_bytes / (set->size_bytes + extra_bytes + 1), MAX_GROWTH_FACTOR);
        if (b->size_bytes) needed = padded(MAX(needed * factor, needed + needed / 2));
        char *moved = mem_alloc(set->budget, needed);
        if (!moved) return NULL;
        move_buffer(b, moved, needed, true);
    }
    return b->data + b->size_bytes;
}

static char *extend(growing_array *a, int index, size_t extra_bytes) {
    char *at = reserve(a, index, extra_bytes);
    if (!at) return NULL;
    a->buffers[index].size_bytes += extra_bytes;
    a->set->size_bytes += extra_bytes;
    return at;
}

/* Sets. */

size_t growing_buffer_count(const arrow_field *f) {
    size_t count = GROWING_BUFFER_COUNT;
    for (size_t i = 0; i < f->child_count; i++) count += growing_buffer_count(&f->children[i]);
    return count;
}

static bool add_array(growing_set *set, const arrow_field *f, arena *mem, growing_array *out) {
    *out = (growing_array){f, set, .buffers = set->buffers + set->buffer_count,
                           .children = ARENA_NEW(mem, growing_array, f->child_count)};
    set->buffer_count += GROWING_BUFFER_COUNT;
    for (size_t i = 0; out->children && i < f->child_count; i++)
        if (!add_array(set, &f->children[i], mem, &out->children[i])) return false;
    return out->children != NULL;
}

static void release_set(void *opaque) {
    growing_set *set = opaque;
    for (size_t i = 0; i < set->buffer_count; i++)
        if (set->buffers[i].is_own_block) mem_free(set->buffers[i].data);
    mem_free(set->block);
}

growing_set *growing_set_new(const arrow_field *table, atomic_size_t *hints, size_t goal_bytes, arena *mem) {
    growing_set *set = ARENA_NEW(mem, growing_set, 1);
    if (!set) return NULL;
    *set = (growing_set){mem->budget, goal_bytes, hints, ARENA_NEW(mem, growing_buffer, growing_buffer_count(table))};
    if (!set->buffers || !add_array(set, table, mem, &set->table) || !arena_own(mem, release_set, set)) return NULL;
    for (size_t i = 0; i < set->buffer_count; i++) set->buffers[i].capacity_bytes = hinted_bytes(set, i);
    return gather_buffers(set) ? set : NULL;
}

/* Appending. */

char *growing_place_bytes(void *context, const arrow_field *f, size_t size_bytes) {
    growing_array *a = context;
    return f == a->field ? reserve(a, ARROW_BYTES_BUFFER, size_bytes) : NULL;
}

static size_t string_bytes(const growing_array *a, const array *added) {
    arrow_shape shape = a->field->format.shape;
    bool has_bytes = shape == ARROW_STRINGS || shape == ARROW_VIEWS;
    return has_bytes ? (size_t)arrow_buffer_bytes(a->field, added, ARROW_BYTES_BUFFER) : 0;
}

bool growing_has_room(const growing_array *a, const array *added) {
    const arrow_field *f = a->field;
    bool has_short_ends = f->format.shape == ARROW_RUNS && f->children->format.slot_bytes == 2;
    if (a->length + (uint64_t)added->length > (has_short_ends ? INT16_MAX : INT32_MAX)) return false;
    size_t added_bytes = string_bytes(a, added);
    if (added_bytes && a->buffers[ARROW_BYTES_BUFFER].size_bytes + added_bytes > INT32_MAX) return false;
    for (size_t i = 0; i < f->child_count; i++)
        if (!growing_has_room(&a->children[i], added->children[i])) return false;
    return true;
}

/* `bits` has zeros past its end, or is NULL for all ones. The buffer holds `bit_count` bits so far. */
static bool append_bits(growing_array *a, int index, uint64_t bit_count, const uint64_t *bits, uint64_t added_count) {
    if (!extend(a, index, 8 * (bitmap_words(bit_count + added_count) - bitmap_words(bit_count)))) return false;
    uint64_t *words = (uint64_t *)a->buffers[index].data + bit_count / 64;
    unsigned shift = bit_count % 64;
    uint64_t carry = shift ? words[0] : 0;
    for (size_t i = 0; i < bitmap_words(added_count); i++) {
        uint64_t word = bits ? bits[i] : low_bits(added_count - 64 * i);
        *words++ = carry | word << shift;
        carry = word >> 1 >> (63 - shift);
    }
    *words = carry;
    return true;
}

/* There is no bitmap until the first NULL. */
static bool append_validity(growing_array *a, const array *added) {
    if (!a->null_count && !added->null_count) return true;
    return (a->null_count || append_bits(a, ARROW_VALIDITY_BUFFER, 0, NULL, a->length)) &&
           append_bits(a, ARROW_VALIDITY_BUFFER, a->length, added->buffers[ARROW_VALIDITY_BUFFER],
                       (uint64_t)added->length);
}

static char *append_bytes(growing_array *a, int index, const void *bytes, size_t size_bytes) {
    char *at = extend(a, index, size_bytes);
    if (at && size_bytes && at != bytes) memcpy(at, bytes, size_bytes);
    return at;
}

static char *append_items(growing_array *a, int index, const array *added, size_t width) {
    return append_bytes(a, index, added->buffers[index], (size_t)added->length * width);
}

static void add_to_each(const void *in, size_t width, size_t count, uint64_t amount, void *out) {
    if (width == 2)
        for (size_t i = 0; i < count; i++) ((uint16_t *)out)[i] = (uint16_t)(((const uint16_t *)in)[i] + amount);
    else if (width == 4)
        for (size_t i = 0; i < count; i++) ((uint32_t *)out)[i] = ((const uint32_t *)in)[i] + (uint32_t)amount;
    else
        for (size_t i = 0; i < count; i++) ((uint64_t *)out)[i] = ((const uint64_t *)in)[i] + amount;
}

/* Offsets with `has_end` have one more than there are rows. The first is 0, and falls on the last that was there. */
static bool append_offsets(growing_array *a, const array *added, bool has_end, uint64_t base) {
    size_t width = a->field->format.slot_bytes, count = (size_t)added->length;
    const char *offsets = added->buffers[ARROW_OFFSETS_BUFFER];
    if (has_end && a->buffers[ARROW_OFFSETS_BUFFER].size_bytes)
        offsets += width;
    else
        count += has_end;
    char *at = extend(a, ARROW_OFFSETS_BUFFER, count * width);
    if (at) add_to_each(offsets, width, count, base, at);
    return at != NULL;
}

static bool append_views(growing_array *a, const array *added) {
    uint64_t base = (uint64_t)a->buffers[ARROW_BYTES_BUFFER].size_bytes << 32;
    str *views = (str *)append_items(a, ARROW_VALUES_BUFFER, added, sizeof *views);
    for (int64_t i = 0; views && i < added->length; i++) views[i].tail += views[i].size > STR_INLINE_BYTES ? base : 0;
    return views != NULL;
}

static bool append_union_offsets(growing_array *a, const array *added) {
    uint32_t bases[ARROW_MAX_MEMBERS], *offsets = (uint32_t *)append_items(a, ARROW_OFFSETS_BUFFER, added, 4);
    const uint8_t *codes = added->buffers[ARROW_CODES_BUFFER];
    for (size_t i = 0; i < a->field->child_count; i++)
        bases[a->field->union_codes[i]] = (uint32_t)a->children[i].length;
    for (int64_t i = 0; offsets && i < added->length; i++) offsets[i] += bases[codes[i]];
    return offsets != NULL;
}

static bool append_own_buffers(growing_array *a, const array *added) {
    const ipc_type *format = &a->field->format;
    switch (format->shape) {
    case ARROW_DENSE_UNION: return append_union_offsets(a, added) && append_items(a, ARROW_CODES_BUFFER, added, 1);
    case ARROW_SPARSE_UNION: return append_items(a, ARROW_CODES_BUFFER, added, 1);
    case ARROW_BITS:
        return append_bits(a, ARROW_VALUES_BUFFER, a->length, added->buffers[ARROW_VALUES_BUFFER],
                           (uint64_t)added->length);
    case ARROW_VALUES: return append_items(a, ARROW_VALUES_BUFFER, added, format->slot_bytes);
    case ARROW_LIST: return append_offsets(a, added, true, a->children->length);
    case ARROW_LIST_VIEW:
        return append_offsets(a, added, false, a->children->length) &&
               append_items(a, ARROW_SIZES_BUFFER, added, format->slot_bytes);
    case ARROW_STRINGS:
    case ARROW_VIEWS:
        return (format->shape == ARROW_VIEWS
                    ? append_views(a, added)
                    : append_offsets(a, added, true, a->buffers[ARROW_BYTES_BUFFER].size_bytes)) &&
               append_bytes(a, ARROW_BYTES_BUFFER, added->buffers[ARROW_BYTES_BUFFER], string_bytes(a, added));
    default: return true;
    }
}

bool growing_append(growing_array *a, const array *added) {
    const arrow_field *f = a->field;
    if (arrow_has_validity(f->format.shape) && !append_validity(a, added)) return false;
    if (!append_own_buffers(a, added)) return false;
    for (size_t i = 0; i < f->child_count; i++)
        if (!growing_append(&a->children[i], added->children[i])) return false;
    if (f->format.shape == ARROW_RUNS) {
        size_t width = f->children->format.slot_bytes, count = (size_t)added->children[0]->length;
        const growing_buffer *ends = &a->children->buffers[ARROW_VALUES_BUFFER];
        char *added_ends = ends->data + ends->size_bytes - count * width;
        add_to_each(added_ends, width, count, a->length, added_ends);
    }
    a->length += (uint64_t)added->length;
    a->null_count += (uint64_t)added->null_count;
    return true;
}

/* Finishing. */

static fletch_status describe(const growing_array *a, arena *mem, array *out, fletch_error *err) {
    static const _Alignas(64) char nothing[64];
    const arrow_field *f = a->field;
    TRY(layout_start_array(f, (uint32_t)a->length, mem, out, err));
    out->null_count = (int64_t)a->null_count;
    for (int64_t i = 0; i < out->n_buffers; i++) {
        const growing_buffer *b = &a->buffers[i];
        if (b->size_bytes) memset(b->data + b->size_bytes, 0, round_up(b->size_bytes, 64) - b->size_bytes);
        out->buffers[i] = b->size_bytes ? b->data : i == 0 && arrow_has_validity(f->format.shape) ? NULL : nothing;
    }
    if (f->format.shape == ARROW_VIEWS) {
        const growing_buffer *bytes = &a->buffers[ARROW_BYTES_BUFFER];
        int64_t *size_bytes = layout_add_buffer(&(arrow_workspace){mem}, out, ARROW_BYTES_BUFFER + 1, 8);
        if (!size_bytes) return err_nomem(err);
        *size_bytes = (int64_t)bytes->size_bytes;
        out->buffers[ARROW_BYTES_BUFFER] = bytes->size_bytes ? bytes->data : nothing;
        out->n_buffers += 2;
    }
    for (size_t i = 0; i < f->child_count; i++) TRY(describe(&a->children[i], mem, out->children[i], err));
    return FLETCH_OK;
}

static size_t capacity_bytes(const growing_set *set) {
    size_t total_bytes = 0;
    for (size_t i = 0; i < set->buffer_count; i++) total_bytes += set->buffers[i].capacity_bytes;
    return total_bytes;
}

/* A hint sinks slowly, so that one short batch does not make the next one move. */
static void update_hints(const growing_set *set) {
    for (size_t i = 0; i < set->buffer_count; i++) {
        size_t hint = atomic_load_explicit(&set->hints[i], memory_order_relaxed);
        atomic_store_explicit(&set->hints[i], MAX(set->buffers[i].size_bytes, hint / 8 * 7), memory_order_relaxed);
    }
}

fletch_status growing_finish(growing_set *set, arena *mem, array *out, size_t *held_bytes, fletch_error *err) {
    update_hints(set);
    if (capacity_bytes(set) > set->size_bytes + set->size_bytes / 2 + TOLERATED_WASTE_BYTES) {
        for (growing_buffer *b = set->buffers; b < set->buffers + set->buffer_count; b++)
            b->capacity_bytes = round_up(b->size_bytes, 64);
        if (!gather_buffers(set)) return err_nomem(err);
    }
    *held_bytes = capacity_bytes(set);
    TRY(describe(&set->table, mem, out, err));
    for (growing_buffer *b = set->buffers; b < set->buffers + set->buffer_count; b++) {
        bool is_own_block = b->is_own_block;
        b->is_own_block = false;
        if (is_own_block && !arena_own(mem, mem_free, b->data)) return err_nomem(err);
    }
    void *block = set->block;
    set->block = NULL;
    return arena_own(mem, mem_free, block) ? FLETCH_OK : err_nomem(err);
}
