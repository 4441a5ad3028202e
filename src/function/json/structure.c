/* Describing the shape of a document, and reading one by such a description. */
#include "base/json_text.h"
#include "function/cast.h"
#include "function/json/path.h"
#include "function/json/rewrite.h"

/* The values that stand at one place of the shape, such as a key of all the objects in an array. */
typedef struct sample {
    slice value;
    struct sample *next;
} sample;

typedef struct {
    sample *first, *last;
} samples;

static void add_sample(json_writer *w, samples *all, slice value) {
    sample *added = variant_kind_of(value) == VARIANT_NULL ? NULL : json_writer_alloc(w, 1, sizeof *added);
    if (!added) return;
    added->value = value;
    *(all->last ? &all->last->next : &all->first) = added;
    all->last = added;
}

static void describe(json_writer *w, const sample *first, unsigned depth);

static void describe_arrays(json_writer *w, const sample *first, unsigned depth) {
    samples elements = {0};
    for (const sample *array = first; array; array = array->next)
        for (variant_members each = variant_members_of(array->value); variant_next_member(&each);)
            add_sample(w, &elements, each.value);
    buf_append_char(w->out, '[');
    describe(w, elements.first, depth + 1);
    buf_append_char(w->out, ']');
}

static void describe_objects(json_writer *w, const sample *first, unsigned depth) {
    size_t member_count = 0;
    for (const sample *object = first; object; object = object->next)
        member_count += variant_member_count(object->value);
    if (!member_count) {
        buf_append_text(w->out, "\"JSON\"");
        return;
    }
    json_keys keys;
    samples *values =
        json_keys_start(w, member_count, &keys) ? json_writer_alloc(w, member_count, sizeof *values) : NULL;
    if (!values) return;
    for (const sample *object = first; object; object = object->next)
        for (variant_members each = variant_members_of(object->value); variant_next_member(&each);)
            add_sample(w, &values[json_keys_add(&keys, each.key)], each.value);
    buf_append_char(w->out, '{');
    for (uint32_t i = 0; i < keys.count; i++) {
        json_start_member(w->out, keys.keys[i]);
        describe(w, values[i].first, depth + 1);
    }
    buf_append_char(w->out, '}');
}

static const char *common_type_name(const sample *first) {
    const char *common = first ? json_type_name(first->value) : "NULL";
    for (const sample *other = first; other; other = other->next) {
        if (variant_kind_of(other->value) != variant_kind_of(first->value)) return "JSON";
        const char *name = json_type_name(other->value);
        if (strcmp(name, common) != 0)
            common = strcmp(name, "DOUBLE") == 0 || strcmp(common, "DOUBLE") == 0 ? "DOUBLE" : "HUGEINT";
    }
    return common;
}

static void describe(json_writer *w, const sample *first, unsigned depth) {
    if (!json_writer_enter(w, depth)) return;
    const char *name = common_type_name(first);
    if (strcmp(name, "ARRAY") == 0)
        describe_arrays(w, first, depth);
    else if (strcmp(name, "OBJECT") == 0)
        describe_objects(w, first, depth);
    else
        json_append_string(w->out, slice_of(name));
}

static void write_structure(json_writer *w) { describe(w, &(sample){json_writer_arg(w, 0)}, 0); }
fletch_status json_structure(const fn_call *call, vec *out) { return json_write_rows(call, write_structure, out); }

/* The cast that follows finds every other misfit. */
static fletch_status check_keys(const fn_call *call, slice value, const type *t) {
    if (t->id == TYPE_LIST && type_is_nested(t->element) && variant_kind_of(value) == VARIANT_LIST)
        for (variant_members each = variant_members_of(value); variant_next_member(&each);)
            TRY(check_keys(call, each.value, t->element));
    for (size_t i = 0; variant_kind_of(value) == VARIANT_OBJECT && i < t->field_count; i++) {
        slice member = value;
        if (!json_step_follow(&(json_step){STEP_KEY, t->fields[i].name}, &member))
            return FN_FAIL(call, "the object %s has no key \"%s\"", EXCERPT(value), EXCERPT(t->fields[i].name));
        TRY(check_keys(call, member, t->fields[i].type));
    }
    return FLETCH_OK;
}

static fletch_status require_keys(const fn_call *call, vec *out) {
    *out = *call->args;
    for (uint32_t row = 0; row < call->row_count; row++)
        if (!vec_is_null(out, row)) TRY(check_keys(call, json_document_at(out, row), call->args[1].type));
    return FLETCH_OK;
}

static expr *transform(builder *b, expr *document, const type *to, cast_mode mode) {
    if (to->id == TYPE_NULL) return expr_null(b, to);
    if (to->id == TYPE_JSON) return json_minified(b, document);
    return expr_cast(b, expr_cast(b, document, type_of(TYPE_VARIANT), mode), to, mode);
}

expr *json_bind_transform(builder *b, expr *call) {
    return transform(b, json_document_of(b, call->args[0]), call->args[1]->type, CAST_TRY);
}

expr *json_bind_strict_transform(builder *b, expr *call) {
    static const fn_def checked = {"require_keys", .kernel = require_keys, .flags = FN_BUILDS_RESULT | FN_INTERNAL};
    call->args[0] = json_document_of(b, call->args[0]);
    expr *document = expr_fold(b, expr_call_def(b, &checked, type_of(TYPE_JSON), call->args, call->arg_count));
    return transform(b, document, call->args[1]->type, CAST_EXPLICIT);
}
