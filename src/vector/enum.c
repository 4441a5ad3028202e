#include "vector/enum.h"

#include "base/hash.h"

/* The slot that has the text, or the free one where it belongs. */
static uint32_t slot_of(const enum_labels *labels, slice text) {
    uint32_t slot = (uint32_t)hash_bytes(text) & labels->slot_mask;
    while (labels->slots[slot] && !slice_equal(labels->texts[labels->slots[slot] - 1], text))
        slot = (slot + 1) & labels->slot_mask;
    return slot;
}

const type *type_enum(builder *b, const slice *texts, size_t count) {
    if (count > UINT32_MAX / 4) bld_fail(b, "the ENUM has too many labels");
    size_t slot_count = next_power_of_two(2 * count + 1);
    slice *copies = BLD_NEW(b, slice, count);
    uint32_t *slots = BLD_NEW(b, uint32_t, slot_count);
    enum_labels *labels = BLD_NEW(b, enum_labels, 1);
    *labels = (enum_labels){(uint32_t)count, (uint32_t)slot_count - 1, copies, slots};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = slot_of(labels, texts[i]);
        if (slots[slot]) bld_fail(b, "the ENUM has the label \"%s\" twice", EXCERPT(texts[i]));
        copies[i] = bld_copy(b, texts[i]);
        slots[slot] = i + 1;
    }
    type *t = BLD_NEW(b, type, 1);
    *t = (type){TYPE_ENUM, LAYOUT_U32, sizeof(uint32_t), .labels = labels};
    return t;
}

bool enum_find(const enum_labels *labels, slice text, uint32_t *position) {
    uint32_t found = labels->slots[slot_of(labels, text)];
    *position = found - 1;
    return found != 0;
}

bool enum_labels_equal(const enum_labels *a, const enum_labels *b) {
    if (a->count != b->count) return false;
    for (uint32_t i = 0; a != b && i < a->count; i++)
        if (!slice_equal(a->texts[i], b->texts[i])) return false;
    return true;
}
