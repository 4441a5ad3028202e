#include "function/parameter_types.h"

/* One that outlives the plan, or NULL. */
static const type *lasting_type(const type *t) {
    if (t->id == TYPE_DECIMAL) return type_decimal(t->precision, t->scale);
    if (t->id == TYPE_ENUM || type_leaves_as_text(t)) return type_of(TYPE_VARCHAR);
    bool takes_anything = t->id == TYPE_NULL || t->id == TYPE_VARIANT;
    return takes_anything || type_is_nested(t) || t->id == TYPE_WIDE_DECIMAL || t->id == TYPE_OPAQUE ? NULL
                                                                                                     : type_of(t->id);
}

void note_parameter_type(const query_env *env, size_t index, const type *t) {
    if (env->parameter_types && !env->parameter_types[index]) env->parameter_types[index] = lasting_type(t);
}
