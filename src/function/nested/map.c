/* Functions on maps. A map's keys are never NULL, and each comes once. */
#include "function/cast.h"
#include "function/nested/list.h"
#include "vector/value_text.h"

enum { MAP_KEY, MAP_VALUE };

static const vec *entry_field(const vec *maps, size_t index) { return &maps->children->children[index]; }

static fletch_status check_keys(const fn_call *call, const vec *maps) {
    const vec *keys = entry_field(maps, MAP_KEY);
    for (uint32_t slot = 0; keys->has_nulls && slot < keys->count; slot++)
        if (vec_slot_is_null(keys, slot)) return FN_FAIL(call, "the key of a map must not be NULL");
    uint32_t repeat;
    TRY(list_find_repeat(call, maps, &repeat));
    if (repeat == LIST_NO_SLOT) return FLETCH_OK;
    value_append_text(keys, repeat, &call->eval->text);
    return FN_FAIL(call, "a map would have the key \"%s\" twice", EXCERPT(buf_slice(&call->eval->text)));
}

static fletch_status fill_field(const fn_call *call, size_t index, vec *out) {
    const vec *lists = &call->args[index];
    uint32_t *slots, count = 0;
    TRY(list_alloc_slots(call, lists, &slots));
    FOR_EACH_VALID (out, row) {
        list_range range = list_at(lists, row);
        for (uint32_t i = 0; i < range.count; i++) slots[count++] = range.offset + i;
    }
    return vec_copy(lists->children, slots, count, &out->children->children[index], NULL, 0, call->mem, call->err);
}

static fletch_status make_maps(const fn_call *call, vec *out) {
    uint64_t total = 0;
    FOR_EACH_VALID (out, row) {
        uint32_t key_count = list_at(&call->args[0], row).count, value_count = list_at(&call->args[1], row).count;
        if (key_count != value_count)
            return FN_FAIL(call, "a map needs as many values as keys, not %u for %u", value_count, key_count);
        VEC_DATA(out, list_range)[row] = (list_range){(uint32_t)total, key_count};
        total += key_count;
    }
    TRY(list_extend(call, out, total));
    TRY(fill_field(call, MAP_KEY, out));
    TRY(fill_field(call, MAP_VALUE, out));
    return check_keys(call, out);
}

static fletch_status make_from_entries(const fn_call *call, vec *out) {
    TRY(vec_copy(call->args, NULL, call->row_count, out, NULL, 0, call->mem, call->err));
    return check_keys(call, out);
}

static fletch_status concat_maps(const fn_call *call, vec *out) {
    vec joined;
    TRY(vec_alloc(out->type, call->row_count, call->mem, &joined, call->err));
    TRY(list_concat(call, &joined));
    for (uint32_t row = 0; row < call->row_count; row++) {
        size_t null_count = 0;
        for (size_t i = 0; i < call->arg_count; i++) null_count += vec_is_null(&call->args[i], row);
        if (null_count == call->arg_count) vec_set_null(out, row);
    }
    return list_merge_entries(call, &joined, out);
}

/* The same ranges, over the entries or over one of their fields. */
static fletch_status share_ranges(const fn_call *call, const vec *elements, vec *out) {
    *out = *call->args;
    out->type = call->expr->type;
    out->children = (vec *)elements;
    return FLETCH_OK;
}

static fletch_status get_entries(const fn_call *call, vec *out) {
    return share_ranges(call, call->args->children, out);
}
static fletch_status get_field(const fn_call *call, vec *out) {
    return share_ranges(call, entry_field(call->args, (size_t)call->expr->option), out);
}

static fletch_status look_up(const fn_call *call, vec *out) {
    uint32_t *slots;
    TRY(list_find(call, &slots));
    return list_pick(call, entry_field(call->args, MAP_VALUE), slots, out);
}

static fletch_status look_up_as_list(const fn_call *call, vec *out) {
    uint32_t *slots;
    TRY(list_find(call, &slots));
    for (uint32_t row = 0; row < call->row_count; row++)
        VEC_DATA(out, list_range)[row] = slots[row] == LIST_NO_SLOT ? (list_range){0} : (list_range){slots[row], 1};
    vec_inherit_nulls(out, call->args);
    out->children = (vec *)entry_field(call->args, MAP_VALUE);
    return FLETCH_OK;
}

static expr *bind_make(builder *b, expr *call) {
    const type *key = list_bind_arg(b, call, 0);
    call->type = type_map(b, key, list_bind_arg(b, call, 1));
    return call;
}

static expr *bind_empty(builder *b, UNUSED expr *call) {
    expr *nothing = expr_call(b, SLICE("list_value"), NULL, 0);
    return EXPR_CALL_OF(b, "map", nothing, nothing);
}

/* Makes a map of a bare NULL, and returns the type of the entries. */
static const type *bind_entries_of(builder *b, expr *call) {
    const type *given = call->args[0]->type;
    if (given->id == TYPE_NULL) call->args[0] = expr_cast(b, call->args[0], type_map(b, given, given), CAST_EXACT);
    return call->args[0]->type->element;
}

static expr *bind_map(builder *b, expr *call) {
    bind_entries_of(b, call);
    return call;
}

static expr *bind_entries(builder *b, expr *call) {
    call->type = type_list(b, bind_entries_of(b, call));
    return call;
}

static expr *bind_field(builder *b, expr *call, size_t index) {
    call->type = type_list(b, bind_entries_of(b, call)->fields[index].type);
    call->option = (int64_t)index;
    return call;
}

static expr *bind_keys(builder *b, expr *call) { return bind_field(b, call, MAP_KEY); }
static expr *bind_values(builder *b, expr *call) { return bind_field(b, call, MAP_VALUE); }

/* Gives the map's keys and the wanted one the same type. */
static expr *bind_search(builder *b, expr *call) {
    const field *entry = bind_entries_of(b, call)->fields;
    expr *keys[] = {expr_column(b, 0, entry[MAP_KEY].type, entry[MAP_KEY].name), call->args[1]};
    const type *key = expr_unify(b, keys, COUNT_OF(keys)), *value = entry[MAP_VALUE].type;
    call->args[0] = expr_cast(b, call->args[0], type_map(b, key, value), CAST_EXACT);
    call->args[1] = keys[1];
    if (!call->type) call->type = call->function->result == TYPE_LIST ? type_list(b, value) : value;
    return call;
}

static expr *bind_from_entries(builder *b, expr *call) {
    const type *entry = list_bind_arg(b, call, 0);
    if (entry->id == TYPE_NULL) {
        call->type = type_map(b, entry, entry);
        call->args[0] = expr_cast(b, call->args[0], type_list(b, call->type->element), CAST_EXACT);
        return call;
    }
    if (entry->field_count != 2)
        bld_fail(b, "map_from_entries takes a list of pairs, not %s", TYPE_NAME(call->args[0]->type));
    call->type = type_map(b, entry->fields[MAP_KEY].type, entry->fields[MAP_VALUE].type);
    return call;
}

static expr *bind_concat(builder *b, expr *call) {
    bind_entries_of(b, call);
    call->type = expr_unify(b, call->args, call->arg_count);
    return call;
}

static expr *bind_contains_value(builder *b, expr *call) {
    return EXPR_CALL_OF(b, "list_contains", EXPR_CALL_OF(b, "map_values", call->args[0]), call->args[1]);
}

static expr *bind_contains_entry(builder *b, expr *call) {
    expr *values = EXPR_CALL_OF(b, "map_extract", call->args[0], call->args[1]);
    return EXPR_CALL_OF(b, "list_contains", values, call->args[2]);
}

static const fn_def functions[] = {
    {"map",
     {TYPE_ANY, TYPE_ANY},
     TYPE_MAP,
     make_maps,
     bind_make,
     .usage = "map([keys, values])",
     .about = "A map from two lists of one length; the keys must differ, and not be NULL.",
     .example = "map(['a', 'b'], [1, 2])",
     .example_result = "{a=1, b=2}"},
    {"map", {TYPE_NULL}, TYPE_MAP, .bind = bind_empty},
    {"map_from_entries",
     {TYPE_ANY},
     TYPE_MAP,
     make_from_entries,
     bind_from_entries,
     .usage = "map_from_entries(pairs)",
     .about = "A map from a list of structs, each with a key and a value.",
     .example = "map_from_entries([('a', 1), ('b', 2)])",
     .example_result = "{a=1, b=2}"},
    {"map_concat",
     {TYPE_MAP},
     TYPE_MAP,
     concat_maps,
     bind_concat,
     FN_HANDLES_NULLS | FN_VARIADIC,
     .usage = "map_concat(map, ...)",
     .about = "The entries of all the maps; of a key that several have, the last value counts.",
     .example = "map_concat(MAP {'a': 1, 'b': 2}, MAP {'a': 3})",
     .example_result = "{a=3, b=2}"},
    {"map_keys",
     {TYPE_MAP},
     TYPE_LIST,
     get_field,
     bind_keys,
     FN_BUILDS_RESULT,
     .usage = "map_keys(map)",
     .about = "The keys, as a list.",
     .example = "map_keys(map(['a', 'b'], [1, 2]))",
     .example_result = "[a, b]"},
    {"map_values",
     {TYPE_MAP},
     TYPE_LIST,
     get_field,
     bind_values,
     FN_BUILDS_RESULT,
     .usage = "map_values(map)",
     .about = "The values, as a list.",
     .example = "map_values(map(['a', 'b'], [1, 2]))",
     .example_result = "[1, 2]"},
    {"map_entries",
     {TYPE_MAP},
     TYPE_LIST,
     get_entries,
     bind_entries,
     FN_BUILDS_RESULT,
     .usage = "map_entries(map)",
     .about = "The entries, as a list of STRUCT(key, value).",
     .example = "map_entries(map([1], [2]))",
     .example_result = "[{'key': 1, 'value': 2}]"},
    {"map_contains",
     {TYPE_MAP, TYPE_ANY},
     TYPE_BOOLEAN,
     list_contains,
     bind_search,
     .usage = "map_contains(map, key)",
     .about = "Whether the map has the key.",
     .example = "map_contains(map(['a', 'b'], [1, 2]), 'b')",
     .example_result = "true"},
    {"contains", {TYPE_MAP, TYPE_ANY}, TYPE_BOOLEAN, list_contains, bind_search},
    {"map_contains_value",
     {TYPE_MAP, TYPE_ANY},
     TYPE_BOOLEAN,
     .bind = bind_contains_value,
     .usage = "map_contains_value(map, value)",
     .about = "Whether some key has the value.",
     .example = "map_contains_value(MAP {'a': 1}, 1)",
     .example_result = "true"},
    {"map_contains_entry",
     {TYPE_MAP, TYPE_ANY, TYPE_ANY},
     TYPE_BOOLEAN,
     .bind = bind_contains_entry,
     .usage = "map_contains_entry(map, key, value)",
     .about = "Whether the map has the key, with that value.",
     .example = "map_contains_entry(MAP {'a': 1}, 'a', 2)",
     .example_result = "false"},
    {"map_extract_value",
     {TYPE_MAP, TYPE_ANY},
     TYPE_ANY,
     look_up,
     bind_search,
     .usage = "map_extract_value(map, key)",
     .about = "The value for the key, or NULL; also written map[key].",
     .example = "map_extract_value(map(['a', 'b'], [1, 2]), 'b')",
     .example_result = "2"},
    {"map_extract element_at",
     {TYPE_MAP, TYPE_ANY},
     TYPE_LIST,
     look_up_as_list,
     bind_search,
     FN_HANDLES_NULLS,
     .usage = "map_extract(map, key)",
     .about = "A list of the value for the key, which is empty if the map lacks that key.",
     .example = "map_extract(map(['a', 'b'], [1, 2]), 'b')",
     .example_result = "[2]"},
    {"cardinality",
     {TYPE_MAP},
     TYPE_UBIGINT,
     list_length,
     bind_map,
     .usage = "cardinality(map)",
     .about = "The number of entries.",
     .example = "cardinality(map(['a', 'b'], [1, 2]))",
     .example_result = "2"},
};

const fn_family map_functions = {"Maps", functions, COUNT_OF(functions)};
