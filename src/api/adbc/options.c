/* Options of any handle. Each is kept as text, and the typed setters and getters convert. */
#include "api/adbc/driver.h"
#include "base/number_text.h"
#include "base/words.h"

/* Where the option is linked, or else the end of the list. */
static adbc_option **link_to(adbc_object *object, const char *key) {
    adbc_option **link = &object->options;
    while (*link && !text_equal((*link)->key, key)) link = &(*link)->next;
    return link;
}

static void replace_option(adbc_object *object, const char *key, adbc_option *fresh) {
    pthread_mutex_lock(&object->lock);
    adbc_option **link = link_to(object, key), *old = *link;
    if (old) *link = old->next;
    *link_to(object, key) = fresh;
    pthread_mutex_unlock(&object->lock);
    mem_free(old);
}

static adbc_option *option_new(const char *key, slice value) {
    size_t key_bytes = strlen(key) + 1;
    adbc_option *option = adbc_alloc(sizeof *option + key_bytes + value.size + 1);
    if (!option) return NULL;
    memcpy(option->key, key, key_bytes);
    option->value = memcpy(option->key + key_bytes, value.data, value.size);
    return option;
}

void adbc_forget(adbc_object *object, const char *key) { replace_option(object, key, NULL); }

const char *adbc_option_of(adbc_object *object, const char *key) {
    const adbc_option *option = *link_to(object, key);
    return option ? option->value : NULL;
}

bool adbc_option_is(adbc_object *object, const char *key, const char *value) {
    const char *current = adbc_option_of(object, key);
    return current && text_equal(current, value);
}

fletch_status adbc_replay_options(adbc_object *object, fletch_error *err) {
    for (const adbc_option *option = object->options; option; option = option->next)
        TRY(object->class->set(object, option->key, option->value, err));
    return FLETCH_OK;
}

fletch_status adbc_check_choice(const char *key, const char *value, const char *prefix, const char *choices,
                                fletch_error *err) {
    if (!value) return FLETCH_OK;
    const char *rest = choices;
    if (slice_starts_with(slice_of(value), slice_of(prefix)))
        for (slice choice; (choice = words_next(&rest)).size;)
            if (slice_equal(choice, slice_of(value + strlen(prefix)))) return FLETCH_OK;
    err_fill(err, FLETCH_MISUSE, "%s cannot be \"%s\"", key, EXCERPT(slice_of(value)));
    return err_hint(err, "it takes %s%sone of: %s", prefix, *prefix ? " and then " : "", choices);
}

fletch_status adbc_unknown_option(const adbc_object *object, const char *key, fletch_error *err) {
    return err_set(err, STATUS_UNSUPPORTED, "a %s has no option \"%s\" to set", object->class->name,
                   EXCERPT(slice_of(key)));
}

/* ---- Setting ---- */

/* A value with no data takes the option back. */
static fletch_status set_option(adbc_handle *handle, const char *key, slice value, fletch_error *err) {
    TRY(adbc_object_check(NULL, handle, err));
    TRY(adbc_need(key, "the option's name", err));
    adbc_object *object = handle->private_data;
    if (value.size && memchr(value.data, '\0', value.size))
        return err_set(err, FLETCH_MISUSE, "the value of \"%s\" holds a zero byte", EXCERPT(slice_of(key)));
    /* It is allocated first, so that what takes effect is sure to be remembered. */
    adbc_option *option = value.data ? option_new(key, value) : NULL;
    if (value.data && !option) return err_nomem(err);
    fletch_status status = object->class->set(object, key, option ? option->value : NULL, err);
    if (status == FLETCH_OK)
        replace_option(object, key, option);
    else
        mem_free(option);
    return status;
}

static adbc_code set_slice(adbc_handle *handle, const char *key, slice value, adbc_error *error) {
    fletch_error err;
    return adbc_report(set_option(handle, key, value, &err), &err, error);
}

adbc_code adbc_set_text(adbc_handle *handle, const char *key, const char *value, adbc_error *error) {
    return set_slice(handle, key, value ? slice_of(value) : (slice){0}, error);
}

static adbc_code set_bytes(adbc_handle *handle, const char *key, const uint8_t *value, size_t size_bytes,
                           adbc_error *error) {
    return set_slice(handle, key, (slice){(const char *)value, value ? size_bytes : 0}, error);
}

static adbc_code set_integer(adbc_handle *handle, const char *key, int64_t value, adbc_error *error) {
    char text[NUMBER_TEXT_BYTES];
    return set_slice(handle, key, slice_between(text, format_int64(text, value)), error);
}

static adbc_code set_double(adbc_handle *handle, const char *key, double value, adbc_error *error) {
    bool is_whole = __builtin_fabs(value) <= MAX_EXACT_DOUBLE && value == (double)(int64_t)value;
    if (is_whole) return set_integer(handle, key, (int64_t)value, error);
    char text[NUMBER_TEXT_BYTES];
    return set_slice(handle, key, slice_between(text, format_double(text, value)), error);
}

const adbc_setters adbc_option_setters = {set_bytes, set_double, set_integer};

/* ---- Getting ---- */

typedef enum { AS_TEXT, AS_BYTES, AS_DOUBLE, AS_INTEGER } option_form;

/* False if the value is no such number. */
static bool convert(slice value, option_form form, void *out, size_t *size_bytes) {
    if (form == AS_DOUBLE) return parse_double(value, out);
    if (form == AS_INTEGER) return parse_int64(value, out);
    size_t needed_bytes = value.size + (form == AS_TEXT);
    if (out && needed_bytes <= *size_bytes) memcpy(out, value.data, needed_bytes);
    *size_bytes = needed_bytes;
    return true;
}

static fletch_status get_locked(adbc_object *object, const char *key, option_form form, void *out, size_t *size_bytes,
                                fletch_error *err) {
    char scratch[NUMBER_TEXT_BYTES];
    const char *value = adbc_option_of(object, key);
    if (!value) value = object->class->fallback(object, key, scratch);
    if (!value)
        return err_set(err, STATUS_NO_OPTION, "the %s has no value for \"%s\"", object->class->name,
                       EXCERPT(slice_of(key)));
    if (convert(slice_of(value), form, out, size_bytes)) return FLETCH_OK;
    return err_set(err, STATUS_NO_OPTION, "%s is \"%s\", which is not %s", key, EXCERPT(slice_of(value)),
                   form == AS_INTEGER ? "an integer" : "a number");
}

static fletch_status get_option(adbc_handle *handle, const char *key, option_form form, void *out, size_t *size_bytes,
                                fletch_error *err) {
    TRY(adbc_object_check(NULL, handle, err));
    TRY(adbc_need(key, "the option's name", err));
    TRY(adbc_need(form == AS_TEXT || form == AS_BYTES ? size_bytes : out, "the place for the value", err));
    adbc_object *object = handle->private_data;
    pthread_mutex_lock(&object->lock);
    fletch_status status = get_locked(object, key, form, out, size_bytes, err);
    pthread_mutex_unlock(&object->lock);
    return status;
}

static adbc_code get_text(adbc_handle *handle, const char *key, char *out, size_t *size_bytes, adbc_error *error) {
    fletch_error err;
    return adbc_report(get_option(handle, key, AS_TEXT, out, size_bytes, &err), &err, error);
}

static adbc_code get_bytes(adbc_handle *handle, const char *key, uint8_t *out, size_t *size_bytes, adbc_error *error) {
    fletch_error err;
    return adbc_report(get_option(handle, key, AS_BYTES, out, size_bytes, &err), &err, error);
}

static adbc_code get_double(adbc_handle *handle, const char *key, double *out, adbc_error *error) {
    fletch_error err;
    return adbc_report(get_option(handle, key, AS_DOUBLE, out, NULL, &err), &err, error);
}

static adbc_code get_integer(adbc_handle *handle, const char *key, int64_t *out, adbc_error *error) {
    fletch_error err;
    return adbc_report(get_option(handle, key, AS_INTEGER, out, NULL, &err), &err, error);
}

const adbc_getters adbc_option_getters = {get_text, get_bytes, get_double, get_integer};
