/* Parameters: ?, $1 and $name. */
#include "base/number_text.h"
#include "sql/syntax.h"

#define MAX_PARAMETERS 1000000

static size_t number_of_name(parser *p, slice name) {
    for (size_t i = 0; i < p->parameters.count; i++)
        if (slice_equal_nocase(p->parameters.items[i], name)) return i + 1;
    return p->parameters.count + 1;
}

ast_expr *syn_parameter(parser *p) {
    ast_expr *e = syn_node(p, AST_PARAMETER, p->next);
    slice label = slice_after(p->next++->source, 1);
    bool is_named = label.size && !ascii_is_digit(label.data[0]);
    int64_t number = (int64_t)(is_named ? number_of_name(p, label) : p->parameters.count + 1);
    p->b->sql_offset = e->sql_offset;
    if ((label.size && !is_named && !parse_int64(label, &number)) || number < 1 || number > MAX_PARAMETERS)
        bld_fail(p->b, "parameters are numbered from 1 to %d", MAX_PARAMETERS);
    if (p->parameters.count && is_named != (p->parameters.items[0].data != NULL))
        bld_fail(p->b, "a statement cannot have both named and numbered parameters");
    while (p->parameters.count < (size_t)number)
        LIST_PUSH(p->b, &p->parameters, is_named ? bld_copy(p->b, label) : (slice){0});
    e->parameter = (uint32_t)number - 1;
    return e;
}
