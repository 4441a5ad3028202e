/* The rows of the queries that had to run before a statement could be bound. See plan/bind_prelude.c. */
#pragma once

#include "base/notices.h"
#include "exec/row_buffer.h"
#include "plan/binder.h"

typedef struct prelude prelude;

/* NULL if the list, which may be NULL, has none with this key. */
const prelude_rows *prelude_find(const prelude *list, const void *key);
/* Puts a copy of a filled buffer, and of the notices that filling it gave, at the head of the list. */
fletch_status prelude_keep(prelude **list, const query_plan *query, const row_buffer *rows, arena *mem, query_env *env,
                           fletch_error *err);
/* Adds the notices that were kept to `to`. */
void prelude_repeat_notices(const prelude *list, notices *to);
