/* Expressions over one row of a table, outside any query: CHECK and DEFAULT. */
#include "plan/bind.h"

expr *bind_row_expression(builder *b, const ast_expr *ast, const field *columns, size_t column_count,
                          const char *clause) {
    binder bd = {.b = b, .tables = b->env->catalog, .query = BLD_NEW(b, query_plan, 1), .is_row_expression = true};
    select_state select = {.binder = &bd};
    /* Ids are given out from 0, so they are the columns' positions too. */
    for (size_t i = 0; i < column_count; i++)
        LIST_PUSH(b, &select.from.columns,
                  {.name = columns[i].name,
                   .value = bind_new_column(&bd, columns[i].type, columns[i].name, (column_origin){0})});
    expr *value = bind_expr(&(expr_scope){.select = &select, .clause = clause}, ast);
    if (bd.query->column_id_count > column_count) bld_fail(b, "a subquery is not allowed in %s", clause);
    return value;
}
