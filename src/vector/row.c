#include "vector/row.h"

#include "vector/pack.h"

static bool is_view(const type *t) { return t->layout >= LAYOUT_STR; }

row_layout row_layout_of(builder *b, const type *const *types, size_t column_count) {
    row_column *columns = BLD_NEW(b, row_column, column_count);
    row_layout shape = {columns, column_count};
    for (size_t i = 0; i < column_count; i++)
        if (is_view(types[i])) columns[i] = (row_column){types[i], (uint32_t)(shape.string_count++ * sizeof(str))};
    size_t offset = shape.string_count * sizeof(str);
    for (size_t width = 16; width > 0; width /= 2) {
        for (size_t i = 0; i < column_count; i++) {
            if (is_view(types[i]) || types[i]->width_bytes != width) continue;
            columns[i] = (row_column){types[i], (uint32_t)offset};
            offset += width;
        }
    }
    shape.nulls_offset = offset;
    shape.size_bytes = round_up(offset + (column_count + 7) / 8, 8);
    return shape;
}

ALWAYS_INLINE void scatter_values(const char *values, uint32_t count, size_t width, char *restrict out, size_t stride) {
    for (size_t i = 0; i < count; i++) memcpy(out + i * stride, values + i * width, width);
}

static fletch_status scatter_packed(const vec *column, uint32_t count, char *out, size_t stride, buf *packed,
                                    arena *scratch, fletch_error *err) {
    for (uint32_t i = 0; i < count; i++) {
        packed->size = 0;
        pack_value(column, i, packed);
        TRY(buf_status(packed, err));
        if (packed->size > STR_MAX_BYTES) return err_set(err, FLETCH_VALUE, "a value to sort is larger than 2 GiB");
        if (!str_copy(buf_slice(packed), scratch, (str *)(out + i * stride))) return err_nomem(err);
    }
    return FLETCH_OK;
}

static void scatter_nulls(const row_layout *shape, size_t index, const vec *column, uint32_t count, char *rows) {
    size_t width = column->type->width_bytes;
    for (uint32_t first = 0; first < count; first += 64) {
        for (uint64_t nulls = ~column->validity[first / 64] & low_bits(count - first); nulls; nulls &= nulls - 1) {
            char *row = rows + (first + lowest_bit(nulls)) * shape->size_bytes;
            memset(row + shape->columns[index].offset, 0, width);
            ((uint8_t *)row)[shape->nulls_offset + index / 8] |= (uint8_t)(1U << index % 8);
        }
    }
}

fletch_status row_scatter(const row_layout *shape, const vec *columns, uint32_t count, char *rows, arena *scratch,
                          fletch_error *err) {
    size_t stride = shape->size_bytes;
    memset(rows, 0, count * stride);
    for (size_t i = 0; i < shape->column_count; i++) {
        const vec *column = &columns[i];
        char *out = rows + shape->columns[i].offset;
        if (type_is_nested(column->type)) {
            buf packed = {scratch->budget};
            fletch_status status = scatter_packed(column, count, out, stride, &packed, scratch, err);
            buf_release(&packed);
            TRY(status);
            continue;
        }
        switch (column->type->width_bytes) {
        case 1: scatter_values(column->data, count, 1, out, stride); break;
        case 2: scatter_values(column->data, count, 2, out, stride); break;
        case 4: scatter_values(column->data, count, 4, out, stride); break;
        case 8: scatter_values(column->data, count, 8, out, stride); break;
        default: scatter_values(column->data, count, 16, out, stride);
        }
        if (column->has_nulls) scatter_nulls(shape, i, column, count, rows);
    }
    return FLETCH_OK;
}

ALWAYS_INLINE void gather_values(const row_layout *shape, size_t column, char *const *rows, uint32_t count,
                                 size_t width, vec *out) {
    size_t offset = shape->columns[column].offset, null_offset = shape->nulls_offset + column / 8;
    uint8_t null_bit = (uint8_t)(1U << column % 8);
    char *restrict values = out->data;
    for (uint32_t i = 0; i < count; i++) {
        memcpy(values + i * width, rows[i] + offset, width);
        if (UNLIKELY(rows[i][null_offset] & null_bit)) vec_set_null(out, i);
    }
}

fletch_status row_gather(const row_layout *shape, size_t column, char *const *rows, uint32_t count, arena *mem,
                         vec *out, fletch_error *err) {
    TRY(vec_alloc(shape->columns[column].type, count, mem, out, err));
    if (type_is_nested(out->type)) {
        for (uint32_t i = 0; i < count; i++) {
            const char *packed = str_data((const str *)(rows[i] + shape->columns[column].offset));
            TRY(unpack_value(&packed, out, i, mem, err));
        }
        return FLETCH_OK;
    }
    switch (out->type->width_bytes) {
    case 1: gather_values(shape, column, rows, count, 1, out); break;
    case 2: gather_values(shape, column, rows, count, 2, out); break;
    case 4: gather_values(shape, column, rows, count, 4, out); break;
    case 8: gather_values(shape, column, rows, count, 8, out); break;
    default: gather_values(shape, column, rows, count, 16, out);
    }
    return FLETCH_OK;
}
