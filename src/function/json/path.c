#include "function/json/path.h"

#include "base/json_text.h"
#include "base/number_text.h"

typedef struct {
    slice rest;
    char *keys; /* Room for the keys that need decoding. */
    json_path *path;
} path_parser;

static bool take(path_parser *p, const char *word) {
    if (!slice_starts_with(p->rest, slice_of(word))) return false;
    p->rest = slice_after(p->rest, strlen(word));
    return true;
}

static slice take_until(path_parser *p, char stop, char other_stop) {
    slice run = {p->rest.data, 0};
    while (run.size < p->rest.size && run.data[run.size] != stop && run.data[run.size] != other_stop) run.size++;
    p->rest = slice_after(p->rest, run.size);
    return run;
}

static bool add_step(path_parser *p, json_step step) {
    p->path->steps[p->path->count++] = step;
    p->path->has_wildcard |= step.kind >= STEP_EACH_KEY;
    return true;
}

static bool parse_index(slice digits, int64_t *out) {
    return digits.size && ascii_is_digit(digits.data[0]) && parse_int64(digits, out);
}

/* What follows a bracket: 2, -1, #-1, or a lone # for the place after the last element. */
static bool parse_subscript(path_parser *p) {
    if (take(p, "*]")) return add_step(p, (json_step){STEP_EACH_INDEX});
    if (take(p, "#]")) return add_step(p, (json_step){STEP_INDEX, .index = INT64_MAX});
    bool is_from_end = take(p, "#-") || take(p, "-");
    int64_t index;
    return parse_index(take_until(p, ']', ']'), &index) && take(p, "]") &&
           add_step(p, (json_step){STEP_INDEX, .index = is_from_end ? -index : index});
}

/* What follows a dot. In quotes, a backslash escapes a quote or a backslash. */
static bool parse_key(path_parser *p, json_step_kind wildcard) {
    if (take(p, "*")) return add_step(p, (json_step){wildcard});
    if (!take(p, "\"")) {
        slice key = take_until(p, '.', '[');
        return key.size && add_step(p, (json_step){STEP_KEY, key});
    }
    char *key = p->keys;
    while (!take(p, "\"")) {
        if (p->rest.size == 0) return false;
        if (slice_starts_with(p->rest, SLICE("\\\"")) || slice_starts_with(p->rest, SLICE("\\\\"))) take(p, "\\");
        *p->keys++ = p->rest.data[0];
        p->rest = slice_after(p->rest, 1);
    }
    return add_step(p, (json_step){STEP_KEY, slice_between(key, p->keys)});
}

static bool parse_dollar_step(path_parser *p) {
    if (take(p, "[")) return parse_subscript(p);
    if (take(p, ".**")) {
        add_step(p, (json_step){STEP_ANY_DEPTH});
        return p->rest.size || add_step(p, (json_step){STEP_EACH_MEMBER});
    }
    if (take(p, "..")) {
        add_step(p, (json_step){STEP_ANY_DEPTH});
        return take(p, "[") ? parse_subscript(p) : parse_key(p, STEP_EACH_MEMBER);
    }
    return take(p, ".") && parse_key(p, STEP_EACH_KEY);
}

/* RFC 6901: ~0 is a tilde, ~1 a slash, and an index has no leading zero. */
static bool parse_pointer_step(path_parser *p) {
    take(p, "/");
    char *key = p->keys;
    for (slice run; (run = take_until(p, '/', '~')).size || slice_starts_with(p->rest, SLICE("~"));) {
        p->keys = mempcpy(p->keys, run.data, run.size);
        if (take(p, "~0"))
            *p->keys++ = '~';
        else if (take(p, "~1"))
            *p->keys++ = '/';
        else if (take(p, "~"))
            return false;
    }
    json_step step = {STEP_KEY, slice_between(key, p->keys)};
    if (parse_index(step.key, &step.index) && (key[0] != '0' || step.key.size == 1)) step.kind = STEP_KEY_OR_INDEX;
    return add_step(p, step);
}

fletch_status json_path_parse(slice text, arena *mem, json_path *out, fletch_error *err) {
    size_t most_steps = 2;
    for (size_t i = 0; i < text.size; i++)
        most_steps += text.data[i] == '.' || text.data[i] == '[' || text.data[i] == '/';
    *out = (json_path){ARENA_NEW(mem, json_step, most_steps)};
    path_parser p = {text, arena_alloc(mem, text.size + 1), out};
    if (!out->steps || !p.keys) return err_nomem(err);
    bool has_dollar = take(&p, "$");
    if (!has_dollar && text.size && text.data[0] != '/') {
        add_step(&p, (json_step){STEP_KEY, text});
        return FLETCH_OK;
    }
    while (p.rest.size) {
        slice step = p.rest;
        if (has_dollar ? parse_dollar_step(&p) : parse_pointer_step(&p)) continue;
        err_fill(err, FLETCH_VALUE, "cannot read the JSON path \"%s\" at \"%s\"", EXCERPT(text), EXCERPT(step));
        return err_hint(err, "paths look like $.a.b[0], $.\"a b\"[#-1], $.a[*] or /a/b/0");
    }
    return FLETCH_OK;
}

fletch_status json_single_path(slice text, arena *mem, json_path *out, fletch_error *err) {
    TRY(json_path_parse(text, mem, out, err));
    if (!out->has_wildcard) return FLETCH_OK;
    return err_set(err, FLETCH_VALUE, "the JSON path \"%s\" must lead to one value, so it cannot have a wildcard",
                   EXCERPT(text));
}

static bool follow_key(slice key, slice *object) {
    for (variant_members each = variant_members_of(*object); variant_next_member(&each);) {
        if (!json_string_equals(variant_escaped_text(each.key), key, false)) continue;
        *object = each.value;
        return true;
    }
    return false;
}

static bool follow_index(int64_t index, slice *list) {
    if (index < 0) index += (int64_t)variant_member_count(*list);
    for (variant_members each = variant_members_of(*list); index >= 0 && variant_next_member(&each); index--) {
        if (index) continue;
        *list = each.value;
        return true;
    }
    return false;
}

bool json_step_follow(const json_step *step, slice *value) {
    variant_kind kind = variant_kind_of(*value);
    if (kind == VARIANT_OBJECT) return step->kind != STEP_INDEX && follow_key(step->key, value);
    return kind == VARIANT_LIST && step->kind != STEP_KEY && follow_index(step->index, value);
}

bool json_path_follow(const json_path *path, slice *value) {
    for (size_t i = 0; i < path->count; i++)
        if (!json_step_follow(&path->steps[i], value)) return false;
    return true;
}

static void append_step_matches(const json_step *step, slice value, buf *matches) {
    if (step->kind < STEP_EACH_KEY) {
        if (json_step_follow(step, &value)) buf_append(matches, &value, sizeof value);
        return;
    }
    variant_kind kind = variant_kind_of(value);
    if ((kind == VARIANT_OBJECT && step->kind != STEP_EACH_INDEX) ||
        (kind == VARIANT_LIST && step->kind != STEP_EACH_KEY))
        for (variant_members each = variant_members_of(value); variant_next_member(&each);)
            buf_append(matches, &each.value, sizeof each.value);
}

/* Each step appends its matches to those of the step before, and then drops those. For any depth nothing is dropped,
 * and the new matches are visited in their turn. */
void json_path_collect(const json_path *path, slice value, buf *matches) {
    matches->size = 0;
    buf_append(matches, &value, sizeof value);
    for (const json_step *step = path->steps; step < path->steps + path->count && matches->size; step++) {
        bool is_recursive = step->kind == STEP_ANY_DEPTH;
        size_t old_size = matches->size;
        for (size_t at = 0; at < (is_recursive ? matches->size : old_size) && !matches->has_failed; at += sizeof value)
            append_step_matches(step, *(const slice *)(matches->data + at), matches);
        if (is_recursive) continue;
        matches->size -= old_size;
        memmove(matches->data, matches->data + old_size, matches->size);
    }
}
