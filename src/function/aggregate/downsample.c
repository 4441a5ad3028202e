/* lttb: Steinarsson's "largest triangle, three buckets". The points between the first and the last are cut into
 * buckets. Each gives the point that spans the largest triangle with the one chosen before and the next bucket's mean.
 */
#include <math.h>

#include "function/aggregate/chain.h"
#include "function/aggregate/held.h"

/* An entry's key is its place in the order, and the two words of its value are the ranks of x and y. */
static fletch_status collect(const agg_states *s, const vec *args) {
    uint64_t x[DEFAULT_BATCH_ROWS], y[DEFAULT_BATCH_ROWS];
    const vec *order = &args[2];
    agg_selection valid;
    ranks_of(&args[0], s->count, x);
    ranks_of(&args[1], s->count, y);
    agg_select_valid(s, args, 2, &valid);
    for (uint32_t i = 0; i < valid.count; i++) {
        uint32_t row = valid.rows[i];
        order_entry *entry = chain_add(AGG_STATE(s, chain, row), sizeof *entry, s->heap);
        if (!entry) return err_nomem(s->err);
        *entry = (order_entry){VEC_DATA(order, order_key)[row], .value = {.head = x[row], .tail = y[row]}};
        if (order_keys_are_text(order->type) && !str_keep(&entry->key.text, s->heap)) return err_nomem(s->err);
    }
    return FLETCH_OK;
}

typedef struct {
    double x, y;
} point;

static point point_of(const agg_call *call, const order_entry *entry) {
    return (point){rank_to_double(call->args[0]->type, entry->value.head),
                   rank_to_double(call->args[1]->type, entry->value.tail)};
}

/* The bucket runs from `start` to `end`, and the next one on to `next_end`. */
static size_t choose(const agg_call *call, const order_entry *entries, size_t before, size_t start, size_t end,
                     size_t next_end) {
    point from = point_of(call, &entries[before]), ahead = {0};
    for (size_t i = end; i < next_end; i++) {
        point each = point_of(call, &entries[i]);
        ahead = (point){ahead.x + (each.x - from.x), ahead.y + (each.y - from.y)};
    }
    size_t best = start;
    double best_area = -1;
    for (size_t i = start; i < end; i++) {
        point each = point_of(call, &entries[i]);
        double area = fabs(ahead.x * (each.y - from.y) - ahead.y * (each.x - from.x));
        if (area > best_area) {
            best = i;
            best_area = area;
        }
    }
    return best;
}

static fletch_status finish(const agg_states *s, buf *records, vec *out, uint32_t slot) {
    size_t count;
    const order_entry *entries = chain_sort_entries(s, records, &count);
    if (!entries) return err_nomem(s->err);
    uint32_t kept_count = (uint32_t)MIN(count, (size_t)s->call->option), first;
    TRY(agg_begin_list(s, out, slot, kept_count, &first));
    size_t chosen = 0;
    for (uint32_t i = 0; i < kept_count; i++) {
        if (i + 1 == kept_count) {
            chosen = count - 1;
        } else if (i) {
            size_t edges[3];
            for (size_t k = 0; k < 3; k++)
                edges[k] = (size_t)MIN((uint64_t)(i - 1 + k) * (count - 2) / (kept_count - 2) + 1, count);
            chosen = choose(s->call, entries, chosen, edges[0], edges[1], edges[2]);
        }
        vec_set_rank(&out->children->children[0], first + i, entries[chosen].value.head);
        vec_set_rank(&out->children->children[1], first + i, entries[chosen].value.tail);
    }
    return FLETCH_OK;
}

static fletch_status emit(const agg_states *s, vec *out) { return chain_emit(s, finish, out); }

static const agg_class downsample_class = {sizeof(chain), collect, NULL, chain_merge, emit};

static void bind(builder *b, agg_call *call) {
    call->option = agg_take_count(b, call, 2);
    if (call->option < 2) bld_fail(b, "lttb keeps at least 2 points, not 1");
    field *fields = BLD_NEW(b, field, 2);
    for (size_t i = 0; i < 2; i++) {
        const type *given = call->args[i]->type;
        if (!type_is_float(given) && !type_is_timestamp(given) && given->id != TYPE_DATE)
            agg_cast_arg_to_double(b, call, i);
        fields[i] = (field){i ? SLICE("y") : SLICE("x"), call->args[i]->type};
    }
    call->type = type_list(b, type_struct(b, fields, 2));
}

static const agg_def functions[] = {
    {"lttb",
     {TYPE_ANY, TYPE_ANY, TYPE_BIGINT},
     TYPE_LIST,
     &downsample_class,
     bind,
     AGG_ORDERED,
     .usage = "lttb(x, y, n ORDER BY x)",
     .about = "At most n of the points, chosen to keep the look of their line in a chart.",
     .example = "SELECT lttb(x, x * x % 7, 3 ORDER BY x) FROM range(10) t(x)",
     .example_result = "[{'x': 0.0, 'y': 0.0}, {'x': 2.0, 'y': 4.0}, {'x': 9.0, 'y': 4.0}]"},
};

const agg_family downsample_aggregates = {"Downsampling", functions, COUNT_OF(functions)};
