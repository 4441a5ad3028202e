/* What bind_window.c leaves for bind_window_sorts.c. */
#pragma once

#include "plan/bind.h"
#include "plan/window.h"

typedef struct {
    expr_list values;
    LIST_OF(sort_order) orders;
    size_t partition_count;
} window_keys;

typedef struct window_use {
    window_call call;
    window_keys keys;
    expr *output;
    int32_t sql_offset;
} window_use;

static inline void window_keys_add(builder *b, window_keys *keys, expr *value, sort_order order) {
    LIST_PUSH(b, &keys->values, value);
    LIST_PUSH(b, &keys->orders, order);
}
