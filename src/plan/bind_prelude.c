/* Preludes: queries whose rows the binder needs before it can go on, as for the columns of a PIVOT.
 *
 * The first time, the binder gives up, and leaves the prelude as the statement's plan. The engine runs that like any
 * other, guessed types and all, keeps the rows, and binds the statement again. */
#include "plan/bind.h"
#include "plan/walk.h"

const prelude_rows *bind_prelude(binder *bd, const void *key, relation r, const char *what) {
    builder *b = bd->b;
    if (plan_outer_columns(b, r.root).count || plan_is_changing(b, r.root))
        bind_fail(bd, b->sql_offset, NULL, "%s cannot depend on the rows of the query around it", what);
    const prelude_rows *known = bd->tables->find_prelude(bd->tables->context, key);
    if (known) return known;
    finish_query(bd, r);
    bd->query->prelude_key = key;
    bind_fail(bd, b->sql_offset, NULL, "%s cannot be computed here", what);
}

expr *bind_known_value(binder *bd, const ast_expr *ast, const char *clause, bool names_are_text) {
    if (!bd->tables || bd->is_row_expression) return bind_standalone(bd, ast, clause, names_are_text);
    builder *b = bd->b;
    select_state *select = select_over(bd, one_row_relation(bd));
    expr *value = bind_expr(&(expr_scope){select, clause, .names_are_text = names_are_text}, ast);
    if (expr_reads_only(value, (column_set){0})) return value;
    relation r = {plan_new(b, PLAN_COMPUTE, select->from.root), .is_ordered = true};
    LIST_PUSH(b, &r.columns, {.name = ast->source, .value = plan_compute(b, bd->query, r.root, value, ast->source)});
    attach_subqueries(select, r.root, select->from.root);
    b->sql_offset = ast->sql_offset;
    return expr_constant_at(b, bind_prelude(bd, ast, r, clause)->columns, 0);
}
