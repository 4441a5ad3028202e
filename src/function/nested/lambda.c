/* A lambda's body is computed for a whole vector of elements at a time, whichever rows they belong to. */
#include "function/nested/lambda.h"

#include "base/words.h"
#include "function/cast.h"
#include "function/nested/list.h"

/* What a worker keeps for a call. The body's intermediate values are dropped after each vector, so they stay in the
 * cache however long the lists are. */
typedef struct {
    evaluator eval;
    arena accumulators[2];
} lambda_memory;

static void release_memory(void *resource) {
    lambda_memory *memory = resource;
    eval_release(&memory->eval);
    arena_release(&memory->accumulators[0]);
    arena_release(&memory->accumulators[1]);
}

typedef struct {
    const fn_call *call;
    lambda_memory *memory;
    evaluator *eval;
    batch elements;
    uint32_t *rows, *slots; /* Of each of `elements`: its list's row, and its slot in the lists' child. */
    uint32_t next_row, next_position;
} lambda_run;

static fletch_status start_run(const fn_call *call, lambda_run *run) {
    lambda_memory *memory = eval_state_of(call->eval, &call->expr->body, sizeof *memory);
    if (!memory) return err_nomem(call->err);
    if (!memory->eval.env) {
        query_env *env = call->eval->env;
        if (!arena_own(&call->eval->lasting, release_memory, memory)) return err_nomem(call->err);
        *memory = (lambda_memory){eval_start(env), {{env->budget}, {env->budget}}};
    }
    size_t column_count = LAMBDA_FIRST_CAPTURE + call->arg_count - 1 - !!(call->expr->option & LAMBDA_HAS_INITIAL);
    size_t capacity = MIN(DEFAULT_BATCH_ROWS, MAX(call->row_count, list_total(call, call->args)));
    *run = (lambda_run){call,
                        memory,
                        &memory->eval,
                        {0, column_count, ARENA_NEW(call->mem, vec, column_count)},
                        arena_alloc(call->mem, capacity * sizeof(uint32_t)),
                        arena_alloc(call->mem, capacity * sizeof(uint32_t))};
    return run->elements.columns && run->rows && run->slots ? FLETCH_OK : err_nomem(call->err);
}

/* Fills the columns that the body reads, but for the accumulator. */
static fletch_status gather_columns(lambda_run *run) {
    const fn_call *call = run->call;
    vec *columns = run->elements.columns;
    uint32_t count = run->elements.row_count;
    arena *mem = &run->eval->scratch;
    arena_reset(&run->memory->eval.scratch);
    /* A copy, because a kernel may look at the whole child of a list, and that would be all of it for each vector. */
    TRY(vec_alloc(call->args->children->type, count, mem, &columns[LAMBDA_ELEMENT], call->err));
    TRY(vec_copy(call->args->children, run->slots, count, &columns[LAMBDA_ELEMENT], NULL, 0, mem, call->err));
    for (size_t i = LAMBDA_FIRST_CAPTURE; i < run->elements.column_count; i++)
        TRY(vec_take(&call->args[1 + i - LAMBDA_FIRST_CAPTURE], run->rows, count, mem, &columns[i], call->err));
    if (call->expr->option & LAMBDA_READS_POSITION) {
        TRY(vec_alloc(type_of(TYPE_BIGINT), count, mem, &columns[LAMBDA_POSITION], call->err));
        int64_t *positions = columns[LAMBDA_POSITION].data;
        for (uint32_t i = 0; i < count; i++)
            positions[i] = run->slots[i] - VEC_AT(call->args, list_range, run->rows[i]).offset + 1;
    }
    return env_check_cancel(call->eval->env, call->err);
}

/* Moves on to the next elements; false if there are none. */
static bool next_elements(lambda_run *run) {
    uint32_t count = 0;
    while (run->next_row < run->call->row_count && count < DEFAULT_BATCH_ROWS) {
        list_range range = list_at(run->call->args, run->next_row);
        uint32_t taken = MIN(range.count - run->next_position, DEFAULT_BATCH_ROWS - count);
        uint32_t row = run->next_row, first = range.offset + run->next_position;
        uint32_t *restrict rows = run->rows + count, *restrict slots = run->slots + count;
        for (uint32_t i = 0; i < taken; i++) {
            rows[i] = row;
            slots[i] = first + i;
        }
        count += taken;
        run->next_position += taken;
        if (run->next_position < range.count) break;
        run->next_row++;
        run->next_position = 0;
    }
    return (run->elements.row_count = count) > 0;
}

static bool holds_strings(const type *t) {
    for (size_t i = 0; i < t->field_count; i++)
        if (holds_strings(t->fields[i].type)) return true;
    return t->element ? holds_strings(t->element) : t->layout == LAYOUT_STR;
}

static fletch_status transform(const fn_call *call, vec *out) {
    lambda_run run;
    TRY(start_run(call, &run));
    if (holds_strings(out->type)) run.eval = call->eval; /* Their bytes must last. */
    vec_inherit_nulls(out, call->args);
    TRY(list_extend(call, out, list_total(call, call->args)));
    for (uint32_t row = 0, offset = 0; row < call->row_count; offset += list_at(call->args, row++).count)
        VEC_DATA(out, list_range)[row] = (list_range){offset, list_at(call->args, row).count};
    for (uint32_t done = 0; next_elements(&run); done += run.elements.row_count) {
        vec values;
        TRY(gather_columns(&run));
        TRY(eval_expr(run.eval, call->expr->body, &run.elements, &values, call->err));
        TRY(vec_copy(&values, NULL, run.elements.row_count, out->children, NULL, done, call->mem, call->err));
    }
    return FLETCH_OK;
}

static fletch_status filter(const fn_call *call, vec *out) {
    lambda_run run;
    uint32_t *kept, kept_count = 0;
    TRY(start_run(call, &run));
    TRY(list_alloc_slots(call, call->args, &kept));
    vec_inherit_nulls(out, call->args);
    list_range *ranges = memset(out->data, 0, call->row_count * sizeof *ranges);
    while (next_elements(&run)) {
        TRY(gather_columns(&run));
        uint32_t *chosen = arena_alloc(&run.eval->scratch, (run.elements.row_count + 64) * sizeof *chosen), count;
        if (!chosen) return err_nomem(call->err);
        TRY(eval_filter(run.eval, call->expr->body, &run.elements, chosen, &count, call->err));
        for (uint32_t i = 0; i < count; i++) {
            kept[kept_count++] = run.slots[chosen[i]];
            ranges[run.rows[chosen[i]]].count++;
        }
    }
    for (uint32_t row = 1; row < call->row_count; row++)
        ranges[row].offset = ranges[row - 1].offset + ranges[row - 1].count;
    return list_fill(call, call->args->children, kept, kept_count, out);
}

/* A copy of these rows that depends on nothing outside `mem`. */
static fletch_status keep_rows(const vec *from, const uint32_t *rows, uint32_t count, arena *mem, vec *out,
                               fletch_error *err) {
    TRY(vec_alloc(from->type, count, mem, out, err));
    TRY(vec_copy(from, rows, count, out, NULL, 0, mem, err));
    return vec_keep_strings(out, mem, err);
}

/* `values` has an accumulator for each of the run's rows, whose lists are reduced up to `position`. Those that end
 * there go to `out`, and the others become the run's next batch. */
static fletch_status advance_reduction(lambda_run *run, const vec *values, uint32_t position, vec *out) {
    const fn_call *call = run->call;
    uint32_t count = run->elements.row_count, going_count = 0, ended_count = 0;
    uint32_t *going = arena_alloc(&run->eval->scratch, 3 * (size_t)count * sizeof *going);
    if (!going) return err_nomem(call->err);
    uint32_t *ended = going + count, *ended_rows = ended + count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = run->rows[i];
        list_range range = VEC_AT(call->args, list_range, row);
        if (position < range.count) {
            run->rows[going_count] = row;
            run->slots[going_count] = range.offset + position;
            going[going_count++] = i;
        } else {
            ended_rows[ended_count] = row;
            ended[ended_count++] = i;
        }
    }
    if (ended_count) {
        vec results;
        TRY(keep_rows(values, ended, ended_count, call->mem, &results, call->err));
        TRY(vec_copy(&results, NULL, ended_count, out, ended_rows, 0, call->mem, call->err));
    }
    arena *mem = &run->memory->accumulators[position % 2];
    arena_reset(mem);
    run->elements.row_count = going_count;
    return keep_rows(values, going, going_count, mem, &run->elements.columns[LAMBDA_ACCUMULATOR], call->err);
}

/* All rows take each step together. */
static fletch_status reduce(const fn_call *call, vec *out) {
    lambda_run run;
    TRY(start_run(call, &run));
    bool has_initial = call->expr->option & LAMBDA_HAS_INITIAL;
    vec_inherit_nulls(out, call->args);
    for (uint32_t row = 0; row < call->row_count; row++) {
        if (vec_is_null(call->args, row)) continue;
        list_range range = VEC_AT(call->args, list_range, row);
        if (!range.count && !has_initial)
            return FN_FAIL(call, "list_reduce cannot reduce an empty list without an initial value");
        run.slots[run.elements.row_count] = range.offset;
        run.rows[run.elements.row_count++] = row;
    }
    vec values;
    if (has_initial) {
        const vec *initial = &call->args[call->arg_count - 1];
        TRY(vec_take(initial, run.rows, run.elements.row_count, call->mem, &values, call->err));
    } else {
        TRY(gather_columns(&run));
        TRY(eval_expr(run.eval, call->expr->data, &run.elements, &values, call->err));
    }
    for (uint32_t position = !has_initial; run.elements.row_count; position++) {
        TRY(advance_reduction(&run, &values, position, out));
        TRY(gather_columns(&run));
        TRY(eval_expr(run.eval, call->expr->body, &run.elements, &values, call->err));
    }
    return FLETCH_OK;
}

/* A call that has a lambda does not come this way. */
static expr *refuse(builder *b, expr *call) {
    bld_fail_hint(b, call->function->example, "the second argument of %.*s must be a lambda",
                  SLICE_ARG(words_first(call->function->names)));
}

static const fn_def functions[] = {
    [LAMBDA_TRANSFORM] = {"list_transform list_apply array_transform array_apply apply",
                          {TYPE_ANY, TYPE_ANY},
                          TYPE_LIST,
                          transform,
                          refuse,
                          FN_HANDLES_NULLS,
                          .usage = "list_transform(list, lambda element[, position]: value)",
                          .about = "The lambda's value for each element; also written [value FOR element IN list].",
                          .example = "list_transform([1, 2], lambda x: x + 1)",
                          .example_result = "[2, 3]"},
    [LAMBDA_FILTER] = {"list_filter array_filter filter",
                       {TYPE_ANY, TYPE_ANY},
                       TYPE_LIST,
                       filter,
                       refuse,
                       FN_HANDLES_NULLS,
                       .usage = "list_filter(list, lambda element[, position]: condition)",
                       .about = "The elements for which the lambda is true.",
                       .example = "list_filter([1, 2, 3], x -> x > 1)",
                       .example_result = "[2, 3]"},
    [LAMBDA_REDUCE] = {"list_reduce array_reduce reduce",
                       {TYPE_ANY, TYPE_ANY},
                       TYPE_ANY,
                       reduce,
                       refuse,
                       FN_HANDLES_NULLS | FN_VARIADIC,
                       .usage = "list_reduce(list, lambda result, element[, position]: value[, initial])",
                       .about = "Folds the elements from the left, starting with the initial value or the first one.",
                       .example = "list_reduce([1, 2, 3], lambda total, x: total + x)",
                       .example_result = "6"},
};

const fn_family lambda_functions = {"Lambdas", functions, COUNT_OF(functions)};

lambda_kind lambda_kind_of(slice function) {
    lambda_kind kind = 0;
    while (kind < LAMBDA_KIND_COUNT && !fn_has_name(functions[kind].names, function)) kind++;
    return kind;
}

static void note_position(const expr *column, void *call) {
    if (column->column == LAMBDA_POSITION) ((expr *)call)->option |= LAMBDA_READS_POSITION;
}

expr *expr_lambda_call(builder *b, lambda_kind kind, expr *list, expr *body, expr_list captures, expr *initial) {
    const fn_def *function = &functions[kind];
    if (expr_has_effects(body)) {
        fn_def *with_effects = BLD_NEW(b, fn_def, 1);
        *with_effects = *function;
        with_effects->flags |= expr_is_volatile(body) ? FN_VOLATILE | FN_USER : FN_USER;
        function = with_effects;
    }
    expr_list args = {0};
    LIST_PUSH(b, &args, list);
    for (size_t i = 0; i < captures.count; i++) LIST_PUSH(b, &args, captures.items[i]);
    if (initial) LIST_PUSH(b, &args, initial);
    const type *element = list->type->element;
    const type *result =
        kind == LAMBDA_REDUCE ? body->type : type_list(b, kind == LAMBDA_FILTER ? element : body->type);
    LIST_PUSH(b, &args, body); /* For its weight and depth. */
    expr *call = expr_call_def(b, function, result, args.items, args.count);
    call->body = call->args[--call->arg_count];
    call->option = initial ? LAMBDA_HAS_INITIAL : 0;
    expr_visit_columns(body, note_position, call);
    if (kind == LAMBDA_REDUCE && !initial)
        call->data = expr_cast(b, expr_column(b, LAMBDA_ELEMENT, element, SLICE("element")), result, CAST_EXPLICIT);
    return expr_fold(b, call);
}
