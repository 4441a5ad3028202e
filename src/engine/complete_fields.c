/* Finds the tables that an unfinished statement names, and binds each by itself. That takes the types as the sources
 * guess them and starts no discovery, so it reads no more than a sample or a footer of however large a file. */
#include "engine/complete.h"

#define MAX_TABLE_COUNT 32
#define BEFORE_TABLE "FROM|JOIN|UPDATE|INTO|DESCRIBE|SUMMARIZE|TABLE|COPY|PIVOT|UNPIVOT"
#define OTHER_CLAUSE "SELECT|WHERE|GROUP|HAVING|WINDOW|QUALIFY|ORDER|LIMIT|SET|VALUES|RETURNING|WITH|IN"

static bool opens(const token *t) { return syn_matches(t, "(|[|{"); }
static bool closes(const token *t) { return syn_matches(t, ")|]|}"); }

/* The token after `t`, or after the brackets that it opens. */
static const token *skip(const completion *c, const token *t) {
    size_t depth = 0;
    do {
        depth += opens(t);
        depth -= depth && closes(t);
    } while (++t < c->end && depth);
    return t;
}

bool completion_expects_table(const completion *c, const token *at) {
    if (at == c->first) return false;
    if (syn_matches(at - 1, BEFORE_TABLE))
        return !(at - c->first >= 2 && syn_matches(at - 2, "DISTINCT FROM")) &&
               !(at - c->first >= 4 && syn_matches(at - 4, "EXTRACT ("));
    if (!syn_matches(at - 1, ",")) return false;
    size_t depth = 0;
    for (const token *t = at - 1; t-- > c->first;) {
        if (opens(t) && depth-- == 0) return false;
        depth += closes(t);
        if (!depth && syn_matches(t, "FROM|" OTHER_CLAUSE)) return syn_matches(t, "FROM");
    }
    return false;
}

typedef struct {
    slice sql, name; /* The name is that by which the statement knows it, if it has one. */
    const type *columns;
} named_relation;

/* It has no SQL if no table starts here, or if the cursor is in it. */
static named_relation read_table(const completion *c, const token *start) {
    named_relation found = {0};
    const token *t = start;
    if (syn_is_name(t)) {
        while (t + 2 < c->end && syn_matches(t + 1, ".") && syn_is_label(t + 2)) t += 2;
        found.name = t++->text;
        bool lists_columns = syn_matches(start - 1, "INTO|TABLE|COPY");
        if (t < c->end && syn_matches(t, "(") && !lists_columns) t = skip(c, t);
    } else if (t->kind == TOKEN_STRING || syn_matches(t, "(|[")) {
        t = skip(c, t);
    } else {
        return found;
    }
    const token *alias = t + (t < c->end && syn_matches(t, "AS"));
    if (alias < c->end && alias != c->at && syn_is_name(alias) && !syn_matches(alias, "SET|VALUES")) {
        found.name = alias->text;
        t = alias + 1 < c->end && syn_matches(alias + 1, "(") ? skip(c, alias + 1) : alias + 1;
    }
    slice sql = slice_between(start->source.data, slice_end(t[-1].source));
    if (c->typed.data < sql.data || c->typed.data >= slice_end(sql)) found.sql = sql;
    return found;
}

/* The statement's WITH clause, as far as it is complete before the cursor. */
static slice with_clause(const completion *c) {
    const token *end = NULL;
    for (const token *t = c->first; syn_matches(c->first, "WITH") && t < c->at; t = skip(c, t)) {
        if (syn_matches(t, "SELECT|FROM|INSERT|UPDATE|DELETE")) break;
        if (syn_matches(t, "(") && syn_matches(t - 1, "AS|MATERIALIZED") && skip(c, t) <= c->at) end = skip(c, t);
    }
    return end ? slice_between(c->first->source.data, slice_end(end[-1].source)) : SLICE("");
}

typedef struct {
    const completion *c;
    slice with;
    named_relation *relation;
} inquiry;

static void bind_relation(builder *b, void *context) {
    const inquiry *q = context;
    query_plan *query = BLD_NEW(b, query_plan, 1);
    slice sql = bld_format(b, "%.*s FROM %.*s", SLICE_ARG(q->with), SLICE_ARG(q->relation->sql));
    bind_statement_query(b, &q->c->tables->catalog, sql_parse_query(b, sql, NULL), query);
    q->relation->columns = query->columns;
}

/* What does not bind has no columns. */
static void find_columns(const completion *c, slice with, named_relation *relation) {
    builder *b = c->b;
    fletch_status status = bld_run(b->mem, b->env, bind_relation, &(inquiry){c, with, relation}, b->err);
    if (status == FLETCH_NOMEM || status == FLETCH_CANCELLED) bld_raise(b);
}

static void offer_fields(completion *c, const type *record, size_t used_qualifier_count) {
    for (size_t i = used_qualifier_count; i < c->qualifiers.count; i++) {
        ptrdiff_t index = record->id == TYPE_STRUCT ? type_find_field(record, c->qualifiers.items[i]) : -1;
        if (index < 0) return;
        record = record->fields[index].type;
    }
    for (size_t i = 0; record->id == TYPE_STRUCT && i < record->field_count; i++)
        completion_offer(c, record->fields[i].name, "");
}

void complete_fields(completion *c) {
    slice with = with_clause(c);
    size_t table_count = 0;
    for (const token *t = c->first; t < c->end && table_count < MAX_TABLE_COUNT; t++) {
        bld_check(c->b, env_check_cancel(c->b->env, c->b->err));
        named_relation relation = completion_expects_table(c, t) ? read_table(c, t) : (named_relation){0};
        if (!relation.sql.size) continue;
        table_count++;
        find_columns(c, with, &relation);
        if (!relation.columns && with.size) find_columns(c, SLICE(""), &relation);
        if (!relation.columns) continue;
        offer_fields(c, relation.columns, 0);
        if (!c->qualifiers.count && c->prefix.size) completion_offer(c, relation.name, "");
        if (c->qualifiers.count && slice_equal_nocase(c->qualifiers.items[0], relation.name))
            offer_fields(c, relation.columns, 1);
    }
}
