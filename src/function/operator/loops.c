#include "function/operator/loops.h"

/* A constant is repeated over a block this long, which stays in the first cache. So one loop serves every mix of flat
 * and constant operands. */
#define BLOCK_BYTES 2048

typedef struct {
    const char *at;
    size_t stride; /* 0 for a constant. */
    _Alignas(64) char block[BLOCK_BYTES];
} operand;

static void open_operand(operand *o, const vec *v, uint32_t first_row, size_t block_rows) {
    size_t width = v->type->width_bytes, size = block_rows * width;
    o->stride = v->form == VEC_CONSTANT ? 0 : width;
    o->at = VEC_DATA(v, char) + first_row * o->stride;
    if (o->stride || block_rows <= 1) return;
    memcpy(o->block, o->at, width);
    for (size_t filled = width; filled < size; filled *= 2)
        memcpy(o->block + filled, o->block, MIN(filled, size - filled));
    o->at = o->block;
}

bool run_binary_loop(binary_loop loop, const vec *left, const vec *right, uint32_t first_row, uint32_t row_count,
                     vec *out) {
    bool has_constant = left->form == VEC_CONSTANT || right->form == VEC_CONSTANT, has_failed = false;
    size_t block_rows = has_constant ? MIN(row_count, BLOCK_BYTES / (size_t)left->type->width_bytes) : row_count;
    operand a, b;
    open_operand(&a, left, first_row, block_rows);
    open_operand(&b, right, first_row, block_rows);
    for (size_t done = 0; done < row_count; done += block_rows)
        has_failed |= loop(a.at + done * a.stride, b.at + done * b.stride, MIN(block_rows, row_count - done),
                           VEC_DATA(out, char) + (first_row + done) * out->type->width_bytes);
    return has_failed;
}
