/* The names of types. Whether a name exists is for the binder to say. */
#include "base/number_text.h"
#include "sql/syntax.h"

#define TWO_WORD_TYPES "DOUBLE PRECISION|CHARACTER VARYING|CHAR VARYING"
#define TIME_ZONE_SUFFIXES "WITH TIME ZONE|WITHOUT TIME ZONE"

/* Adds the words of `pattern` to the name, if they come next. */
static void take_name_words(parser *p, ast_type *t, const char *pattern) {
    const token *word = p->next;
    syn_take(p, pattern);
    for (; word < p->next; word++)
        t->name = bld_format(p->b, "%.*s%s%.*s", SLICE_ARG(t->name), t->name.size ? " " : "", SLICE_ARG(word->text));
}

static void parse_parameter(parser *p, ast_type *t) {
    int64_t value;
    if (p->next->kind != TOKEN_NUMBER || !parse_int64(p->next->text, &value)) syn_fail_expected(p, "an integer");
    p->next++;
    LIST_PUSH(p->b, &t->parameters, value);
}

static void parse_parameters(parser *p, ast_type *t) {
    do {
        parse_parameter(p, t);
    } while (syn_more_items(p));
    syn_end_list(p, ")");
}

static ast_type *parse_scalar_type(parser *p) {
    ast_type *t = syn_plain_type(p, p->next, "");
    bool is_time = syn_at(p, "TIME|TIMESTAMP");
    take_name_words(p, t, TWO_WORD_TYPES);
    if (!t->name.size) {
        if (!syn_is_label(p->next) || p->next->word == WORD_RESERVED) syn_fail_expected(p, "a type");
        t->name = p->next++->text;
    }
    if (!syn_take(p, "( )") && syn_take(p, "(")) parse_parameters(p, t);
    if (is_time) take_name_words(p, t, TIME_ZONE_SUFFIXES);
    return t;
}

static ast_type *parse_enum(parser *p) {
    ast_type *t = syn_plain_type(p, p->next, "ENUM");
    p->next += 2;
    if (syn_starts_query(p->next)) syn_fail_unsupported(p, "an ENUM whose labels come from a query");
    do {
        if (p->next->kind != TOKEN_STRING) syn_fail_expected(p, "a label in single quotes");
        LIST_PUSH(p->b, &t->labels, p->next++->text);
    } while (syn_more_items(p));
    syn_end_list(p, ")");
    return t;
}

static ast_type *parse_type(parser *p, uint32_t *height);

static ast_type *parse_nested_type(parser *p, uint32_t *height) {
    bool is_map = syn_at(p, "MAP"), has_names = syn_at(p, "STRUCT|ROW");
    ast_type *t = syn_plain_type(p, p->next, is_map ? "MAP" : "STRUCT");
    p->next += 2;
    do {
        slice field_name = has_names ? syn_label(p, "a field name") : is_map ? (slice){0} : SLICE("");
        uint32_t child_height;
        ast_type *child = parse_type(p, &child_height);
        child->field_name = field_name;
        LIST_PUSH(p->b, &t->children, child);
        *height = MAX(*height, child_height + 1);
        if (is_map && t->children.count == 1 && (!syn_at(p, ",") || syn_at(p, ", )")))
            syn_fail_expected(p, "the type of the map's values");
    } while ((!is_map || t->children.count < 2) && syn_more_items(p));
    syn_expect(p, ")");
    return t;
}

/* Brackets nest a type without recursion here, so its `height` is counted apart from the parser's depth. */
static ast_type *parse_type(parser *p, uint32_t *height) {
    syn_enter(p);
    syn_refuse(p, "UNION (", "the UNION type");
    *height = 1;
    ast_type *t = syn_at(p, "ENUM (")                         ? parse_enum(p)
                  : syn_at(p, "STRUCT (|ROW (|TUPLE (|MAP (") ? parse_nested_type(p, height)
                                                              : parse_scalar_type(p);
    for (const token *at = p->next; syn_take(p, "[ ]|[|ARRAY [|ARRAY"); at = p->next) {
        ast_type *list = syn_plain_type(p, at, "LIST");
        if (syn_matches(p->next - 1, "[")) {
            parse_parameter(p, list);
            syn_expect(p, "]");
        }
        LIST_PUSH(p->b, &list->children, t);
        t = list;
        ++*height;
    }
    if (*height > SQL_MAX_DEPTH) syn_fail_too_deep(p);
    syn_leave(p);
    return t;
}

ast_type *syn_type(parser *p) {
    uint32_t height;
    return parse_type(p, &height);
}

bool syn_at_typed_literal(const parser *p) {
    if (!syn_is_name(p->next)) return false;
    const token *t = p->next + (syn_at(p, TWO_WORD_TYPES) ? 2 : 1);
    if (syn_matches(t, "(") && t[1].kind == TOKEN_NUMBER) {
        t += syn_matches(t + 2, ",") && t[3].kind == TOKEN_NUMBER ? 4 : 2;
        if (!syn_matches(t++, ")")) return false;
    }
    return t->kind == TOKEN_STRING || (syn_at(p, "TIME|TIMESTAMP") && syn_matches(t, TIME_ZONE_SUFFIXES));
}
