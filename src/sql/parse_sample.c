/* What follows USING SAMPLE and TABLESAMPLE. */
#include "sql/ast_clause.h"
#include "sql/syntax.h"

#define METHODS "RESERVOIR|BERNOULLI|SYSTEM"

static ast_expr *parse_number(parser *p) {
    if (p->next->kind != TOKEN_NUMBER && p->next->kind != TOKEN_PARAMETER) syn_fail_expected(p, "a number");
    return syn_operand(p);
}

static void parse_size(parser *p, ast_sample *sample) {
    sample->size = parse_number(p);
    sample->is_percentage = syn_take(p, "%|PERCENT");
    if (!sample->is_percentage) syn_take(p, "ROWS");
}

static const token *parse_method(parser *p) {
    if (!syn_at(p, METHODS)) syn_fail_expected(p, "reservoir, bernoulli or system");
    return p->next++;
}

ast_sample *syn_sample(parser *p) {
    ast_sample *sample = BLD_NEW(p->b, ast_sample, 1);
    const token *method = p->next->kind == TOKEN_WORD ? parse_method(p) : NULL;
    if (method || syn_at(p, "(")) {
        syn_expect(p, "(");
        parse_size(p, sample);
        syn_expect(p, ")");
    } else {
        parse_size(p, sample);
        if (syn_take(p, "(")) {
            method = parse_method(p);
            if (syn_take(p, ",")) sample->seed = parse_number(p);
            syn_expect(p, ")");
        }
    }
    if (!sample->seed && syn_take(p, "REPEATABLE (")) {
        sample->seed = parse_number(p);
        syn_expect(p, ")");
    }
    if (method && !sample->is_percentage && syn_matches(method, "BERNOULLI")) {
        p->b->sql_offset = method->sql_offset;
        bld_fail_hint(p->b, "use reservoir for a number of rows", "a bernoulli sample takes a percentage");
    }
    sample->is_exact = !sample->is_percentage || (method && syn_matches(method, "RESERVOIR"));
    return sample;
}
