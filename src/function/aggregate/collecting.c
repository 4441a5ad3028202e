/* list and string_agg. Each value is collected with its place in the order, and a group is sorted as it is emitted,
 * which takes one pass if its rows came in order. */
#include "function/aggregate/chain.h"
#include "function/aggregate/held.h"

/* No spelling: an empty one has only zeros. */
static const str null_spelling = {.tail = 1};

static const type *order_type(const agg_call *call) { return call->args[call->arg_count - 1]->type; }

static fletch_status collect(const agg_states *states, const vec *args, size_t required_count) {
    const agg_states s = *states;
    const order_key *order = args[s.call->arg_count - 1].data;
    bool is_order_text = order_keys_are_text(order_type(s.call));
    const str *spellings;
    agg_selection taken;
    TRY(spellings_of(states, args, &spellings));
    agg_select_valid(states, args, required_count, &taken);
    for (uint32_t i = 0; i < taken.count; i++) {
        uint32_t row = taken.rows[i];
        order_entry *entry = chain_add(AGG_STATE(&s, chain, row), sizeof *entry, s.heap);
        if (!entry) return err_nomem(s.err);
        *entry = (order_entry){order[row], .value = vec_slot_is_null(args, row) ? null_spelling : spellings[row]};
        if (!order_entry_keep(entry, is_order_text, s.heap)) return err_nomem(s.err);
    }
    return FLETCH_OK;
}

static fletch_status collect_all(const agg_states *s, const vec *args) { return collect(s, args, 0); }
/* A NULL separator skips every row. */
static fletch_status collect_texts(const agg_states *s, const vec *args) {
    return collect(s, args, s->call->arg_count);
}

static fletch_status finish_list(const agg_states *s, buf *records, vec *out, uint32_t slot) {
    size_t count;
    const order_entry *entries = chain_sort_entries(s, records, &count);
    if (!entries) return err_nomem(s->err);
    uint32_t first;
    TRY(agg_begin_list(s, out, slot, count, &first));
    for (uint32_t i = 0; i < count; i++) {
        if (!entries[i].value.size && entries[i].value.tail == null_spelling.tail)
            vec_set_null(out->children, first + i);
        else
            TRY(vec_set_spelling(s, out->children, first + i, &entries[i].value));
    }
    return FLETCH_OK;
}

static fletch_status finish_text(const agg_states *s, buf *records, vec *out, uint32_t slot) {
    size_t count;
    const order_entry *entries = chain_sort_entries(s, records, &count);
    if (!entries) return err_nomem(s->err);
    slice separator = *(const slice *)s->call->data;
    fn_call writer = agg_text_builder(s);
    for (size_t i = 0; i < count && s->eval->text.size <= STR_MAX_BYTES; i++) {
        if (i) buf_append_slice(&s->eval->text, separator);
        buf_append_slice(&s->eval->text, str_slice(&entries[i].value));
    }
    return fn_take_text(&writer, out, slot);
}

static fletch_status emit_lists(const agg_states *s, vec *out) { return chain_emit(s, finish_list, out); }
static fletch_status emit_texts(const agg_states *s, vec *out) { return chain_emit(s, finish_text, out); }

static const agg_class list_class = {sizeof(chain), collect_all, NULL, chain_merge, emit_lists};
static const agg_class text_class = {sizeof(chain), collect_texts, NULL, chain_merge, emit_texts};

static void bind_list(builder *b, agg_call *call) { call->type = type_list(b, call->args[0]->type); }

static void bind_text(builder *b, agg_call *call) {
    slice *separator = BLD_NEW(b, slice, 1);
    *separator = SLICE(",");
    if (call->arg_count == 3 && !expr_is_null(call->args[1]))
        *separator = vec_text(expr_require_constant(b, call->args[1], "the separator of string_agg"), 0);
    call->data = separator;
    agg_cast_arg(b, call, 0, TYPE_VARCHAR);
}

static const agg_def functions[] = {
    {"list array_agg",
     {TYPE_ANY},
     TYPE_LIST,
     &list_class,
     bind_list,
     AGG_ORDERED,
     .usage = "list(value)",
     .about = "All values as a list, NULLs included, in the order of the rows.",
     .example = "SELECT list(x) FROM range(3) t(x)",
     .example_result = "[0, 1, 2]"},
    {"string_agg group_concat listagg",
     {TYPE_ANY},
     TYPE_VARCHAR,
     &text_class,
     bind_text,
     AGG_ORDERED,
     .usage = "string_agg(value[, separator])",
     .about = "The values as text, in the order of the rows, joined by a constant separator or by commas.",
     .example = "SELECT string_agg(x, '-') FROM range(3) t(x)",
     .example_result = "0-1-2"},
    {"string_agg group_concat listagg", {TYPE_ANY, TYPE_VARCHAR}, TYPE_VARCHAR, &text_class, bind_text, AGG_ORDERED},
};

const agg_family collecting_aggregates = {"Lists and joined text", functions, COUNT_OF(functions)};
