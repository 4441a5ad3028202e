/* What the functions that write a document from others share. They work on minified JSON, where equal keys have equal
 * bytes and a part of the input can be copied as it is. */
#pragma once

#include "function/json/json.h"
#include "function/key_set.h"

typedef struct {
    const fn_call *call;
    uint32_t row;
    arena mem; /* For the row at hand. */
    buf *out;
    fletch_status status; /* Of the first failure, after which a writer may stop wherever it likes. */
} json_writer;

/* Stores what `write` appends to `out` for each row that is not NULL yet; or NULL, if that is nothing. */
fletch_status json_write_rows(const fn_call *call, void (*write)(json_writer *), vec *out);
static inline slice json_writer_arg(const json_writer *w, size_t index) {
    return vec_text(&w->call->args[index], w->row);
}
/* Zeroed; NULL once anything has failed. */
void *json_writer_alloc(json_writer *w, size_t count, size_t item_bytes);
/* False once anything has failed, as too great a depth does. */
bool json_writer_enter(json_writer *w, unsigned depth);
/* Appends a comma, unless a container has just opened; then the key and a colon, if it has `data`. */
void json_start_member(buf *out, slice key);

/* The different keys of one or more objects, in the order in which they first came. */
typedef struct {
    key_set set;
    uint32_t *numbers; /* For each entry of the set. */
    slice *keys;
    uint32_t count;
} json_keys;

#define JSON_NO_KEY UINT32_MAX
bool json_keys_start(json_writer *w, size_t max_count, json_keys *keys);
/* These give the key's place in `keys`. */
uint32_t json_keys_add(json_keys *keys, slice key);
uint32_t json_keys_find(const json_keys *keys, slice key);

/* `e` as minified JSON. */
expr *json_minified(builder *b, expr *e);
/* Does that to every argument. */
expr *json_bind_minified(builder *b, expr *call);

/* merge.c */
fletch_status json_merge_patch(const fn_call *call, vec *out);
fletch_status json_deep_merge(const fn_call *call, vec *out);
fletch_status json_merge_patch_diff(const fn_call *call, vec *out);
fletch_status json_normalize(const fn_call *call, vec *out);
fletch_status json_strip_nulls(const fn_call *call, vec *out);

/* edit.c */
expr *json_bind_edit(builder *b, expr *call);
fletch_status json_set(const fn_call *call, vec *out);
fletch_status json_insert(const fn_call *call, vec *out);
fletch_status json_replace(const fn_call *call, vec *out);
fletch_status json_remove(const fn_call *call, vec *out);

/* structure.c */
fletch_status json_structure(const fn_call *call, vec *out);
/* The binder has replaced the structure by a NULL of the type that it describes. */
expr *json_bind_transform(builder *b, expr *call);
expr *json_bind_strict_transform(builder *b, expr *call);

/* tree.c */
expr *json_bind_rows(builder *b, expr *call);
fletch_status json_each_rows(const fn_call *call, vec *out);
fletch_status json_tree_rows(const fn_call *call, vec *out);
