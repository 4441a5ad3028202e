#include "function/time/common.h"

#include "base/suggest.h"
#include "base/words.h"
#include "vector/value_text.h"

const char time_out_of_range[] = "the result is out of range";
const char time_wrong_unit[] = "the unit does not apply";
const char time_gives_null[] = "";

static fletch_status find_unit(slice name, fletch_status failure, time_unit *out, fletch_error *err) {
    for (*out = 0; *out < COUNT_OF(time_units); ++*out)
        if (words_contain(time_units[*out].names, name)) return FLETCH_OK;
    suggestion nearest = {name};
    for (size_t i = 0; i < COUNT_OF(time_units); i++) suggestion_offer(&nearest, words_first(time_units[i].names));
    err_fill(err, failure, "there is no unit of time named \"%s\"", EXCERPT(name));
    return err_hint(err, "%s",
                    nearest.best.data ? suggestion_advice(&nearest).text
                                      : "the unit comes first, as in date_trunc('hour', ts)");
}

time_unit time_unit_named(builder *b, slice name) {
    time_unit unit;
    bld_check(b, find_unit(name, FLETCH_SQL, &unit, b->err));
    return unit;
}

slice time_name_of(const expr *call) { return words_first(call->function->names); }

time_row time_row_start(const fn_call *call, size_t first_arg, vec *out) {
    time_row r = {.out = out->data, .type = call->args[first_arg].type->id};
    if (type_is_zoned(call->args[first_arg].type)) r.zone = call->eval->env->settings.zone;
    for (size_t i = first_arg; i < MIN(call->arg_count, first_arg + TIME_MAX_ARGS); i++) {
        r.args[i - first_arg] = call->args[i].data;
        r.masks[i - first_arg] = call->args[i].form == VEC_CONSTANT ? 0 : UINT32_MAX;
    }
    return r;
}

static void append_call(const fn_call *call, uint32_t row, buf *out) {
    slice name = time_name_of(call->expr);
    bool is_infix = !ascii_is_letter(name.data[0]) && call->arg_count == 2;
    if (!is_infix) buf_format(out, "%.*s(", SLICE_ARG(name));
    for (size_t i = 0; i < call->arg_count; i++) {
        const char *quote = type_is_number(call->args[i].type) ? "" : "'";
        if (i && is_infix) buf_format(out, " %.*s ", SLICE_ARG(name));
        if (i && !is_infix) buf_append_text(out, ", ");
        buf_append_text(out, quote);
        value_append_text(&call->args[i], row, out);
        buf_append_text(out, quote);
    }
    if (!is_infix) buf_append_char(out, ')');
}

fletch_status time_row_report(const fn_call *call, vec *out, uint32_t row, time_problem problem) {
    if (problem == time_gives_null) vec_set_null(out, row);
    if (vec_slot_is_null(out, row)) return FLETCH_OK;
    buf *text = &call->eval->text;
    append_call(call, row, text);
    TRY(buf_status(text, call->err));
    return FN_FAIL(call, "cannot compute %.*s: %s", SLICE_ARG(buf_slice(text)), problem);
}

fletch_status time_map_named_units(const fn_call *call, time_row_function function, vec *out) {
    time_row r = time_row_start(call, 1, out);
    const str *known_name = NULL;
    FOR_EACH_VALID (out, row) {
        const str *name = &VEC_AT(&call->args[0], str, row);
        if (!known_name || !str_equal(name, known_name)) {
            time_unit unit;
            TRY(find_unit(str_slice(name), FLETCH_VALUE, &unit, call->err));
            r.option = unit;
            known_name = name;
        }
        r.row = row;
        time_problem problem = function(&r);
        if (problem) TRY(time_row_report(call, out, row, problem));
    }
    return FLETCH_OK;
}

fletch_status time_map_varying_zones(const fn_call *call, size_t zone_arg, time_row_function function, vec *out) {
    time_row r = time_row_start(call, zone_arg == 0, out);
    r.option = call->expr->option;
    const str *known_name = NULL;
    FOR_EACH_VALID (out, row) {
        const str *name = &VEC_AT(&call->args[zone_arg], str, row);
        if (!known_name || !str_equal(name, known_name)) TRY(time_zone_find(str_slice(name), &r.zone, call->err));
        known_name = name;
        r.row = row;
        time_problem problem = function(&r);
        if (problem) TRY(time_row_report(call, out, row, problem));
    }
    return FLETCH_OK;
}

const type *time_bind_operand(builder *b, expr *call, size_t index, unsigned keeping) {
    expr *operand = call->args[index];
    type_id id = operand->type->id;
    if (id == TYPE_TIMETZ && keeping & KEEPS_TIME) {
        if (!(keeping & KEEPS_TIMETZ)) call->args[index] = expr_cast(b, operand, type_of(TYPE_TIME), CAST_EXPLICIT);
        return call->args[index]->type;
    }
    if (keeping & KEEPS_NANOS && (id == TYPE_TIMESTAMPTZ_NS || (id == TYPE_TIME_NS && keeping & KEEPS_TIME)))
        return operand->type;
    if (id == TYPE_TIMESTAMPTZ_NS || id == TYPE_TIME_NS || id == TYPE_DURATION || id == TYPE_INTERVAL_NS) {
        id = id == TYPE_TIMESTAMPTZ_NS ? TYPE_TIMESTAMPTZ : id == TYPE_TIME_NS ? TYPE_TIME : TYPE_INTERVAL;
        operand = call->args[index] = expr_coerce(b, operand, type_of(id));
    }
    if (id == TYPE_TIMESTAMPTZ || (id == TYPE_DATE && keeping & KEEPS_DATE) ||
        (id == TYPE_TIME && keeping & KEEPS_TIME) || (id == TYPE_INTERVAL && keeping & KEEPS_INTERVAL))
        return operand->type;
    bool may_have_nanos = id == TYPE_TIMESTAMP_NS || !type_is_temporal(operand->type);
    const type *to = type_of(keeping & KEEPS_NANOS && may_have_nanos ? TYPE_TIMESTAMP_NS : TYPE_TIMESTAMP);
    /* Where clocks are not UTC's, only an instant keeps all that text with an offset says. */
    if (b->env->settings.zone && operand->type->layout == LAYOUT_STR)
        to = type_of(to->id == TYPE_TIMESTAMP ? TYPE_TIMESTAMPTZ : TYPE_TIMESTAMPTZ_NS);
    if (cast_cost(operand, to) < 0)
        bld_fail_hint(b,
                      type_is_number(operand->type)
                          ? "to_timestamp() reads a number as seconds since 1970, and epoch_ms() as milliseconds"
                          : "",
                      "the function \"%.*s\" needs a date or a timestamp, not %s", SLICE_ARG(time_name_of(call)),
                      TYPE_NAME(operand->type));
    call->args[index] = expr_coerce(b, operand, to);
    return to;
}

bool time_bind_amount(builder *b, expr *call, size_t index) {
    expr *amount = call->args[index];
    bool is_whole = type_is_integer(amount->type) && cast_cost(amount, type_of(TYPE_BIGINT)) >= 0;
    call->args[index] = expr_coerce(b, amount, type_of(is_whole ? TYPE_BIGINT : TYPE_DOUBLE));
    return is_whole;
}

bool time_bind_unit(builder *b, expr *call) {
    if (!expr_is_constant(call->args[0]) || expr_is_null(call->args[0])) return false;
    call->option = time_unit_named(b, vec_text(&call->args[0]->value, 0));
    return true;
}

void time_bind_same_zoning(builder *b, expr **pair) {
    if (type_is_zoned(pair[0]->type) == type_is_zoned(pair[1]->type)) return;
    for (size_t i = 0; i < 2; i++) pair[i] = expr_cast(b, pair[i], type_of(TYPE_TIMESTAMPTZ), CAST_EXACT);
}

void time_check_zone(builder *b, expr *zone) {
    if (!expr_is_constant(zone) || expr_is_null(zone)) return;
    const time_zone *found;
    fletch_status status = time_zone_find(vec_text(&zone->value, 0), &found, b->err);
    if (status == FLETCH_VALUE) b->err->status = FLETCH_SQL;
    bld_check(b, status);
}
