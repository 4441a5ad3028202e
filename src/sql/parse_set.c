/* SET, RESET, and PRAGMA as another spelling of SET. */
#include "sql/syntax.h"

/* PRAGMA enable_x and PRAGMA disable_x. */
static bool parse_switch(parser *p, ast_statement *statement) {
    if (!syn_matches(p->next - 1, "PRAGMA") || p->next->kind != TOKEN_WORD || syn_matches(p->next + 1, "=|("))
        return false;
    slice word = p->next->text;
    const char *underscore = memchr(word.data, '_', word.size);
    slice verb = slice_between(word.data, underscore ? underscore : word.data);
    if (!slice_is(verb, "enable") && !slice_is(verb, "disable")) return false;
    statement->setting = slice_after(word, verb.size + 1);
    statement->setting_value = syn_literal(p, AST_BOOLEAN, p->next++, slice_is(verb, "enable") ? "true" : "false");
    return true;
}

void syn_set(parser *p, ast_statement *statement) {
    bool is_reset = syn_matches(p->next - 1, "RESET");
    statement->kind = AST_STATEMENT_SET;
    if (parse_switch(p, statement)) return;
    if (syn_is_label(p->next) && syn_is_label(p->next + 1) && !syn_matches(p->next + 1, "TO")) {
        syn_refuse(p, "VARIABLE", "SET VARIABLE");
        syn_take(p, "GLOBAL|SESSION|LOCAL");
    }
    bool is_zone = syn_take(p, "TIME ZONE");
    statement->setting = is_zone ? SLICE("timezone") : syn_label(p, "the name of a setting");
    if (is_reset) return;
    if (!syn_take(p, "=|TO") && !is_zone && !syn_at(p, "(")) syn_fail_expected(p, "\"=\"");
    if (syn_take(p, "DEFAULT")) return;
    bool is_word = p->next->kind == TOKEN_WORD && !syn_matches(p->next + 1, "(");
    statement->setting_value = is_word ? syn_node(p, AST_STRING, p->next) : syn_expression(p);
    if (is_word) statement->setting_value->text = p->next++->text;
}
