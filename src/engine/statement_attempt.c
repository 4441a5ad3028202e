/* The attempts at one query: bind, run, and on a wrong guess discover and start again. */
#include "engine/discovery.h"
#include "engine/split/split.h"
#include "engine/statement_internal.h"

/* A result up to this size waits for the end of its input, where it needs no discovery and cannot be half an answer. */
#define MAX_HELD_BYTES (16 * MIB)
/* Each attempt makes something certain, so only files that change under a statement can reach this. */
#define MAX_ATTEMPTS 100

static void bind(builder *b, void *context) {
    statement *st = context;
    bind_statement_query(b, &st->tables.catalog, st->syntax, &st->query);
    if (st->has_target && st->command.extend_query && !has_unsettled_paths(&st->query)) {
        const ast_query *extended = st->command.extend_query(b, &st->command, st->query.columns);
        st->query = (query_plan){0};
        bind_statement_query(b, &st->tables.catalog, extended, &st->query);
    }
    if (!st->has_target || st->ast->target) plan_prepare_output(b, &st->query);
    if (!st->result.wants_only_columns || st->env->parameter_types) return;
    for (size_t i = 0; i < st->query.scans.count; i++) st->query.scans.items[i]->must_be_certain = true;
}

static fletch_status discard(void *context UNUSED, evaluator *ev UNUSED, const batch *in UNUSED, piece *out UNUSED,
                             fletch_error *err UNUSED) {
    return FLETCH_OK;
}

collector discarding_collector(void) { return (collector){discard}; }

static bool gives_rows(const statement *st) { return st->ast->kind == AST_STATEMENT_QUERY && !st->has_target; }

static row_target open_target(builder *b, statement *st) {
    if (!st->has_target) return (row_target){{discard}};
    if (st->ast->target) return copy_target_open(b, st->ast->target, st->query.columns);
    return st->command.open_target(b, &st->command, st->query.columns);
}

static void finish_plan(builder *b, query_plan *query, split *cluster) {
    if (cluster) {
        split_run(b, cluster, query);
        return;
    }
    plan_optimize(b, query);
    plan_lay_out(b, query);
}

static void plan_execution(builder *b, void *context) {
    statement *st = context;
    finish_plan(b, &st->query, st->prepared->split);
    st->target = open_target(b, st);
    if (st->ast->kind == AST_STATEMENT_EXPLAIN || st->command.only_binds) return;
    collector rows = gives_rows(st) ? st->result.open(st->result.context, b, st->query.columns) : st->target.collector;
    st->execution = execution_new(b, st->query.root, rows, st->ast->kind == AST_STATEMENT_EXPLAIN_ANALYZE);
    if (!gives_rows(st) && !st->target.is_irrevocable) execution_need_all_rows(st->execution);
}

void statement_end_attempt(statement *st) {
    if (st->given) execution_recycle(st->execution, st->given);
    while (st->held) {
        piece *p = st->held;
        st->held = p->next;
        execution_recycle(st->execution, p);
    }
    arena_release(&st->mem);
    st->query = (query_plan){0};
    st->execution = NULL;
    st->given = NULL;
    st->has_ended = false;
}

fletch_status statement_hold_output(statement *st, fletch_error *err) {
    size_t held_bytes = 0, limit_bytes = MIN(MAX_HELD_BYTES, mem_limit_bytes(st->env->budget) / 8);
    /* A command or a COPY takes effect only when nothing is left that could fail. */
    if (st->command.ast || (st->ast->target && !st->has_target))
        limit_bytes = SIZE_MAX;
    else if (execution_is_live(st->execution) ||
             (st->result.is_eager && gives_rows(st) && types_are_certain(&st->query)))
        return FLETCH_OK;
    for (piece **end = &st->held; held_bytes < limit_bytes; end = &(*end)->next) {
        TRY(execution_next(st->execution, end, err));
        if ((st->has_ended = !*end)) break;
        held_bytes += piece_bytes(*end);
    }
    return FLETCH_OK;
}

fletch_status statement_next_piece(statement *st, fletch_error *err) {
    if (!st->execution) return FLETCH_OK;
    execution_recycle(st->execution, st->given);
    st->given = st->held;
    if (st->held)
        st->held = st->held->next;
    else if (!st->has_ended)
        TRY(execution_next(st->execution, &st->given, err));
    st->has_ended |= !st->given;
    return FLETCH_OK;
}

static fletch_status fill_target(statement *st, fletch_error *err) {
    const row_target *target = &st->target;
    void *context = target->collector.context;
    if (target->begin) TRY(target->begin(context, err));
    for (st->taken_rows = 0;; st->taken_rows += st->given->row_count) {
        TRY(statement_next_piece(st, err));
        if (!st->given) break;
        if (target->take) TRY(target->take(context, st->given, err));
    }
    execution_pause(st->execution);
    st->has_used_standard_output = target->is_standard_output;
    return target->commit ? target->commit(context, err) : FLETCH_OK;
}

/* Lets discovery overrule `status`, a failure that may only come from a wrong guess. */
static fletch_status discover(statement *st, discovery_scope scope, fletch_status status, bool *must_retry,
                              fletch_error *err) {
    if (st->execution) execution_pause(st->execution);
    split *cluster = st->prepared->split;
    if (cluster && (*must_retry = split_has_new_plan(cluster))) return FLETCH_OK;
    fletch_error own;
    if (discover_types(st->env, &st->query, scope, split_relay(cluster), &st->mem, must_retry, &own) == FLETCH_OK)
        return *must_retry ? FLETCH_OK : status;
    *err = own;
    return own.status;
}

typedef struct {
    query_plan *query;
    split *cluster;
    exec_scope scope;
    row_buffer *rows;
} prelude_run;

static void plan_prelude(builder *b, void *context) {
    prelude_run *run = context;
    finish_plan(b, run->query, run->cluster);
    run->rows = row_buffer_of_plan(b, &run->scope, run->query->root, run->query->is_ordered);
}

/* Runs the query that binding stopped at, and keeps its rows for the next attempt. */
static fletch_status run_prelude(statement *st, bool *must_retry, fletch_error *err) {
    prelude_run run = {&st->query, st->prepared->split};
    fletch_status status = bld_run(&st->mem, st->env, plan_prelude, &run, err);
    if (status == FLETCH_OK && st->env->cannot_run_twice && !types_are_certain(&st->query))
        return discover(st, DISCOVER_READ, FLETCH_OK, must_retry, err);
    if (status == FLETCH_OK) status = row_buffer_fill(run.rows, err);
    if (status == STATUS_MISFIT || status == FLETCH_VALUE) return discover(st, DISCOVER_READ, status, must_retry, err);
    TRY(status);
    *must_retry = true;
    st->attempt_count--;
    return prelude_keep(&st->tables.preludes, &st->query, run.rows, &st->tables.mem, st->env, err);
}

static fletch_status attempt(statement *st, bool *must_retry, fletch_error *err) {
    statement_end_attempt(st);
    notices_clear(st->env->notices);
    prelude_repeat_notices(st->tables.preludes, st->env->notices);
    fletch_status status = bld_run(&st->mem, st->env, bind, st, err);
    if (st->query.prelude_key) status = FLETCH_OK;
    for (size_t i = 0; i < st->query.scans.count; i++)
        st->env->cannot_start_over |= st->query.scans.items[i]->source->is_live;
    bool blames_sql = status == FLETCH_SQL || status == FLETCH_VALUE;
    if (status == FLETCH_OK || (blames_sql && has_unsettled_paths(&st->query)))
        TRY(discover(st, DISCOVER_TO_BIND, status, must_retry, err));
    if (*must_retry) return FLETCH_OK;
    if (blames_sql && !st->query.has_final_error) return discover(st, DISCOVER_NAMED, status, must_retry, err);
    TRY(status);
    if (st->query.prelude_key) return run_prelude(st, must_retry, err);
    if (st->result.wants_only_columns) return FLETCH_OK;
    status = bld_run(&st->mem, st->env, plan_execution, st, err);
    /* A target may name a column that the sample lacks, or refuse a guessed type. A split plan has run by now. */
    if (status == FLETCH_SQL || status == FLETCH_VALUE || status == STATUS_MISFIT)
        return discover(st, DISCOVER_READ, status, must_retry, err);
    TRY(status);
    if (!st->execution) return FLETCH_OK;
    if (st->env->cannot_run_twice && !types_are_certain(&st->query))
        return discover(st, DISCOVER_READ, status, must_retry, err);
    bool holds_output = gives_rows(st) || st->target.is_irrevocable;
    status = holds_output ? statement_hold_output(st, err) : fill_target(st, err);
    bool streams = status == FLETCH_OK && !st->has_ended && execution_streams_tables(st->execution);
    if (status == STATUS_MISFIT || status == FLETCH_VALUE || (streams && !types_are_certain(&st->query)))
        return discover(st, DISCOVER_READ, status, must_retry, err);
    TRY(status);
    return st->target.is_irrevocable ? fill_target(st, err) : FLETCH_OK;
}

static void open_result(builder *b, void *context) {
    statement *st = context;
    st->result.open(st->result.context, b, st->query.columns);
}

fletch_status statement_run_query(statement *st, const ast_query *syntax, bool has_target, fletch_error *err) {
    st->syntax = syntax;
    st->has_target = has_target;
    for (bool must_retry = true; must_retry;) {
        if (++st->attempt_count > MAX_ATTEMPTS)
            return err_set(err, FLETCH_DATA, "the types of the input do not settle");
        must_retry = false;
        TRY(attempt(st, &must_retry, err));
    }
    if (st->ast->kind != AST_STATEMENT_QUERY) return bld_run(&st->mem, st->env, statement_plan_explanation, st, err);
    return !has_target && st->result.wants_only_columns ? bld_run(&st->mem, st->env, open_result, st, err) : FLETCH_OK;
}
