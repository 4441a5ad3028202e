/* A request for the table, turned into one for a file: each field becomes an expression over what that file has. */
#include "base/name_map.h"
#include "dataset/dataset_internal.h"
#include "dataset/origins.h"
#include "dataset/schema_union.h"
#include "function/cast/convert.h"
#include "function/function.h"
#include "function/nested/struct.h"
#include "scan/pruning.h"

#define NO_COLUMN SIZE_MAX

typedef struct {
    builder *b;
    const dataset *set;
    const scan_request *request;
    const type *file_columns;
    field_matching matching;      /* Of the table and the file. The table's columns come first, in their order. */
    size_t *own_columns;          /* By column of the matching: the file's, or NO_COLUMN. */
    const scan_field *own_fields; /* By column of the file. */
    LIST_OF(scan_field) fields;
    name_map first_fields; /* 1 + the first of `fields` whose path starts with that name. */
    expr **values;         /* By field of the request, once something needs it. */
} rewriter;

static rewriter match_file(builder *b, const dataset *set, const type *file_columns) {
    rewriter r = {b, set, .file_columns = file_columns};
    r.matching = match_fields(b, (const type *[]){set->row_type, file_columns}, 2);
    r.own_columns = BLD_NEW(b, size_t, r.matching.count);
    for (size_t i = 0; i < r.matching.count; i++) r.own_columns[i] = NO_COLUMN;
    for (size_t i = 0; i < file_columns->field_count; i++) r.own_columns[r.matching.columns[1][i]] = i;
    return r;
}

scan_field dataset_file_column(builder *b, const dataset *set, const type *file_columns, size_t column) {
    size_t own = match_file(b, set, file_columns).own_columns[column];
    return own == NO_COLUMN ? (scan_field){0} : scan_field_of_column(file_columns, own);
}

/* A name reaches its other spellings, and `a.b` reaches both a struct's field and a flat "a.b". */
static bool may_be_confused(slice a, slice b) {
    size_t common = MIN(a.size, b.size);
    if (compare_loose_names(a, b) == 0) return true;
    return a.size != b.size && (a.size > b.size ? a : b).data[common] == '.' &&
           slice_equal_nocase((slice){a.data, common}, (slice){b.data, common});
}

static const char *check_names(const rewriter *r) {
    const type *table = r->set->row_type;
    for (size_t i = 0; i < r->matching.count; i++) {
        slice name = r->matching.names[i];
        if (i < table->field_count && slice_equal(name, table->fields[i].name)) continue;
        bool matters = r->request->wants_whole_records;
        for (size_t k = 0; !matters && k < r->request->field_count; k++)
            matters = may_be_confused(name, r->request->fields[k].path.names[0]);
        if (matters) return bld_format(r->b, "an unexpected column \"%s\"", EXCERPT(name)).data;
    }
    return NULL;
}

/* The whole column is checked even for a path inside it, since `s.*` rests on all the names that it has. */
static const char *check_type(const rewriter *r, size_t column, file_request *out) {
    const field *wanted = &r->set->row_type->fields[column];
    const type *pair[] = {wanted->type, r->file_columns->fields[r->own_columns[column]].type};
    if (type_equal(unite_types(r->b, pair, 2, false), wanted->type)) return NULL;
    if (!r->set->columns[column].is_proven || !type_equal(unite_types(r->b, pair, 2, true), wanted->type))
        return bld_format(r->b, "the unexpected type %s in column \"%s\"", TYPE_NAME(pair[1]), EXCERPT(wanted->name))
            .data;
    LIST_PUSH(r->b, &out->unproven_columns, column);
    return NULL;
}

static const char *check_origin(const rewriter *r, size_t column) {
    const type *agreed = r->set->columns[column].agreed;
    size_t own = r->own_columns[column];
    if (!agreed ||
        (own == NO_COLUMN ? origin_allows_null(agreed) : origins_equal(agreed, r->file_columns->fields[own].type)))
        return NULL;
    return bld_format(r->b, "an unexpected Arrow type in column \"%s\"", EXCERPT(r->set->row_type->fields[column].name))
        .data;
}

static expr *read_field(rewriter *r, scan_field wanted) {
    size_t *first = name_map_value(r->b, &r->first_fields, wanted.path.names[0]);
    if (!*first) *first = r->fields.count + 1;
    size_t index = *first - 1;
    while (index < r->fields.count && !scan_field_equal(&r->fields.items[index], &wanted)) index++;
    if (index == r->fields.count) LIST_PUSH(r->b, &r->fields, wanted);
    return expr_column(r->b, (uint32_t)index, wanted.type, field_path_text(r->b, wanted.path));
}

static expr *length_of(builder *b, expr *e) {
    return EXPR_CALL_OF(b, e->type->id == TYPE_MAP ? "cardinality" : "array_length", e);
}

/* Follows the field's path through the table's type and the file's, side by side. The format reads as much of it as it
 * can, and expressions do the rest. NULL if the file has nothing there. */
static expr *read_path(rewriter *r, const scan_field *wanted, const type *common, scan_field own) {
    builder *b = r->b;
    slice *names = BLD_NEW(b, slice, wanted->path.depth);
    names[0] = own.path.names[0];
    own.path.names = names;
    bool reads_paths = r->set->format->reads_paths;
    expr *value = NULL;
    for (size_t depth = 1; depth < wanted->path.depth && own.type->id != TYPE_NULL; depth++) {
        bool is_map = common->id == TYPE_MAP;
        if (!value && (!reads_paths || (is_map && own.type->element->fields[0].type->id != TYPE_VARCHAR)))
            value = read_field(r, own);
        names[depth] = wanted->path.names[depth];
        if (is_map) {
            own.type = own.type->element->fields[1].type;
            common = common->element->fields[1].type;
            if (value) value = EXPR_CALL_OF(b, "map_extract_value", value, expr_text(b, names[depth]));
        } else {
            size_t index = (size_t)type_find_field(common, names[depth]);
            ptrdiff_t own_index = find_source_field(own.type, common, index);
            if (own_index < 0) return NULL;
            names[depth] = own.type->fields[own_index].name;
            own.type = own.type->fields[own_index].type;
            common = common->fields[index].type;
            if (value) value = expr_struct_field(b, value, (size_t)own_index);
        }
        own.path.depth++;
    }
    if (own.type->id == TYPE_NULL) return NULL;
    if (!value && wanted->is_length && reads_paths) {
        own.is_length = true;
        own.type = wanted->type;
    }
    if (!value) value = read_field(r, own);
    return wanted->is_length && !own.is_length ? length_of(b, value) : value;
}

static expr *value_of(rewriter *r, size_t index) {
    if (r->values[index]) return r->values[index];
    const scan_field *wanted = &r->request->fields[index];
    ptrdiff_t column = scan_field_column(r->set->row_type, wanted);
    expr *value = NULL;
    if (column >= 0 && r->own_columns[column] != NO_COLUMN)
        value = read_path(r, wanted, r->set->row_type->fields[column].type, r->own_fields[r->own_columns[column]]);
    return r->values[index] = value ? expr_cast(r->b, value, wanted->type, CAST_EXACT) : expr_null(r->b, wanted->type);
}

static expr *substitute(builder *b, expr *e, void *context) {
    if (e->kind != EXPR_COLUMN) return expr_fold(b, expr_map_args(b, e, substitute, context));
    expr *value = value_of(context, e->column);
    return value->kind == EXPR_COLUMN && value->column == e->column ? e : value;
}

static void rewrite_filters(rewriter *r, file_request *out) {
    expr_list filters = {0};
    for (size_t i = 0; i < r->request->filter_count; i++) {
        expr *filter = substitute(r->b, r->request->filters[i], r);
        if (!expr_is_constant(filter))
            LIST_PUSH(r->b, &filters, filter);
        else
            out->is_hopeless |= expr_is_null(filter) || !vec_integer(&filter->value, 0);
    }
    out->request.filters = filters.items;
    out->request.filter_count = filters.count;
}

static const scan_bound *rewrite_bound(rewriter *r, const scan_bound *bound) {
    const expr *key = bound ? value_of(r, bound->field) : NULL;
    return key && key->kind == EXPR_COLUMN ? scan_bound_for_field(r->b, bound, key->column, false) : NULL;
}

file_request *dataset_rewrite(builder *b, const dataset *set, const scan_request *request, const type *file_columns) {
    file_request *out = BLD_NEW(b, file_request, 1);
    rewriter r = match_file(b, set, file_columns);
    r.request = request;
    r.own_fields = scan_fields_of_columns(b, file_columns);
    out->misfit = check_names(&r);
    for (size_t i = 0; !out->misfit && i < request->field_count; i++) {
        ptrdiff_t column = scan_field_column(set->row_type, &request->fields[i]);
        if (column >= 0 && r.own_columns[column] != NO_COLUMN) out->misfit = check_type(&r, (size_t)column, out);
        if (column >= 0 && !out->misfit && i < request->output_count) out->misfit = check_origin(&r, (size_t)column);
    }
    if (out->misfit) return out;

    r.values = BLD_NEW(b, expr *, request->field_count);
    for (size_t i = 0; i < request->output_count; i++) {
        const expr *value = value_of(&r, i);
        if (value->kind != EXPR_COLUMN || value->column != i) out->outputs = r.values;
    }
    out->request.output_count = r.fields.count;
    rewrite_filters(&r, out);
    out->request.bound = rewrite_bound(&r, request->bound);
    out->request.bytes = request->bytes;
    out->request.fields = r.fields.items;
    out->request.field_count = r.fields.count;
    return out;
}
