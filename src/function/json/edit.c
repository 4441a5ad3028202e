/* Changing a document at one path: the text before and after that place is copied as it is. */
#include "base/json_text.h"
#include "function/json/path.h"
#include "function/json/rewrite.h"

/* How far a path leads. */
typedef struct {
    slice document, parent, value;
    const json_step *missing, *end; /* The steps that are left. */
} place;

static bool find_place(json_writer *w, place *out) {
    json_path path;
    w->status = json_single_path(json_writer_arg(w, 1), &w->mem, &path, w->call->err);
    if (w->status != FLETCH_OK) return false;
    slice document = json_writer_arg(w, 0);
    *out = (place){document, {0}, document, path.steps, path.steps + path.count};
    for (slice inner = document; out->missing < out->end && json_step_follow(out->missing, &inner); out->missing++) {
        out->parent = out->value;
        out->value = inner;
    }
    return json_writer_enter(w, (unsigned)MIN(path.count, UINT32_MAX));
}

static void splice(json_writer *w, slice document, slice old, slice new) {
    buf_append_slice(w->out, slice_between(document.data, old.data));
    buf_append_slice(w->out, new);
    buf_append_slice(w->out, slice_between(slice_end(old), slice_end(document)));
}

static bool names_end_of(const json_step *step, size_t element_count) {
    if (step->kind == STEP_KEY) return slice_is(step->key, "-");
    return step->index == INT64_MAX || step->index == (int64_t)element_count;
}

static bool can_add(const place *at) {
    for (const json_step *step = at->missing + 1; step < at->end; step++)
        if (step->kind == STEP_INDEX && !names_end_of(step, 0)) return false;
    if (variant_kind_of(at->value) == VARIANT_OBJECT) return at->missing->kind != STEP_INDEX;
    return variant_kind_of(at->value) == VARIANT_LIST && names_end_of(at->missing, variant_member_count(at->value));
}

static void add(json_writer *w, const place *at) {
    const char *bracket = slice_end(at->value) - 1;
    buf_append_slice(w->out, slice_between(at->document.data, bracket));
    json_start_member(w->out, (slice){0});
    for (const json_step *step = at->missing; step < at->end; step++) {
        bool has_key = step == at->missing ? *bracket == '}' : step->kind != STEP_INDEX;
        if (step > at->missing) buf_append_char(w->out, has_key ? '{' : '[');
        if (!has_key) continue;
        json_append_string(w->out, step->key);
        buf_append_char(w->out, ':');
    }
    buf_append_slice(w->out, json_writer_arg(w, 2));
    for (const json_step *step = at->end - 1; step > at->missing; step--)
        buf_append_char(w->out, step->kind == STEP_INDEX ? ']' : '}');
    buf_append_slice(w->out, slice_between(bracket, slice_end(at->document)));
}

static void put(json_writer *w, bool replaces, bool adds) {
    place at;
    if (!find_place(w, &at)) return;
    if (at.missing == at.end && replaces)
        splice(w, at.document, at.value, json_writer_arg(w, 2));
    else if (at.missing < at.end && adds && can_add(&at))
        add(w, &at);
    else
        buf_append_slice(w->out, at.document);
}

static void write_without(json_writer *w) {
    place at;
    if (!find_place(w, &at)) return;
    if (at.missing < at.end) buf_append_slice(w->out, at.document);
    if (at.missing < at.end || !at.parent.data) return;
    variant_members each = variant_members_of(at.parent);
    while (variant_next_member(&each) && each.value.data != at.value.data) continue;
    const char *start = each.is_object ? each.key.data : each.value.data, *end = slice_end(each.value);
    if (*end == ',')
        end++;
    else if (start[-1] == ',')
        start--;
    splice(w, at.document, slice_between(start, end), SLICE(""));
}

static void write_set(json_writer *w) { put(w, true, true); }
static void write_inserted(json_writer *w) { put(w, false, true); }
static void write_replaced(json_writer *w) { put(w, true, false); }

fletch_status json_set(const fn_call *call, vec *out) { return json_write_rows(call, write_set, out); }
fletch_status json_insert(const fn_call *call, vec *out) { return json_write_rows(call, write_inserted, out); }
fletch_status json_replace(const fn_call *call, vec *out) { return json_write_rows(call, write_replaced, out); }
fletch_status json_remove(const fn_call *call, vec *out) { return json_write_rows(call, write_without, out); }

expr *json_bind_edit(builder *b, expr *call) {
    for (size_t i = 0; i < call->arg_count; i += 2) call->args[i] = json_minified(b, call->args[i]);
    return call;
}
