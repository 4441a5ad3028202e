/* What the files behind fletch_complete share. They work on tokens, since a statement being typed seldom parses. */
#pragma once

#include "engine/tables.h"
#include "sql/syntax.h"

typedef struct {
    builder *b;
    table_resolver *tables;
    const token *first, *end; /* Of the statement that holds the cursor. */
    const token *at;          /* The token that is being typed, or else the one after the cursor. */
    slice typed;              /* What the candidates replace. */
    slice prefix;             /* The same, without quotes. */
    ast_name_list qualifiers; /* The names and dots before it. */
    LIST_OF(slice) candidates;
} completion;

/* complete.c */

/* Adds the name, quoted if need be and followed by `suffix`, if it starts with the prefix in any case. */
void completion_offer(completion *c, slice name, const char *suffix);

/* complete_files.c */
void complete_files(completion *c);

/* complete_fields.c */

/* Whether the name of a table could start at this token. */
bool completion_expects_table(const completion *c, const token *at);
/* Offers the columns of the tables that the statement names, or what the qualifiers lead to inside them. */
void complete_fields(completion *c);
