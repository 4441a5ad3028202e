/* Aggregates that make JSON. Each is string_agg over the JSON of its rows, and then an expression over that text. */
#include "function/aggregate.h"
#include "function/cast.h"

typedef struct {
    agg_class class; /* That of string_agg, but for `emit`. */
    fletch_status (*emit_text)(const agg_states *s, vec *out);
    const expr *finish;
} finished_class;

static fletch_status emit(const agg_states *s, vec *out) {
    const finished_class *class = (const finished_class *)s->call->class;
    vec texts, results;
    TRY(vec_alloc(type_of(TYPE_VARCHAR), s->count, &s->eval->scratch, &texts, s->err));
    TRY(class->emit_text(s, &texts));
    TRY(eval_expr(s->eval, class->finish, &(batch){s->count, 1, &texts}, &results, s->err));
    return vec_copy(&results, NULL, s->count, out, NULL, 0, &s->eval->scratch, s->err);
}

static expr *joined(builder *b, expr *first, expr *second, expr *third) {
    return EXPR_CALL_OF(b, "||", EXPR_CALL_OF(b, "||", first, second), third);
}

static expr *json_text_of(builder *b, expr *value, expr *for_null) {
    expr *text = expr_cast(b, EXPR_CALL_OF(b, "to_json", value), type_of(TYPE_VARCHAR), CAST_EXPLICIT);
    return expr_coalesce(b, (expr *[]){text, for_null}, 2);
}

static finished_class *join_members(builder *b, agg_call *call, expr *member, const char *opening,
                                    const char *closing) {
    const agg_call *inner = agg_bind(b, SLICE("string_agg"), &member, 1, call->args[call->arg_count - 1]);
    expr *members = expr_column(b, 0, inner->type, SLICE("members"));
    expr *text = joined(b, expr_text(b, slice_of(opening)), members, expr_text(b, slice_of(closing)));
    finished_class *class = BLD_NEW(b, finished_class, 1);
    *class = (finished_class){*inner->class, inner->class->emit, expr_cast(b, text, call->type, CAST_EXPLICIT)};
    class->class.emit = emit;
    *call = (agg_call){call->function,   &class->class, call->type, inner->args,
                       inner->arg_count, inner->option, inner->data};
    return class;
}

static expr *member_value(builder *b, expr *value) { return json_text_of(b, value, expr_text(b, SLICE("null"))); }

static void bind_array(builder *b, agg_call *call) { join_members(b, call, member_value(b, call->args[0]), "[", "]"); }

static void bind_object(builder *b, agg_call *call) {
    expr *key = json_text_of(b, expr_cast(b, call->args[0], type_of(TYPE_VARCHAR), CAST_EXPLICIT),
                             EXPR_CALL_OF(b, "error", expr_text(b, SLICE("a key of json_group_object is NULL"))));
    join_members(b, call, joined(b, key, expr_text(b, SLICE(":")), member_value(b, call->args[1])), "{", "}");
}

static void bind_structure(builder *b, agg_call *call) {
    finished_class *class = join_members(b, call, member_value(b, call->args[0]), "[", "]");
    class->finish = EXPR_CALL_OF(b, "json_extract", EXPR_CALL_OF(b, "json_structure", (expr *)class->finish),
                                 expr_integer(b, type_of(TYPE_BIGINT), 0));
}

static const agg_def functions[] = {
    {"json_group_array",
     {TYPE_ANY},
     TYPE_JSON,
     .bind = bind_array,
     .flags = AGG_ORDERED,
     .usage = "json_group_array(value)",
     .about = "A JSON array of all values, in the order of the rows.",
     .example = "SELECT json_group_array(x) FROM range(3) t(x)",
     .example_result = "[0,1,2]"},
    {"json_group_object",
     {TYPE_ANY, TYPE_ANY},
     TYPE_JSON,
     .bind = bind_object,
     .flags = AGG_ORDERED,
     .usage = "json_group_object(key, value)",
     .about = "A JSON object with a member for each row.",
     .example = "SELECT json_group_object(x, -x) FROM range(1, 3) t(x)",
     .example_result = "{\"1\":-1,\"2\":-2}"},
    {"json_group_structure",
     {TYPE_ANY},
     TYPE_JSON,
     .bind = bind_structure,
     .flags = AGG_ORDERED,
     .usage = "json_group_structure(json)",
     .about = "The json_structure that fits all values.",
     .example = "SELECT json_group_structure(json_object('a', x / 2)) FROM range(3) t(x)",
     .example_result = "{\"a\":\"DOUBLE\"}"},
};

const agg_family json_aggregates = {"JSON of many rows", functions, COUNT_OF(functions)};
