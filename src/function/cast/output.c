/* Values as they leave the engine. Writers learn the session's time zone from the type, and need not know the types
 * that only SQL has. */
#include "function/cast/convert.h"
#include "function/function.h"
#include "vector/arrow/dictionary.h"
#include "vector/enum.h"

/* `t` itself if `change` leaves all that is not nested as it is. */
static const type *map_leaves(builder *b, const type *t, const type *(*change)(builder *, const type *)) {
    if (!type_is_nested(t)) return change(b, t);
    type *copy = BLD_NEW(b, type, 1);
    field *fields = BLD_NEW(b, field, t->field_count);
    *copy = *t;
    copy->fields = fields;
    if (t->element) copy->element = map_leaves(b, t->element, change);
    bool is_same = copy->element == t->element;
    for (size_t i = 0; i < t->field_count; i++) {
        fields[i] = (field){t->fields[i].name, map_leaves(b, t->fields[i].type, change)};
        is_same &= fields[i].type == t->fields[i].type;
    }
    return is_same ? t : copy;
}

static const type *in_session_zone(builder *b, const type *t) {
    if (!type_is_zoned(t)) return t;
    type *zoned = BLD_NEW(b, type, 1);
    *zoned = *type_of(t->id);
    zoned->zone = b->env->settings.zone;
    return zoned;
}

static fletch_status retype(vec *v, const type *t, arena *mem, fletch_error *err) {
    v->type = t;
    size_t count = t->element ? 1 : t->field_count;
    if (!count) return FLETCH_OK;
    vec *children = arena_alloc(mem, count * sizeof *children);
    if (!children) return err_nomem(err);
    v->children = memcpy(children, v->children, count * sizeof *children);
    for (size_t i = 0; i < count; i++) TRY(retype(&children[i], t->element ? t->element : t->fields[i].type, mem, err));
    return FLETCH_OK;
}

static fletch_status retype_kernel(const fn_call *call, vec *out) {
    *out = call->args[0];
    return retype(out, call->expr->type, call->mem, call->err);
}

expr *expr_in_session_zone(builder *b, expr *e) {
    static const fn_def function = {
        "in_session_zone", {TYPE_ANY}, TYPE_ANY, retype_kernel, .flags = FN_BUILDS_RESULT | FN_INTERNAL};
    const type *shown = b->env->settings.zone ? map_leaves(b, e->type, in_session_zone) : e->type;
    return shown == e->type ? e : expr_fold(b, expr_call_def(b, &function, shown, &e, 1));
}

/* In Arrow an ENUM is an ordered dictionary. */
static const type *as_text(builder *b, const type *t) {
    static struct ArrowSchema labels = {"u", "", .flags = ARROW_FLAG_NULLABLE};
    static const struct ArrowSchema codes = {"i", "", .flags = ARROW_FLAG_NULLABLE | ARROW_FLAG_DICTIONARY_ORDERED,
                                             .dictionary = &labels};
    if (t->id != TYPE_ENUM) return type_leaves_as_text(t) ? type_of(TYPE_VARCHAR) : t;
    type *text = BLD_NEW(b, type, 1);
    *text = *type_of(TYPE_VARCHAR);
    text->origin = &codes;
    text->order = arrow_order_new(b);
    vec values;
    bld_check(b, vec_alloc(type_of(TYPE_VARCHAR), t->labels->count, b->mem, &values, b->err));
    for (uint32_t i = 0; i < values.count; i++) VEC_DATA(&values, str)[i] = str_of(t->labels->texts[i]);
    bld_check(b, arrow_order_extend(text->order, &values, b->err));
    arrow_order_complete(text->order);
    return text;
}

expr *expr_for_output(builder *b, expr *e) {
    const type *plain = map_leaves(b, e->type, as_text);
    return expr_in_session_zone(b, plain == e->type ? e : expr_cast(b, e, plain, CAST_EXACT));
}
