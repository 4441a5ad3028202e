/* SQL text to tokens. */
#pragma once

#include "base/builder.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD, /* A keyword or an unquoted name. */
    TOKEN_SYMBOL,
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_PARAMETER
} token_kind;

/* What an unquoted word may name. After a dot or AS, and before :=, every word is a name. */
typedef enum { WORD_FREE, WORD_FUNCTION_ONLY, WORD_RESERVED } word_class;

typedef struct {
    token_kind kind;
    word_class word;
    int32_t sql_offset;
    slice source;     /* As written. */
    slice text;       /* Unquoted and unescaped; a number is in decimal, without underscores. */
    bool is_unclosed; /* Only in a draft. */
} token;

/* The tokens of `sql`, the last of which is TOKEN_END. They point into the arena. If `is_embedded`, the text is not the
 * statement itself, so every offset is `b->sql_offset`. */
const token *sql_tokenize(builder *b, slice sql, bool is_embedded);
/* The same for unfinished SQL, which is not copied and in which nothing is an error. Only quotes are decoded. */
const token *sql_tokenize_draft(builder *b, slice sql);

/* The words that are not WORD_FREE, in lower case; NULL past the last. */
const char *sql_keyword(size_t index);
/* Within `quote`s, which are doubled inside. NUL-terminated. */
slice sql_quote(builder *b, slice text, char quote);
