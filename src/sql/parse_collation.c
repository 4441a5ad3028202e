/* `x COLLATE name` is a call of "collate", which the binder refuses. Where text is compared or sorted, it is turned
 * into a call of "collation_key" here, and so is all that it is compared with. */
#include "base/words.h"
#include "sql/syntax.h"

ast_expr *syn_collate(parser *p, const token *at, ast_expr *value) {
    ast_expr *name = syn_node(p, AST_STRING, p->next);
    name->text = syn_label(p, "a collation such as NOCASE");
    while (syn_take(p, ".")) {
        slice more = syn_label(p, "a collation such as NOACCENT");
        name->text = bld_format(p->b, "%.*s %.*s", SLICE_ARG(name->text), SLICE_ARG(more));
    }
    return syn_call(p, at, "collate", value, name);
}

static bool is_collated(const ast_expr *e) {
    return e->kind == AST_CALL && e->args.count == 2 && slice_is(e->text, "collate");
}

static ast_expr *key_of(parser *p, ast_expr *value, ast_expr *name) {
    ast_expr *key = syn_call(p, p->next, "collation_key", is_collated(value) ? value->args.items[0] : value, name);
    key->sql_offset = value->sql_offset;
    key->source = value->source;
    return key;
}

ast_expr *syn_collation_key(parser *p, ast_expr *value) {
    return value && is_collated(value) ? key_of(p, value, value->args.items[1]) : value;
}

ast_expr *syn_apply_collation(parser *p, ast_expr *call) {
    if (call->kind != AST_CALL) return call;
    ast_expr *name = NULL, **args = call->args.items;
    for (size_t i = 0; i < call->args.count; i++) {
        if (!is_collated(args[i])) continue;
        if (name && !slice_equal_nocase(name->text, args[i]->args.items[1]->text))
            bld_fail(p->b, "cannot compare under two collations, \"%s\" and \"%s\"", EXCERPT(name->text),
                     EXCERPT(args[i]->args.items[1]->text));
        name = args[i]->args.items[1];
    }
    if (!name || !words_contain("= <> < <= > >= between in is_distinct_from like ilike glob contains starts_with "
                                "ends_with prefix suffix",
                                call->text))
        return call;
    for (size_t i = 0; i < call->args.count; i++) syn_adopt(p, call, args[i] = key_of(p, args[i], name));
    return call;
}
