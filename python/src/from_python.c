/* Python objects as an Arrow array, a column at a time: one pass finds the kinds of its values, and a second stores
 * them. Objects of other classes, such as NumPy's, are first replaced by `plain` of _values.py. */
#include "module.h"

#define MAX_DEPTH 60
#define MAX_DECIMAL128_DIGITS 38
#define MAX_DECIMAL256_DIGITS 76
#define SECONDS_PER_DAY 86400
#define US_PER_SECOND 1000000
#define EPOCH_ORDINAL 719163 /* date(1970, 1, 1).toordinal() */

/* One pair, with little-endian lengths. */
#define HUGEINT_METADATA "\1\0\0\0\13\0\0\0fletch:type\7\0\0\0HUGEINT"
#define UUID_METADATA "\1\0\0\0\24\0\0\0ARROW:extension:name\12\0\0\0arrow.uuid"
#define JSON_METADATA "\1\0\0\0\24\0\0\0ARROW:extension:name\12\0\0\0arrow.json"

typedef enum {
    KIND_NULL = 0,
    KIND_BOOLEAN = 1 << 0,
    KIND_INTEGER = 1 << 1,
    KIND_LONG_INTEGER = 1 << 2, /* Of more than 64 bits. */
    KIND_FLOAT = 1 << 3,
    KIND_DECIMAL = 1 << 4,
    KIND_TEXT = 1 << 5,
    KIND_JSON = 1 << 6,
    KIND_BLOB = 1 << 7,
    KIND_UUID = 1 << 8,
    KIND_DATE = 1 << 9,
    KIND_TIME = 1 << 10,
    KIND_TIMESTAMP = 1 << 11,
    KIND_TIMESTAMPTZ = 1 << 12,
    KIND_TIMEDELTA = 1 << 13,
    KIND_INTERVAL = 1 << 14,
    KIND_LIST = 1 << 15,
    KIND_STRUCT = 1 << 16,
    KIND_MAP = 1 << 17,
    WITH_NANOSECONDS = 1 << 18, /* A time or a timestamp in a `Nanoseconds` pair. */
    KIND_OTHER = 1 << 19,
    KIND_FAILED = 1 << 20
} value_kind;

typedef struct {
    PyObject *values; /* A list of our own. */
    Py_ssize_t count;
    const char *name;
    unsigned depth, kinds;
    struct ArrowSchema *schema;
    struct ArrowArray *array;
    bool keeps_kinds; /* An int may not become a float or a Decimal, which would show if it were cast to text. */
} column;

static bool build(column *c);

/* ---- Kinds ---- */

static PyObject *attribute(PyObject *object, PyObject **interned, const char *name) {
    if (!*interned && !(*interned = PyUnicode_InternFromString(name))) return NULL;
    return PyObject_GetAttr(object, *interned);
}
#define ATTRIBUTE(object, name)                                                                                        \
    ({                                                                                                                 \
        static PyObject *interned;                                                                                     \
        attribute(object, &interned, name);                                                                            \
    })

/* Takes the reference. The caller checks for an exception. */
static int64_t integer_of(PyObject *object) {
    if (!object) return 0;
    int64_t value = PyLong_AsLongLong(object);
    Py_DECREF(object);
    return value;
}

/* Takes the reference. */
static PyObject *call_method(PyObject *method) {
    PyObject *result = method ? PyObject_CallNoArgs(method) : NULL;
    Py_XDECREF(method);
    return result;
}

static value_kind kind_by_zone(PyObject *value, value_kind naive, value_kind aware) {
    PyObject *zone = ATTRIBUTE(value, "tzinfo");
    if (!zone) return KIND_FAILED;
    value_kind kind = zone == Py_None ? naive : aware;
    Py_DECREF(zone);
    return kind;
}

static value_kind kind_of_dict(PyObject *dict) {
    PyObject *key;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, NULL);)
        if (!PyUnicode_Check(key)) return KIND_MAP;
    return PyDict_Size(dict) ? KIND_STRUCT : KIND_MAP;
}

static value_kind kind_of_decimal(PyObject *value) {
    PyObject *is_finite = call_method(ATTRIBUTE(value, "is_finite"));
    Py_XDECREF(is_finite);
    return !is_finite ? KIND_FAILED : is_finite == Py_True ? KIND_DECIMAL : KIND_OTHER;
}

static value_kind kind_by_class(PyObject *value) {
    static const struct {
        python_name class;
        value_kind kind;
    } classes[] = {
        {PY_DATETIME, KIND_TIMESTAMP}, {PY_DATE, KIND_DATE}, {PY_TIME, KIND_TIME}, {PY_TIMEDELTA, KIND_TIMEDELTA},
        {PY_INTERVAL, KIND_INTERVAL},  {PY_JSON, KIND_JSON}, {PY_MAP, KIND_MAP},   {PY_NANOSECONDS, WITH_NANOSECONDS},
        {PY_DECIMAL, KIND_DECIMAL},    {PY_UUID, KIND_UUID}};
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        PyObject *class = imported(classes[i].class);
        if (!class) return KIND_FAILED;
        if ((PyObject *)Py_TYPE(value) != class) continue;
        switch (classes[i].kind) {
        case KIND_TIMESTAMP: return kind_by_zone(value, KIND_TIMESTAMP, KIND_TIMESTAMPTZ);
        case KIND_TIME: return kind_by_zone(value, KIND_TIME, KIND_OTHER);
        case KIND_DECIMAL: return kind_of_decimal(value);
        case WITH_NANOSECONDS: return WITH_NANOSECONDS | kind_by_class(PyTuple_GetItem(value, 0));
        default: return classes[i].kind;
        }
    }
    return KIND_OTHER;
}

static inline value_kind kind_of(PyObject *value) {
    int overflow;
    if (PyLong_CheckExact(value))
        return PyLong_AsLongLongAndOverflow(value, &overflow), overflow ? KIND_LONG_INTEGER : KIND_INTEGER;
    if (PyUnicode_CheckExact(value)) return KIND_TEXT;
    if (PyFloat_CheckExact(value)) return KIND_FLOAT;
    if (value == Py_None) return KIND_NULL;
    if (PyBool_Check(value)) return KIND_BOOLEAN;
    if (PyBytes_CheckExact(value)) return KIND_BLOB;
    if (PyList_CheckExact(value) || PyTuple_CheckExact(value)) return KIND_LIST;
    return PyDict_CheckExact(value) ? kind_of_dict(value) : kind_by_class(value);
}

static bool find_kinds(column *c) {
    for (Py_ssize_t i = 0; i < c->count; i++) {
        PyObject *value = PyList_GetItem(c->values, i);
        value_kind kind = kind_of(value);
        if (kind & KIND_OTHER) {
            PyObject *plain = call_imported(PY_PLAIN, "(O)", value);
            if (!plain) return false;
            PyList_SetItem(c->values, i, plain);
            if ((kind = kind_of(plain)) & KIND_OTHER)
                return raise_imported(PY_PROGRAMMING_ERROR, "cannot convert %.80R to an SQL value", plain);
        }
        if (kind & KIND_FAILED) return false;
        c->kinds |= kind;
    }
    return true;
}

static bool fail_as_mixed(const column *c) {
    PyObject *first = NULL, *other = NULL;
    for (Py_ssize_t i = 0; i < c->count && !other; i++) {
        PyObject *value = PyList_GetItem(c->values, i);
        if (value == Py_None) continue;
        if (!first)
            first = value;
        else if (kind_of(value) != kind_of(first))
            other = value;
    }
    return raise_imported(PY_MIXED_TYPES, "no SQL type holds both %.80R and %.80R", first, other);
}

/* ---- Buffers ---- */

static void *add_buffer(column *c, int index, size_t size_bytes) {
    void *buffer = calloc(size_bytes + 1, 1);
    c->array->buffers[index] = buffer;
    return buffer ? buffer : PyErr_NoMemory();
}

static bool start(column *c, const char *format, const char *metadata, int64_t buffer_count, int64_t child_count) {
    if (!schema_init(c->schema, format, c->name, metadata, child_count) ||
        !array_init(c->array, c->count, buffer_count, child_count))
        return PyErr_NoMemory();
    if (!buffer_count) return c->array->null_count = c->count, true;
    uint8_t *validity = NULL;
    for (Py_ssize_t i = 0; i < c->count; i++) {
        if (PyList_GetItem(c->values, i) != Py_None) continue;
        if (!validity) {
            if (!(validity = add_buffer(c, 0, (size_t)c->count / 8 + 1))) return false;
            memset(validity, 0xFF, (size_t)c->count / 8 + 1);
        }
        validity[i / 8] &= (uint8_t) ~(1 << i % 8);
        c->array->null_count++;
    }
    return true;
}

/* Fails by leaving an exception. */
typedef void store_function(const column *c, PyObject *value, void *out);

static inline bool build_fixed(column *c, const char *format, const char *metadata, size_t width,
                               store_function *store) {
    char *slots = start(c, format, metadata, 2, 0) ? add_buffer(c, 1, (size_t)c->count * width) : NULL;
    for (Py_ssize_t i = 0; slots && i < c->count; i++) {
        PyObject *value = PyList_GetItem(c->values, i);
        if (value != Py_None) store(c, value, slots + (size_t)i * width);
        if (PyErr_Occurred()) return false;
    }
    return slots;
}

/* ---- Numbers ---- */

static bool build_booleans(column *c) {
    uint8_t *bits = start(c, "b", NULL, 2, 0) ? add_buffer(c, 1, (size_t)c->count / 8 + 1) : NULL;
    for (Py_ssize_t i = 0; bits && i < c->count; i++) bits[i / 8] |= (PyList_GetItem(c->values, i) == Py_True) << i % 8;
    return bits;
}

static void store_integer(const column *c UNUSED, PyObject *value, void *out) {
    *(int64_t *)out = PyLong_AsLongLong(value);
}

static void store_float(const column *c UNUSED, PyObject *value, void *out) {
    *(double *)out = PyFloat_AsDouble(value);
    if (PyFloat_CheckExact(value) || PyErr_Occurred()) return;
    PyObject *rounded = PyFloat_FromDouble(*(double *)out);
    if (rounded && PyObject_RichCompareBool(rounded, value, Py_EQ) == 0)
        raise_imported(PY_MIXED_TYPES, "no SQL type holds both %.80R and a float", value);
    Py_XDECREF(rounded);
}

/* An int or a finite Decimal, as an integer times a power of ten. */
typedef struct {
    uint32_t limbs[8];
    int64_t digit_count, exponent;
    bool is_negative;
} scaled_integer;

static void push_digit(scaled_integer *number, unsigned digit) {
    uint64_t carry = digit;
    for (size_t i = 0; i < COUNT_OF(number->limbs); i++, carry >>= 32)
        number->limbs[i] = (uint32_t)(carry += (uint64_t)number->limbs[i] * 10);
    number->digit_count += number->digit_count || digit;
}

static bool parse_number(PyObject *value, scaled_integer *out) {
    PyObject *text = PyObject_Str(value);
    const char *at = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    if (at) {
        *out = (scaled_integer){.is_negative = *at == '-'};
        bool is_fraction = false;
        for (at += out->is_negative; *at && *at != 'E' && *at != 'e'; at++) {
            out->exponent -= is_fraction;
            is_fraction |= *at == '.';
            if (*at != '.') push_digit(out, (unsigned)(*at - '0'));
        }
        if (*at) out->exponent += strtoll(at + 1, NULL, 10);
    }
    Py_XDECREF(text);
    return at;
}

static void store_scaled(scaled_integer *number, int64_t scale, size_t width, char *out) {
    for (int64_t i = 0; number->digit_count && i < number->exponent + scale; i++) push_digit(number, 0);
    uint64_t carry = 1;
    for (size_t i = 0; number->is_negative && i < COUNT_OF(number->limbs); i++, carry >>= 32)
        number->limbs[i] = (uint32_t)(carry += (uint32_t)~number->limbs[i]);
    memcpy(out, number->limbs, width);
}

static bool build_parsed(column *c, scaled_integer *numbers) {
    int64_t whole_digits = 0, scale = 0;
    for (Py_ssize_t i = 0; i < c->count; i++) {
        PyObject *value = PyList_GetItem(c->values, i);
        scaled_integer *number = &numbers[i];
        if (value != Py_None && !parse_number(value, number)) return false;
        if (number->digit_count && number->digit_count + number->exponent > whole_digits)
            whole_digits = number->digit_count + number->exponent;
        if (-number->exponent > scale) scale = -number->exponent;
        if (whole_digits + scale > MAX_DECIMAL256_DIGITS)
            return raise_imported(i ? PY_MIXED_TYPES : PY_DATA_ERROR, "%.80R needs a DECIMAL of more than %d digits",
                                  value, MAX_DECIMAL256_DIGITS);
    }
    int precision = whole_digits + scale ? (int)(whole_digits + scale) : 1;
    bool is_wide = precision > MAX_DECIMAL128_DIGITS, is_hugeint = !is_wide && !(c->kinds & KIND_DECIMAL);
    size_t width = is_wide ? 32 : 16;
    char format[48];
    snprintf(format, sizeof format, "d:%d,%d%s", is_hugeint ? MAX_DECIMAL128_DIGITS : precision, (int)scale,
             is_wide ? ",256" : "");
    if (!start(c, format, is_hugeint ? HUGEINT_METADATA : NULL, 2, 0)) return false;
    char *slots = add_buffer(c, 1, (size_t)c->count * width);
    for (Py_ssize_t i = 0; slots && i < c->count; i++)
        store_scaled(&numbers[i], scale, width, slots + (size_t)i * width);
    return slots;
}

static bool build_decimals(column *c) {
    scaled_integer *numbers = calloc((size_t)c->count, sizeof *numbers);
    bool is_ok = numbers ? build_parsed(c, numbers) : PyErr_NoMemory() != NULL;
    free(numbers);
    return is_ok;
}

/* ---- Bytes and text ---- */

static const char *bytes_of(const column *c, Py_ssize_t index, Py_ssize_t *size) {
    PyObject *value = PyList_GetItem(c->values, index);
    if (value == Py_None) return *size = 0, "";
    if (c->kinds != KIND_BLOB) return PyUnicode_AsUTF8AndSize(value, size);
    return *size = PyBytes_Size(value), PyBytes_AsString(value);
}

static bool build_strings(column *c) {
    Py_ssize_t size, total = 0;
    for (Py_ssize_t i = 0; i < c->count; i++, total += size)
        if (!bytes_of(c, i, &size)) return false;
    bool is_large = total > INT32_MAX;
    const char *format = c->kinds == KIND_BLOB ? (is_large ? "Z" : "z") : is_large ? "U" : "u";
    if (!start(c, format, c->kinds == KIND_JSON ? JSON_METADATA : NULL, 3, 0)) return false;
    void *offsets = add_buffer(c, 1, ((size_t)c->count + 1) * (is_large ? 8 : 4));
    char *text = offsets ? add_buffer(c, 2, (size_t)total) : NULL;
    for (Py_ssize_t i = 0, end = 0; text && i < c->count; i++) {
        const char *bytes = bytes_of(c, i, &size);
        memcpy(text + end, bytes, (size_t)size);
        end += size;
        if (is_large)
            ((int64_t *)offsets)[i + 1] = end;
        else
            ((int32_t *)offsets)[i + 1] = (int32_t)end;
    }
    return text;
}

static void store_uuid(const column *c UNUSED, PyObject *value, void *out) {
    PyObject *bytes = ATTRIBUTE(value, "bytes");
    if (bytes && PyBytes_Size(bytes) == 16) memcpy(out, PyBytes_AsString(bytes), 16);
    Py_XDECREF(bytes);
}

/* ---- Times ---- */

static void fail_on_range(PyObject *value) { raise_imported(PY_DATA_ERROR, "%.80R is out of range", value); }

static void store_date(const column *c UNUSED, PyObject *value, void *out) {
    *(int32_t *)out = (int32_t)(integer_of(call_method(ATTRIBUTE(value, "toordinal"))) - EPOCH_ORDINAL);
}

static int64_t micros_past_days(PyObject *delta) {
    return integer_of(ATTRIBUTE(delta, "seconds")) * US_PER_SECOND + integer_of(ATTRIBUTE(delta, "microseconds"));
}

static int64_t micros_of_time(PyObject *time) {
    int64_t minutes = integer_of(ATTRIBUTE(time, "hour")) * 60 + integer_of(ATTRIBUTE(time, "minute"));
    int64_t seconds = minutes * 60 + integer_of(ATTRIBUTE(time, "second"));
    return seconds * US_PER_SECOND + integer_of(ATTRIBUTE(time, "microsecond"));
}

static int64_t micros_since_epoch(PyObject *moment, python_name epoch) {
    PyObject *delta = imported(epoch) ? PyNumber_Subtract(moment, imported(epoch)) : NULL;
    if (!delta) return 0;
    int64_t micros = integer_of(ATTRIBUTE(delta, "days")) * SECONDS_PER_DAY * US_PER_SECOND + micros_past_days(delta);
    Py_DECREF(delta);
    return micros;
}

static void store_moment(const column *c, PyObject *value, void *out) {
    bool is_pair = (c->kinds & WITH_NANOSECONDS) && PyTuple_Check(value);
    PyObject *moment = is_pair ? PyTuple_GetItem(value, 0) : value;
    int64_t nanos = is_pair ? PyLong_AsLongLong(PyTuple_GetItem(value, 1)) : 0;
    __int128 units = c->kinds & KIND_TIME
                         ? micros_of_time(moment)
                         : micros_since_epoch(moment, c->kinds & KIND_TIMESTAMP ? PY_EPOCH : PY_UTC_EPOCH);
    if (c->kinds & WITH_NANOSECONDS) units = units * 1000 + nanos;
    if ((*(int64_t *)out = (int64_t)units) != units) fail_on_range(moment);
}

static void store_span(const column *c UNUSED, PyObject *value, void *out) {
    month_day_nano *span = out;
    if (!PyTuple_Check(value)) {
        *span = (month_day_nano){0, (int32_t)integer_of(ATTRIBUTE(value, "days")), micros_past_days(value) * 1000};
        /* A timedelta keeps its sign in its days alone, so that -1 hour is -1 day and 23 hours. */
        if (span->days < 0 && span->nanos) span->days++, span->nanos -= INT64_C(1000) * SECONDS_PER_DAY * US_PER_SECOND;
    } else if (!PyArg_ParseTuple(value, "iiL", &span->months, &span->days, &span->nanos)) {
        PyErr_Clear();
        fail_on_range(value);
    }
}

/* ---- Nested values ---- */

/* Takes the reference to `values`. */
static bool build_child(const column *parent, int64_t index, const char *name, PyObject *values) {
    if (!values) return false;
    bool is_ok = build(&(column){values, PyList_Size(values), name, parent->depth + 1,
                                 .schema = parent->schema->children[index], .array = parent->array->children[index]});
    Py_DECREF(values);
    return is_ok;
}

/* Stores the offsets, and returns all items of the lists, or all pairs of the dicts. */
static PyObject *gather_items(column *c, const char *format) {
    int32_t *offsets = start(c, format, NULL, 2, 1) ? add_buffer(c, 1, ((size_t)c->count + 1) * 4) : NULL;
    PyObject *all = offsets ? PyList_New(0) : NULL;
    for (Py_ssize_t i = 0; all && i < c->count; i++) {
        PyObject *value = PyList_GetItem(c->values, i);
        if (value != Py_None) {
            PyObject *items = PyDict_Check(value) ? PyDict_Items(value) : Py_NewRef(value);
            bool is_ok = items && PyList_SetSlice(all, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, items) == 0 &&
                         (PyList_Size(all) <= INT32_MAX || raise_imported(PY_DATA_ERROR, "the lists are too long"));
            Py_XDECREF(items);
            if (!is_ok) Py_CLEAR(all);
        }
        if (all) offsets[i + 1] = (int32_t)PyList_Size(all);
    }
    return all;
}

static PyObject *side_of_pairs(PyObject *pairs, Py_ssize_t side) {
    PyObject *list = PyList_New(PyList_Size(pairs));
    for (Py_ssize_t i = 0; list && i < PyList_Size(pairs); i++)
        PyList_SetItem(list, i, Py_NewRef(PyTuple_GetItem(PyList_GetItem(pairs, i), side)));
    return list;
}

static bool build_maps(column *c) {
    PyObject *pairs = gather_items(c, "+m");
    if (!pairs) return false;
    column entries = {pairs, PyList_Size(pairs), "entries", c->depth, 0, c->schema->children[0], c->array->children[0]};
    bool is_ok = start(&entries, "+s", NULL, 1, 2) && build_child(&entries, 0, "key", side_of_pairs(pairs, 0)) &&
                 build_child(&entries, 1, "value", side_of_pairs(pairs, 1));
    Py_DECREF(pairs);
    if (is_ok && entries.array->children[0]->null_count) return raise_imported(PY_DATA_ERROR, "a map's key is None");
    return is_ok;
}

static PyObject *field_values(const column *c, PyObject *name) {
    PyObject *list = PyList_New(c->count);
    for (Py_ssize_t i = 0; list && i < c->count; i++) {
        PyObject *dict = PyList_GetItem(c->values, i), *value = dict == Py_None ? NULL : PyDict_GetItem(dict, name);
        PyList_SetItem(list, i, Py_NewRef(value ? value : Py_None));
    }
    return list;
}

/* The fields are the keys of all the dicts, in the order in which they first appear. */
static bool build_structs(column *c) {
    PyObject *names = PyDict_New(), *name;
    for (Py_ssize_t i = 0; names && i < c->count; i++) {
        PyObject *dict = PyList_GetItem(c->values, i);
        if (dict != Py_None && PyDict_Update(names, dict) < 0) Py_CLEAR(names);
    }
    bool is_ok = names && start(c, "+s", NULL, 1, PyDict_Size(names));
    for (Py_ssize_t at = 0, i = 0; is_ok && PyDict_Next(names, &at, &name, NULL); i++) {
        const char *text = c_string(name);
        is_ok = text && build_child(c, i, text, field_values(c, name));
    }
    Py_XDECREF(names);
    return is_ok;
}

/* ---- Columns ---- */

static bool has_only(const column *c, unsigned kinds) { return !(c->kinds & ~kinds); }

static bool build(column *c) {
    if (c->depth > MAX_DEPTH) return raise_imported(PY_DATA_ERROR, "a value is nested more than %d deep", MAX_DEPTH);
    if (!find_kinds(c)) return false;
    switch (c->kinds) {
    case KIND_NULL: return start(c, "n", NULL, 0, 0);
    case KIND_BOOLEAN: return build_booleans(c);
    case KIND_INTEGER: return build_fixed(c, "l", NULL, 8, store_integer);
    case KIND_TEXT:
    case KIND_JSON:
    case KIND_BLOB: return build_strings(c);
    case KIND_UUID: return build_fixed(c, "w:16", UUID_METADATA, 16, store_uuid);
    case KIND_DATE: return build_fixed(c, "tdD", NULL, 4, store_date);
    case KIND_TIME: return build_fixed(c, "ttu", NULL, 8, store_moment);
    case KIND_TIME | WITH_NANOSECONDS: return build_fixed(c, "ttn", NULL, 8, store_moment);
    case KIND_TIMESTAMP: return build_fixed(c, "tsu:", NULL, 8, store_moment);
    case KIND_TIMESTAMP | WITH_NANOSECONDS: return build_fixed(c, "tsn:", NULL, 8, store_moment);
    case KIND_TIMESTAMPTZ: return build_fixed(c, "tsu:UTC", NULL, 8, store_moment);
    case KIND_TIMESTAMPTZ | WITH_NANOSECONDS: return build_fixed(c, "tsn:UTC", NULL, 8, store_moment);
    case KIND_LIST: return build_child(c, 0, "item", gather_items(c, "+l"));
    case KIND_STRUCT: return build_structs(c);
    default: break;
    }
    if (c->keeps_kinds && (c->kinds & (KIND_INTEGER | KIND_LONG_INTEGER)) && (c->kinds & (KIND_FLOAT | KIND_DECIMAL)))
        return fail_as_mixed(c);
    if (has_only(c, KIND_INTEGER | KIND_LONG_INTEGER | KIND_DECIMAL)) return build_decimals(c);
    if (has_only(c, KIND_INTEGER | KIND_LONG_INTEGER | KIND_FLOAT)) return build_fixed(c, "g", NULL, 8, store_float);
    if (has_only(c, KIND_TIMEDELTA | KIND_INTERVAL)) return build_fixed(c, "tin", NULL, 16, store_span);
    return has_only(c, KIND_STRUCT | KIND_MAP) ? build_maps(c) : fail_as_mixed(c);
}

static bool finish(bool is_ok, struct ArrowSchema *schema, struct ArrowArray *array) {
    if (!is_ok) release_schema(schema), release_array(array);
    return is_ok;
}

bool array_from_list(PyObject *values, struct ArrowSchema *schema, struct ArrowArray *array) {
    schema->release = NULL;
    array->release = NULL;
    return finish(build(&(column){values, PyList_Size(values), "", .schema = schema, .array = array}), schema, array);
}

bool batch_from_columns(PyObject *columns, Py_ssize_t row_count, struct ArrowSchema *schema, struct ArrowArray *array) {
    Py_ssize_t count = PyList_Size(columns);
    array->release = NULL;
    bool is_ok =
        (schema_init(schema, "+s", "", NULL, count) && array_init(array, row_count, 1, count)) || PyErr_NoMemory();
    for (Py_ssize_t i = 0; is_ok && i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%zd", i + 1);
        is_ok = build(&(column){PyList_GetItem(columns, i), row_count, name, .schema = schema->children[i],
                                .array = array->children[i], .keeps_kinds = true});
    }
    return finish(is_ok, schema, array);
}
