#include "engine/statement.h"

#include "base/machine.h"
#include "base/process.h"
#include "engine/attached.h"
#include "engine/commit_race.h"
#include "engine/settings.h"
#include "engine/split/split.h"
#include "engine/statement_internal.h"
#include "engine/upkeep.h"
#include "engine/user_functions.h"

/* Words the failures that the engine knows more about than the code that met them. */
static fletch_status explain_failure(const statement *st, fletch_status status, fletch_error *err) {
    if (status == STATUS_MISFIT) {
        err->status = FLETCH_DATA;
        return *err->hint ? FLETCH_DATA : err_hint(err, "the file may have changed while it was read");
    }
    if (status == FLETCH_NOMEM) {
        err_append(err, ": the limit is %.1f MB", (double)mem_limit_bytes(st->env->budget) / 1e6);
        err_hint(err, "raise it with --memory-limit or the memory_limit setting");
    }
    return status;
}

static void run_set(builder *b, void *context) {
    const statement *st = context;
    connection_set(b, st->prepared->conn, st->ast->setting, st->ast->setting_value);
}

/* The files appear last, so that a COPY that has taken effect is not reported as failed. */
static fletch_status run_copy(statement *st, fletch_error *err) {
    TRY(statement_run_query(st, st->ast->query, true, err));
    bool is_counted = st->ast->kind == AST_STATEMENT_QUERY;
    if (is_counted) TRY(bld_run(&st->tables.mem, st->env, statement_plan_count, st, err));
    if (st->result.wants_only_columns || st->ast->kind == AST_STATEMENT_EXPLAIN) return FLETCH_OK;
    st->has_target = false;
    TRY(statement_hold_output(st, err));
    TRY(st->target.publish(st->target.collector.context, err));
    if (!is_counted) return FLETCH_OK;
    arena_release(&st->mem);
    st->prepared->changed_rows = (int64_t)st->taken_rows;
    env_begin_work(st->env, 0);
    return FLETCH_OK;
}

/* A result may stay open for long after its end, and must not keep old files from going. */
static void unpin(statement *st) {
    if (!st->tables.seen.pin && !st->tables.attached) return;
    if (st->execution) execution_pause(st->execution);
    tables_unpin(&st->tables);
}

/* A result that is held whole must not keep its locks in PostgreSQL until somebody has read it. */
static void end_attached_reading(statement *st) {
    if (!st->tables.attached) return;
    if (st->execution) execution_pause(st->execution);
    attached_end_reading(&st->tables);
}

static void start_command(builder *b, void *context) {
    statement *st = context;
    st->command = (command){st->ast->command, &st->tables};
    command_start(b, &st->command);
}

static fletch_status plan_command_result(statement *st, fletch_error *err) {
    const command *c = &st->command;
    if (st->ast->kind != AST_STATEMENT_QUERY) return st->execution ? statement_hold_output(st, err) : FLETCH_OK;
    if (c->returning) return statement_run_query(st, c->returning, false, err);
    statement_end_attempt(st);
    if (!ast_command_writes_rows(c->ast) && !c->report_columns) return FLETCH_OK;
    st->taken_rows = c->row_count;
    TRY(bld_run(&st->mem, st->env, c->report_columns ? statement_plan_command_report : statement_plan_count, st, err));
    return statement_hold_output(st, err);
}

static fletch_status try_command(statement *st, fletch_error *err) {
    bool writes_rows = ast_command_writes_rows(st->ast->command), only_describes = st->result.wants_only_columns;
    if (only_describes && !writes_rows) return FLETCH_OK;
    command *c = &st->command;
    TRY(bld_run(&st->tables.mem, st->env, start_command, st, err));
    bool is_explained = st->ast->kind != AST_STATEMENT_QUERY;
    bool binds_query = !only_describes || is_explained || st->env->parameter_types;
    if (c->query && binds_query) TRY(statement_run_query(st, c->query, true, err));
    TRY(plan_command_result(st, err));
    TRY(command_finish(c, st->env, err));
    if (writes_rows && !only_describes && !is_explained) st->prepared->changed_rows = (int64_t)c->row_count;
    unpin(st);
    upkeep_after_commit(st->prepared->conn, st->env);
    return FLETCH_OK;
}

static fletch_status run_command(statement *st, fletch_error *err) {
    for (commit_race race = {0};; st->attempt_count = 0) {
        fletch_status status = try_command(st, err);
        if (!st->command.has_lost_race || !commit_race_goes_on(&race, st->env)) return status;
        TRY(env_check_cancel(st->env, err));
        statement_end_attempt(st);
        catalogs_release(&st->command.outcome);
        TRY(tables_look_again(&st->tables, st->env, err));
    }
}

static void find_named_statement(builder *b, void *context) {
    statement *st = context;
    st->ast = resolve_execute(b, st->prepared->conn, st->ast);
}

static fletch_status settle(statement *st, fletch_error *err) {
    if (st->ast->command && st->ast->command->kind == AST_EXECUTE)
        TRY(bld_run(&st->tables.mem, st->env, find_named_statement, st, err));
    if (st->ast->kind == AST_STATEMENT_SET)
        return st->result.wants_only_columns ? FLETCH_OK : bld_run(&st->mem, st->env, run_set, st, err);
    if (st->ast->command) return run_command(st, err);
    return st->ast->target ? run_copy(st, err) : statement_run_query(st, st->ast->query, false, err);
}

fletch_status statement_open(prepared *p, result_target result, statement **out, fletch_error *err) {
    *out = NULL;
    TRY(prepared_check(p, !result.wants_only_columns, err));
    fletch_connection *conn = p->conn;
    mem_budget *budget = conn->budget;
    statement *st = mem_alloc(budget, sizeof *st);
    if (!st) return err_nomem(err);
    *st = (statement){prepared_retain(p),
                      p->ast,
                      connection_env(conn),
                      &st->own_env,
                      .result = result,
                      .generation = process_generation(),
                      .started_ns = machine_monotonic_ns(),
                      .mem = {budget}};
    notices_init(&st->notices, budget);
    st->env->notices = &st->notices;
    range_cache_init(st->env->ranges = &st->ranges, st->env);
    if (p->runs_at_once) st->env->cancel_count = p->cancel_count;
    st->env->parameter_types = p->parameter_types;
    st->env->parameters = p->parameter_types ? NULL : p->values;
    st->env->functions = database_pin_functions(conn->db);
    st->env->catalog = &st->tables.catalog;
    p->changed_rows = -1;
    env_enter_call(st->env);
    env_begin_work(st->env, 0);
    if (st->ast->kind == AST_STATEMENT_EXPLAIN_ANALYZE) mem_reset_peak(budget);

    fletch_status status = tables_start(&st->tables, conn, st->env, err);
    if (p->split) split_begin(p->split, st->env, &st->tables);
    status = explain_failure(st, status == FLETCH_OK ? settle(st, err) : status, err);
    if (status == FLETCH_OK && st->has_ended) end_attached_reading(st);
    if (status == FLETCH_OK)
        *out = st;
    else
        statement_close(st);
    return status;
}

fletch_status statement_next(statement *st, piece **out, fletch_error *err) {
    *out = NULL;
    if (st->generation != process_generation())
        return err_set(err, FLETCH_MISUSE, "a result cannot be read in a process that was forked while it was open");
    env_enter_call(st->env);
    fletch_status status = explain_failure(st, statement_next_piece(st, err), err);
    *out = st->given;
    if (status == FLETCH_OK && !st->given) unpin(st);
    return status;
}

static collector open_given(void *rows, builder *b UNUSED, const type *columns UNUSED) { return *(collector *)rows; }

fletch_status statement_collect(prepared *p, collector rows, fletch_error *err) {
    statement *st;
    TRY(statement_open(p, (result_target){open_given, &rows}, &st, err));
    fletch_status status;
    piece *next;
    do {
        status = statement_next(st, &next, err);
    } while (status == FLETCH_OK && next);
    if (status == FLETCH_OK) statement_deliver_notices(st);
    statement_close(st);
    return status;
}

fletch_status statement_run(prepared *p, fletch_error *err) {
    return statement_collect(p, discarding_collector(), err);
}

bool statement_has_used_standard_output(const statement *st) { return st->has_used_standard_output; }

void statement_deliver_notices(statement *st) {
    if (st->execution) execution_pause(st->execution);
    notice_target target = connection_notice_target(st->prepared->conn);
    sources_deliver_notices(&st->tables.sources, target.handler, target.context);
    notices_deliver(&st->notices, target.handler, target.context);
}

void statement_close(statement *st) {
    /* Its workers did not come along, and may have left anything half done. */
    if (st->generation != process_generation()) return;
    statement_end_attempt(st);
    tables_release(&st->tables);
    range_cache_release(&st->ranges);
    env_begin_work(st->env, 0);
    notices_release(&st->notices);
    function_set_release(st->env->functions);
    prepared *p = st->prepared;
    mem_free(st);
    prepared_release(p);
}
