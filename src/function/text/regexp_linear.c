/* Matching without backtracking. All the ways of matching advance through the text together, one character at a time,
 * in order of preference; of those that reach the same step, only the most preferred goes on. */
#include "function/text/regexp_tree.h"
#include "function/text/text.h"

typedef enum { STEP_CHARACTER, STEP_ASSERT, STEP_FORK, STEP_SAVE, STEP_MATCH } step_kind;

typedef struct {
    step_kind kind;
    uint32_t next;
    uint32_t operand; /* A character's number, an assertion, a fork's second choice, or the offset to save. */
} step;

typedef struct {
    uint32_t literal;
    pcre2_code *code;
    uint64_t known[2], members[2]; /* What PCRE2 has said about ASCII characters. */
} character_test;

typedef struct {
    uint32_t count;
    uint32_t *steps;
    size_t *offsets; /* `offset_count` for each thread. */
} thread_list;

/* Work put off while following forks: a step to visit, or a saved offset to put back. */
typedef struct {
    bool restores;
    uint32_t index;
    size_t offset;
} errand;

struct regexp_automaton {
    const query_env *env;
    step *steps;
    uint32_t step_count, start;
    character_test *tests;
    pcre2_match_data *match_data;
    size_t offset_count;
    size_t *no_offsets;
    thread_list lists[2];
    errand *errands;
    uint64_t *visited_in, round; /* A step is in the list being filled if `visited_in` has the current round. */
};

/* Building. Each node is built after what follows it, so `next` is known, and returns its first step. */

typedef struct {
    builder *b;
    const regexp_tree *tree;
    pcre2_general_context *memory;
    regexp_automaton *a;
    size_t thread_count; /* The most that a list can hold. */
} assembler;

static uint32_t add_step(assembler *as, step_kind kind, uint32_t next, uint32_t operand) {
    as->a->steps[as->a->step_count] = (step){kind, next, operand};
    as->thread_count += kind == STEP_CHARACTER || kind == STEP_MATCH;
    return as->a->step_count++;
}

static step repeat_fork(const regexp_node *repeat, uint32_t again, uint32_t done) {
    return repeat->is_lazy ? (step){STEP_FORK, done, again} : (step){STEP_FORK, again, done};
}

static uint32_t assemble(assembler *as, const regexp_node *node, uint32_t next);

static uint32_t assemble_repeat(assembler *as, const regexp_node *node, uint32_t done) {
    const regexp_node *body = node->children.items[0];
    uint32_t first = done, required = node->min;
    if (node->max == REGEXP_UNBOUNDED) {
        uint32_t loop = add_step(as, STEP_FORK, 0, 0);
        first = assemble(as, body, loop);
        as->a->steps[loop] = repeat_fork(node, first, done);
        if (required-- == 0) {
            /* A star over what can be empty is an optional plus: else its empty round would meet the loop's fork
             * a second time and be dropped. */
            if (!body->can_be_empty) return loop;
            step fork = as->a->steps[loop];
            return add_step(as, STEP_FORK, fork.next, fork.operand);
        }
    } else {
        for (uint32_t i = node->min; i < node->max; i++) {
            step fork = repeat_fork(node, assemble(as, body, first), done);
            first = add_step(as, STEP_FORK, fork.next, fork.operand);
        }
    }
    while (required--) first = assemble(as, body, first);
    return first;
}

static uint32_t assemble_character(assembler *as, const regexp_node *node, uint32_t next) {
    character_test *test = &as->a->tests[node->number];
    test->literal = node->literal;
    if (node->literal == REGEXP_NOT_LITERAL && !test->code) {
        test->code = regexp_pcre_compile(as->b, as->memory, as->tree, node->spelling);
        if (!test->code)
            bld_fail(as->b, "the regular expression \"%s\" has too large a class", EXCERPT(as->tree->source));
    }
    return add_step(as, STEP_CHARACTER, next, node->number);
}

static uint32_t assemble(assembler *as, const regexp_node *node, uint32_t next) {
    regexp_node *const *children = node->children.items;
    size_t count = node->children.count;
    switch (node->kind) {
    case REGEXP_CHARACTER: return assemble_character(as, node, next);
    case REGEXP_ASSERTION: return add_step(as, STEP_ASSERT, next, node->number);
    case REGEXP_REPEAT: return assemble_repeat(as, node, next);
    case REGEXP_GROUP:
        next = assemble(as, children[0], add_step(as, STEP_SAVE, next, 2 * node->number + 1));
        return add_step(as, STEP_SAVE, next, 2 * node->number);
    case REGEXP_SEQUENCE:
        while (count--) next = assemble(as, children[count], next);
        return next;
    default: {
        uint32_t others = assemble(as, children[--count], next);
        while (count--) others = add_step(as, STEP_FORK, assemble(as, children[count], next), others);
        return others;
    }
    }
}

regexp_automaton *regexp_automaton_new(builder *b, const regexp_tree *tree) {
    regexp_automaton *a = BLD_NEW(b, regexp_automaton, 1);
    assembler as = {b, tree, regexp_pcre_memory(b), a};
    a->env = b->env;
    a->match_data = regexp_pcre_match_data(b, as.memory, 0);
    a->steps = BLD_NEW(b, step, tree->root->step_count + 3);
    a->tests = BLD_NEW(b, character_test, tree->character_count);
    uint32_t end = add_step(&as, STEP_SAVE, add_step(&as, STEP_MATCH, 0, 0), 1);
    a->start = add_step(&as, STEP_SAVE, assemble(&as, tree->root, end), 0);
    a->offset_count = 2 * ((size_t)tree->group_count + 1);
    a->no_offsets = BLD_NEW(b, size_t, a->offset_count);
    for (size_t i = 0; i < a->offset_count; i++) a->no_offsets[i] = PCRE2_UNSET;
    for (size_t i = 0; i < COUNT_OF(a->lists); i++) {
        a->lists[i].steps = BLD_NEW(b, uint32_t, as.thread_count);
        a->lists[i].offsets =
            bld_need(b, arena_alloc_zeroed(b->mem, as.thread_count, a->offset_count * sizeof(size_t)));
    }
    a->errands = BLD_NEW(b, errand, a->step_count + 1);
    a->visited_in = BLD_NEW(b, uint64_t, a->step_count);
    return a;
}

/* Searching */

static bool holds(regexp_assertion place, slice text, size_t at) {
    switch (place) {
    case AT_TEXT_START: return at == 0;
    case AT_TEXT_END: return at == text.size;
    case AT_LINE_START: return at == 0 || text.data[at - 1] == '\n';
    case AT_LINE_END: return at == text.size || text.data[at] == '\n';
    default: {
        bool is_boundary =
            (at > 0 && text_is_word_byte(text.data[at - 1])) != (at < text.size && text_is_word_byte(text.data[at]));
        return is_boundary == (place == AT_WORD_BOUNDARY);
    }
    }
}

/* Adds a thread for each step that waits for a character and can be reached from `first`. Leaves `offsets` as it was.
 */
static void add_threads(regexp_automaton *a, thread_list *list, uint32_t first, size_t *offsets, slice text,
                        size_t at) {
    errand *top = a->errands;
    for (*top++ = (errand){false, first}; top > a->errands;) {
        errand job = *--top;
        if (job.restores) {
            offsets[job.index] = job.offset;
            continue;
        }
        for (uint32_t index = job.index; a->visited_in[index] != a->round; index = a->steps[index].next) {
            a->visited_in[index] = a->round;
            const step *s = &a->steps[index];
            if (s->kind == STEP_FORK) {
                *top++ = (errand){false, s->operand};
            } else if (s->kind == STEP_SAVE) {
                *top++ = (errand){true, s->operand, offsets[s->operand]};
                offsets[s->operand] = at;
            } else if (s->kind != STEP_ASSERT) {
                memcpy(list->offsets + list->count * a->offset_count, offsets, a->offset_count * sizeof *offsets);
                list->steps[list->count++] = index;
                break;
            } else if (!holds((regexp_assertion)s->operand, text, at)) {
                break;
            }
        }
    }
}

static fletch_status test_character(regexp_automaton *a, character_test *test, slice character, bool *fits,
                                    fletch_error *err) {
    const char *at = character.data;
    uint32_t code = utf8_decode(&at);
    if (!test->code || (code < 128 && bitmap_get(test->known, code))) {
        *fits = test->code ? bitmap_get(test->members, code) : code == test->literal;
        return FLETCH_OK;
    }
    int result =
        pcre2_match(test->code, (PCRE2_SPTR)character.data, character.size, 0, PCRE2_NO_UTF_CHECK, a->match_data, NULL);
    if (result < PCRE2_ERROR_NOMATCH) return err_nomem(err); /* One character can reach no other limit. */
    *fits = result >= 0;
    if (code < 128) bitmap_set(test->known, code);
    if (code < 128 && *fits) bitmap_set(test->members, code);
    return FLETCH_OK;
}

fletch_status regexp_automaton_search(regexp_automaton *a, slice text, size_t from, size_t *offsets, bool *is_found,
                                      fletch_error *err) {
    thread_list *current = &a->lists[0], *next = &a->lists[1];
    current->count = 0;
    a->round++;
    *is_found = false;
    for (size_t at = from;;) {
        TRY(env_check_cancel(a->env, err));
        if (!*is_found) add_threads(a, current, a->start, a->no_offsets, text, at);
        slice character = {text.data + at, at < text.size ? character_size(text.data[at]) : 0};
        at += character.size;
        next->count = 0;
        a->round++;
        for (size_t i = 0; i < current->count; i++) {
            const step *s = &a->steps[current->steps[i]];
            size_t *saved = current->offsets + i * a->offset_count;
            if (s->kind == STEP_MATCH) { /* Only the threads before this one can still do better. */
                memcpy(offsets, saved, a->offset_count * sizeof *offsets);
                *is_found = true;
                break;
            }
            bool fits = false;
            if (character.size) TRY(test_character(a, &a->tests[s->operand], character, &fits, err));
            if (fits) add_threads(a, next, s->next, saved, text, at);
        }
        if (!character.size || (*is_found && !next->count)) return FLETCH_OK;
        thread_list *done = current;
        current = next;
        next = done;
    }
}
