/* Paths into JSON text or a variant: JSONPath ($.a[0]), JSON pointer (/a/0), a bare key or an index. */
#pragma once

#include "vector/variant.h"

typedef enum {
    STEP_KEY,
    STEP_INDEX,        /* From 0; a negative one counts from the end. */
    STEP_KEY_OR_INDEX, /* A number in a pointer, which suits both objects and lists. */
    /* The wildcards. */
    STEP_EACH_KEY,
    STEP_EACH_INDEX,
    STEP_EACH_MEMBER,
    STEP_ANY_DEPTH /* The value itself and all that lie below it, level by level. */
} json_step_kind;

typedef struct {
    json_step_kind kind;
    slice key;
    int64_t index;
} json_step;

typedef struct {
    json_step *steps;
    size_t count;
    bool has_wildcard;
} json_path;

/* The result lives in `mem` and may point into `text`. */
fletch_status json_path_parse(slice text, arena *mem, json_path *out, fletch_error *err);
/* The same, for a path that must have no wildcard. */
fletch_status json_single_path(slice text, arena *mem, json_path *out, fletch_error *err);

/* These replace `*value`, which has no outer spaces, with what they lead to, or return false. No wildcards. */
bool json_step_follow(const json_step *step, slice *value);
bool json_path_follow(const json_path *path, slice *value);
/* Fills `matches` with a `slice` for each value that the path leads to. */
void json_path_collect(const json_path *path, slice value, buf *matches);
