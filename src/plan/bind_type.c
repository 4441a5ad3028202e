#include "base/number_text.h"
#include "base/suggest.h"
#include "base/words.h"
#include "plan/bind.h"
#include "sql/parser.h"
#include "vector/enum.h"

static const type *bind_decimal(builder *b, const ast_type *ast) {
    size_t count = ast->parameters.count;
    int64_t precision = count ? ast->parameters.items[0] : 18, scale = count > 1 ? ast->parameters.items[1]
                                                                       : count   ? 0
                                                                                 : 3;
    if (count > 2 || precision < 1 || precision > MAX_DECIMAL_DIGITS || scale < 0 || scale > precision)
        bld_fail(b, "DECIMAL takes a precision from 1 to %d, and a scale from 0 to the precision", MAX_DECIMAL_DIGITS);
    return type_decimal((unsigned)precision, (unsigned)scale);
}

static const type *bind_struct(builder *b, const ast_type *ast) {
    field *fields = BLD_NEW(b, field, ast->children.count);
    for (size_t i = 0; i < ast->children.count; i++) {
        const ast_type *child = ast->children.items[i];
        fields[i] = (field){bld_copy(b, child->field_name), bind_type(b, child)};
        for (size_t k = 0; k < i; k++)
            if (slice_equal(fields[k].name, fields[i].name) && fields[0].name.size + fields[i].name.size)
                bld_fail(b, "the struct has two fields named \"%s\"", EXCERPT(fields[i].name));
    }
    return type_struct(b, fields, ast->children.count);
}

static const type *with_parameter(builder *b, const type *t, int64_t parameter) {
    if (t->id == TYPE_VARCHAR) return t; /* As in DuckDB, a length is not enforced. */
    if (t->id == TYPE_FLOAT) return type_of(parameter <= 24 ? TYPE_FLOAT : TYPE_DOUBLE);
    if (t->id != TYPE_TIMESTAMP || parameter > 9) bld_fail(b, "%s takes no such parameter", TYPE_NAME(t));
    return type_of(parameter == 0   ? TYPE_TIMESTAMP_S
                   : parameter <= 3 ? TYPE_TIMESTAMP_MS
                   : parameter <= 6 ? TYPE_TIMESTAMP
                                    : TYPE_TIMESTAMP_NS);
}

static _Noreturn void fail_unknown_type(builder *b, slice name) {
    static const char *const common[] = {"BOOLEAN", "INTEGER", "BIGINT",    "HUGEINT",     "DOUBLE",   "FLOAT",
                                         "DECIMAL", "VARCHAR", "BLOB",      "DATE",        "TIME",     "JSON",
                                         "UUID",    "VARIANT", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL", "SMALLINT"};
    if (words_contain("UHUGEINT UINT128 BIGNUM VARINT", name))
        bld_fail_hint(b, "HUGEINT holds 38 digits", "the type %s is not supported", EXCERPT(name));
    suggestion nearest = {name};
    for (size_t i = 0; i < COUNT_OF(common); i++) suggestion_offer(&nearest, slice_of(common[i]));
    bld_fail_hint(b, suggestion_advice(&nearest).text, "there is no type named \"%s\"", EXCERPT(name));
}

const type *bind_type(builder *b, const ast_type *ast) {
    if (ast->known) return ast->known;
    if (ast->labels.count) return type_enum(b, ast->labels.items, ast->labels.count);
    size_t child_count = ast->children.count;
    if (slice_is(ast->name, "LIST") && child_count == 1) {
        const type *element = bind_type(b, ast->children.items[0]);
        return ast->parameters.count ? type_checked_array(b, element, ast->parameters.items[0]) : type_list(b, element);
    }
    if (slice_is(ast->name, "MAP") && child_count == 2)
        return type_map(b, bind_type(b, ast->children.items[0]), bind_type(b, ast->children.items[1]));
    if (child_count && (slice_is(ast->name, "STRUCT") || slice_is(ast->name, "ROW"))) return bind_struct(b, ast);
    if (slice_is(ast->name, "DECIMAL") || slice_is(ast->name, "NUMERIC") || slice_is(ast->name, "DEC"))
        return bind_decimal(b, ast);
    const type *t = type_named(ast->name);
    if (!t && b->env->catalog) t = b->env->catalog->find_type(b->env->catalog->context, ast->name);
    if (!t) fail_unknown_type(b, ast->name);
    return ast->parameters.count ? with_parameter(b, t, ast->parameters.items[0]) : t;
}

const type *bind_type_text(builder *b, slice text) { return bind_type(b, sql_parse_type(b, text)); }
