/* Arrow's values as Python objects. A value that the usual class cannot hold exactly goes to a `rare_` function of
 * _values.py. The arrays come from the library, so they are well-formed. */
#include "module.h"

#define SECONDS_PER_DAY 86400
#define US_PER_SECOND 1000000
#define NS_PER_SECOND 1000000000
/* 0001-01-01 and 9999-12-31, as days since 1970. */
#define MIN_DAY (-719162)
#define MAX_DAY 2932896
#define MAX_TIMEDELTA_DAYS 999999999

#define CACHE_BITS 12
#define CACHE_KEY_BYTES 16
/* A cache is made after this many values, and is given up if it misses this many in a row. */
#define CACHE_PATIENCE 512

typedef struct ArrowArray array;
typedef PyObject *read_function(value_reader *reader, const array *a, int64_t slot);

/* Equal values share one object, which saves making it. */
typedef struct {
    uint64_t key[2];
    size_t size_bytes;
    PyObject *object;
} cache_entry;

struct value_reader {
    read_function *read; /* For a slot that is not NULL. The array's offset has been added. */
    PyObject *(*decode)(value_reader *reader, const char *bytes, size_t size_bytes);
    int64_t width;      /* Bytes of a value or an offset; or items of a fixed-size list. */
    int64_t per_second; /* Times: the units of a second. Dates: of a day. */
    int32_t scale;
    bool has_no_bitmap;
    bool is_container; /* Its objects are mutable. */
    PyObject *class, *zone, *name;
    uint8_t *child_of_code; /* Unions */
    value_reader *children;
    int64_t child_count;
    cache_entry *cache;
    uint32_t misses;
};

/* ---- Slots ---- */

static inline bool bit_at(const void *bits, int64_t i) { return ((const uint8_t *)bits)[i >> 3] >> (i & 7) & 1; }

static inline const char *bytes_at(const array *a, int buffer, int64_t slot, int64_t width) {
    return (const char *)a->buffers[buffer] + slot * width;
}

#define LOAD(T, bytes) (*(T *)memcpy(&(T){0}, bytes, sizeof(T)))

static inline int64_t signed_at(const array *a, int buffer, int64_t slot, int64_t width) {
    const char *bytes = bytes_at(a, buffer, slot, width);
    if (width == 8) return LOAD(int64_t, bytes);
    return width == 4 ? LOAD(int32_t, bytes) : width == 2 ? LOAD(int16_t, bytes) : LOAD(int8_t, bytes);
}

static inline uint64_t unsigned_at(const array *a, int64_t slot, int64_t width) {
    return (uint64_t)signed_at(a, 1, slot, width) & UINT64_MAX >> (64 - 8 * width);
}

static inline PyObject *value_at(value_reader *reader, const array *a, int64_t index) {
    int64_t slot = a->offset + index;
    if (a->null_count && !reader->has_no_bitmap && a->buffers[0] && !bit_at(a->buffers[0], slot)) Py_RETURN_NONE;
    return reader->read(reader, a, slot);
}

/* ---- The cache ---- */

static void drop_cache(value_reader *reader) {
    for (size_t i = 0; reader->cache && i < 1 << CACHE_BITS; i++) Py_XDECREF(reader->cache[i].object);
    PyMem_Free(reader->cache);
    reader->cache = NULL;
}

/* Together with the size, the two words tell all of the bytes. */
static inline void load_key(const char *bytes, size_t size, uint64_t key[2]) {
    if (size >= 8) {
        key[0] = LOAD(uint64_t, bytes);
        key[1] = LOAD(uint64_t, bytes + size - 8);
    } else if (size >= 4) {
        key[0] = LOAD(uint32_t, bytes);
        key[1] = LOAD(uint32_t, bytes + size - 4);
    } else {
        key[0] = size ? (uint8_t)bytes[0] | (uint8_t)bytes[size / 2] << 8 : 0;
        key[1] = size ? (uint8_t)bytes[size - 1] : 0;
    }
}

static inline PyObject *decode_cached(value_reader *reader, const char *bytes, size_t size) {
    if (!reader->cache && reader->misses <= CACHE_PATIENCE && reader->misses++ == CACHE_PATIENCE &&
        !reader->is_container && (reader->cache = PyMem_Calloc(1 << CACHE_BITS, sizeof *reader->cache)))
        reader->misses = 0;
    if (!reader->cache || size > CACHE_KEY_BYTES) return reader->decode(reader, bytes, size);
    uint64_t key[2];
    load_key(bytes, size, key);
    uint64_t hash = (key[0] * 0x9E3779B97F4A7C15 ^ (key[1] + size)) * 0xD6E8FEB86659FD93;
    cache_entry *entry = &reader->cache[hash >> (64 - CACHE_BITS)];
    if (entry->key[0] == key[0] && entry->key[1] == key[1] && entry->size_bytes == size && entry->object) {
        reader->misses = 0;
        return Py_NewRef(entry->object);
    }
    PyObject *object = reader->decode(reader, bytes, size);
    Py_XDECREF(entry->object);
    *entry = (cache_entry){{key[0], key[1]}, size, Py_XNewRef(object)};
    if (++reader->misses > CACHE_PATIENCE) drop_cache(reader);
    return object;
}

/* ---- Numbers ---- */

static PyObject *read_null(value_reader *reader UNUSED, const array *a UNUSED, int64_t slot UNUSED) { Py_RETURN_NONE; }

static PyObject *read_boolean(value_reader *reader UNUSED, const array *a, int64_t slot) {
    return Py_NewRef(bit_at(a->buffers[1], slot) ? Py_True : Py_False);
}

static PyObject *read_signed(value_reader *reader, const array *a, int64_t slot) {
    return PyLong_FromLongLong(signed_at(a, 1, slot, reader->width));
}

static PyObject *read_unsigned(value_reader *reader, const array *a, int64_t slot) {
    return PyLong_FromUnsignedLongLong(unsigned_at(a, slot, reader->width));
}

static PyObject *read_float(value_reader *reader, const array *a, int64_t slot) {
    const char *bytes = bytes_at(a, 1, slot, reader->width);
    if (reader->width > 2) return PyFloat_FromDouble(reader->width == 8 ? LOAD(double, bytes) : LOAD(float, bytes));
    uint32_t half = LOAD(uint16_t, bytes), bits = (half & 0x7FFF) << 13;
    if ((half & 0x7C00) == 0x7C00) bits |= 0x7F800000;
    float magnitude = LOAD(float, &bits) * 0x1p112F; /* The difference of the exponents' biases. */
    return PyFloat_FromDouble(half & 0x8000 ? -magnitude : magnitude);
}

/* Writes a little-endian two's complement integer of up to 32 bytes so that it ends at `end`, and returns its start. */
static char *format_wide_integer(const char *bytes, size_t size, char *end) {
    bool is_negative = bytes[size - 1] & 0x80;
    uint32_t limbs[8];
    size_t count = size / 4;
    memcpy(limbs, bytes, size);
    for (uint64_t i = 0, carry = 1; is_negative && i < count; i++, carry >>= 32)
        limbs[i] = (uint32_t)(carry += (uint32_t)~limbs[i]);
    do {
        uint64_t rest = 0;
        for (size_t i = count; i--; rest %= NS_PER_SECOND)
            limbs[i] = (uint32_t)((rest = rest << 32 | limbs[i]) / NS_PER_SECOND);
        while (count && !limbs[count - 1]) count--;
        for (int digit = 0; digit < 9 && (count || rest || !digit); digit++, rest /= 10)
            *--end = (char)('0' + rest % 10);
    } while (count);
    if (is_negative) *--end = '-';
    return end;
}

static PyObject *decode_hugeint(value_reader *reader UNUSED, const char *bytes, size_t size) {
    int64_t low = LOAD(int64_t, bytes);
    if (LOAD(int64_t, bytes + 8) == low >> 63) return PyLong_FromLongLong(low);
    char text[48] = {0};
    return PyLong_FromString(format_wide_integer(bytes, size, text + sizeof text - 1), NULL, 10);
}

static PyObject *decode_decimal(value_reader *reader, const char *bytes, size_t size) {
    char text[96], *end = text + sizeof text, *at = end;
    int32_t exponent = -reader->scale;
    for (int32_t rest = abs(exponent); rest || at == end; rest /= 10) *--at = (char)('0' + rest % 10);
    if (exponent < 0) *--at = '-';
    *--at = 'E';
    at = format_wide_integer(bytes, size, at);
    PyObject *digits = PyUnicode_FromStringAndSize(at, end - at);
    PyObject *decimal = digits ? PyObject_CallFunctionObjArgs(reader->class, digits, NULL) : NULL;
    Py_XDECREF(digits);
    return decimal;
}

/* ---- Bytes and text ---- */

static PyObject *decode_text(value_reader *reader UNUSED, const char *bytes, size_t size) {
    return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)size, NULL);
}

static PyObject *decode_blob(value_reader *reader UNUSED, const char *bytes, size_t size) {
    return PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
}

static PyObject *decode_uuid(value_reader *reader, const char *bytes, size_t size) {
    return PyObject_CallFunction(reader->class, "Oy#", Py_None, bytes, (Py_ssize_t)size);
}

static PyObject *decode_variant(value_reader *reader, const char *bytes, size_t size) {
    if (size >= 2 && bytes[0] == '"' && bytes[size - 1] == '"' && !memchr(bytes, '\\', size))
        return decode_text(reader, bytes + 1, size - 2);
    return call_imported(PY_PARSE_VARIANT, "(s#)", bytes, (Py_ssize_t)size);
}

static PyObject *read_fixed(value_reader *reader, const array *a, int64_t slot) {
    return decode_cached(reader, reader->width ? bytes_at(a, 1, slot, reader->width) : "", (size_t)reader->width);
}

static PyObject *read_string(value_reader *reader, const array *a, int64_t slot) {
    int64_t start = signed_at(a, 1, slot, reader->width), size = signed_at(a, 1, slot + 1, reader->width) - start;
    return decode_cached(reader, size ? bytes_at(a, 2, start, 1) : "", (size_t)size);
}

static PyObject *read_view(value_reader *reader, const array *a, int64_t slot) {
    const char *view = bytes_at(a, 1, slot, 16), *bytes = view + 4;
    int32_t size = LOAD(int32_t, view);
    if (size > 12) bytes = bytes_at(a, 2 + LOAD(int32_t, view + 8), LOAD(int32_t, view + 12), 1);
    return decode_cached(reader, bytes, (size_t)size);
}

/* ---- Times. The stable ABI has no datetime API; the quickest constructor is the one that pickle uses. ---- */

static int64_t floor_divide(int64_t value, int64_t divisor, int64_t *rest) {
    int64_t quotient = value / divisor;
    if ((*rest = value % divisor) >= 0) return quotient;
    *rest += divisor;
    return quotient - 1;
}

/* In years that start in March, so that a leap day comes last. */
static void pack_date(int64_t days, uint8_t state[4]) {
    uint32_t quarters = 4 * (uint32_t)(days + 719468) + 3, century = quarters / 146097;
    quarters = quarters % 146097 | 3;
    uint32_t year = 100 * century + quarters / 1461, fifths = quarters % 1461 / 4 * 5 + 2, month = fifths / 153 + 3;
    if (month > 12) year++, month -= 12;
    memcpy(state, (uint8_t[]){year >> 8, year & 255, month, fifths % 153 / 5 + 1}, 4);
}

static void pack_time(int64_t seconds, int64_t micros, uint8_t state[6]) {
    memcpy(state, (uint8_t[]){seconds / 3600, seconds / 60 % 60, seconds % 60, micros >> 16, micros >> 8, micros}, 6);
}

static PyObject *unpickle(PyObject *class, const uint8_t *state, Py_ssize_t size, PyObject *zone) {
    PyObject *bytes = PyBytes_FromStringAndSize((const char *)state, size);
    PyObject *object = bytes ? PyObject_CallFunctionObjArgs(class, bytes, zone, NULL) : NULL;
    Py_XDECREF(bytes);
    return object;
}

static int64_t split_seconds(const value_reader *reader, const array *a, int64_t slot, int64_t *nanos) {
    int64_t seconds = floor_divide(signed_at(a, 1, slot, reader->width), reader->per_second, nanos);
    *nanos *= NS_PER_SECOND / reader->per_second;
    return seconds;
}

static PyObject *decode_date(value_reader *reader, const char *bytes, size_t size) {
    int64_t rest,
        days = floor_divide(size == 4 ? LOAD(int32_t, bytes) : LOAD(int64_t, bytes), reader->per_second, &rest);
    if (days < MIN_DAY || days > MAX_DAY) return call_imported(PY_RARE_DATE, "(L)", (long long)days);
    uint8_t state[4];
    pack_date(days, state);
    return unpickle(reader->class, state, sizeof state, NULL);
}

static PyObject *read_time(value_reader *reader, const array *a, int64_t slot) {
    int64_t nanos, seconds = split_seconds(reader, a, slot, &nanos);
    if (nanos % 1000 || seconds < 0 || seconds >= SECONDS_PER_DAY)
        return call_imported(PY_RARE_TIME, "(LL)", (long long)seconds, (long long)nanos);
    uint8_t state[6];
    pack_time(seconds, nanos / 1000, state);
    return unpickle(reader->class, state, sizeof state, NULL);
}

static PyObject *read_timestamp(value_reader *reader, const array *a, int64_t slot) {
    int64_t nanos, seconds, days = floor_divide(split_seconds(reader, a, slot, &nanos), SECONDS_PER_DAY, &seconds);
    /* A zone may move the first and last days out of range. */
    if (nanos % 1000 || days <= MIN_DAY || days >= MAX_DAY)
        return call_imported(PY_RARE_TIMESTAMP, "(LLO)", (long long)signed_at(a, 1, slot, 8),
                             (long long)reader->per_second, reader->zone ? reader->zone : Py_None);
    uint8_t state[10];
    pack_date(days, state);
    pack_time(seconds, nanos / 1000, state + 4);
    PyObject *moment = unpickle(reader->class, state, sizeof state, reader->zone);
    if (!moment || !reader->zone || reader->zone == imported(PY_UTC)) return moment;
    PyObject *local = PyObject_CallMethod(reader->zone, "fromutc", "O", moment);
    Py_DECREF(moment);
    return local;
}

static PyObject *span_of(value_reader *reader, int32_t months, int32_t days, int64_t seconds, int64_t nanos) {
    if (months || nanos % 1000 || llabs(days + seconds / SECONDS_PER_DAY) >= MAX_TIMEDELTA_DAYS - 1)
        return call_imported(PY_RARE_INTERVAL, "(iiLL)", months, days, (long long)seconds, (long long)nanos);
    return PyObject_CallFunction(reader->class, "iLi", days, (long long)seconds, (int)(nanos / 1000));
}

static PyObject *read_duration(value_reader *reader, const array *a, int64_t slot) {
    int64_t nanos, seconds = split_seconds(reader, a, slot, &nanos);
    return span_of(reader, 0, 0, seconds, nanos);
}

static PyObject *decode_interval(value_reader *reader, const char *bytes, size_t size) {
    int32_t first = LOAD(int32_t, bytes);
    if (size == 4) return span_of(reader, first, 0, 0, 0);
    int32_t second = LOAD(int32_t, bytes + 4);
    if (size == 8) return span_of(reader, 0, first, second / 1000, second % 1000 * US_PER_SECOND);
    int64_t nanos = LOAD(int64_t, bytes + 8);
    return span_of(reader, first, second, nanos / NS_PER_SECOND, nanos % NS_PER_SECOND);
}

/* ---- Nested values ---- */

static PyObject *list_of(value_reader *items, const array *a, int64_t first, int64_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *item = value_at(items, a, first + i);
        if (!item || PyList_SetItem(list, i, item) < 0) Py_CLEAR(list);
    }
    return list;
}

static PyObject *read_list(value_reader *reader, const array *a, int64_t slot) {
    int64_t first = signed_at(a, 1, slot, reader->width);
    return list_of(reader->children, a->children[0], first, signed_at(a, 1, slot + 1, reader->width) - first);
}

static PyObject *read_list_view(value_reader *reader, const array *a, int64_t slot) {
    return list_of(reader->children, a->children[0], signed_at(a, 1, slot, reader->width),
                   signed_at(a, 2, slot, reader->width));
}

static PyObject *read_fixed_list(value_reader *reader, const array *a, int64_t slot) {
    return list_of(reader->children, a->children[0], slot * reader->width, reader->width);
}

static inline PyObject *read_tuple(value_reader *reader, const array *a, int64_t slot) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)reader->child_count);
    if (!tuple) return NULL;
    /* It can be in no cycle. The collector would find that out, at more cost than that of making it. */
    if (!reader->is_container && reader->child_count) PyObject_GC_UnTrack(tuple);
    for (Py_ssize_t i = 0; i < reader->child_count; i++) {
        PyObject *item = value_at(&reader->children[i], a->children[i], slot);
        if (!item) {
            Py_DECREF(tuple);
            return NULL;
        }
        PyTuple_SetItem(tuple, i, item);
    }
    return tuple;
}

static PyObject *read_struct(value_reader *reader, const array *a, int64_t slot) {
    PyObject *dict = PyDict_New();
    for (int64_t i = 0; dict && i < reader->child_count; i++) {
        PyObject *item = value_at(&reader->children[i], a->children[i], slot);
        if (!item || PyDict_SetItem(dict, reader->children[i].name, item) < 0) Py_CLEAR(dict);
        Py_XDECREF(item);
    }
    return dict;
}

/* Keys that repeat or cannot be hashed leave it a list of pairs. */
static PyObject *read_map(value_reader *reader, const array *a, int64_t slot) {
    PyObject *pairs = read_list(reader, a, slot);
    if (!pairs || reader->children->children[0].is_container) return pairs;
    PyObject *dict = PyDict_New();
    if (dict && PyDict_MergeFromSeq2(dict, pairs, true) < 0) Py_CLEAR(dict);
    bool loses_entries = dict && PyDict_Size(dict) < PyList_Size(pairs);
    Py_DECREF(loses_entries ? dict : pairs);
    return loses_entries ? pairs : dict;
}

static PyObject *read_union(value_reader *reader, const array *a, int64_t slot) {
    uint8_t child = reader->child_of_code[(uint8_t)*bytes_at(a, 0, slot, 1)];
    return value_at(&reader->children[child], a->children[child], reader->width ? signed_at(a, 1, slot, 4) : slot);
}

static PyObject *read_run(value_reader *reader, const array *a, int64_t slot) {
    const array *ends = a->children[0];
    int64_t low = 0;
    for (int64_t high = ends->length - 1; low < high;) {
        int64_t middle = (low + high) / 2;
        if (signed_at(ends, 1, ends->offset + middle, reader->children[0].width) <= slot)
            low = middle + 1;
        else
            high = middle;
    }
    return value_at(&reader->children[1], a->children[1], low);
}

static PyObject *read_entry(value_reader *reader, const array *a, int64_t slot) {
    return value_at(reader->children, a->dictionary, (int64_t)unsigned_at(a, slot, reader->width));
}

/* ---- From a schema to its readers ---- */

/* A format is matched by its start. The number in `width` is replaced where the format has one. */
static const struct {
    const char *format;
    value_reader reader;
    python_name class;
} formats[] = {
    {"n", {read_null, .has_no_bitmap = true}},
    {"b", {read_boolean}},
    {"c", {read_signed, .width = 1}},
    {"s", {read_signed, .width = 2}},
    {"i", {read_signed, .width = 4}},
    {"l", {read_signed, .width = 8}},
    {"C", {read_unsigned, .width = 1}},
    {"S", {read_unsigned, .width = 2}},
    {"I", {read_unsigned, .width = 4}},
    {"L", {read_unsigned, .width = 8}},
    {"e", {read_float, .width = 2}},
    {"f", {read_float, .width = 4}},
    {"g", {read_float, .width = 8}},
    {"u", {read_string, decode_text, 4}},
    {"U", {read_string, decode_text, 8}},
    {"vu", {read_view, decode_text}},
    {"z", {read_string, decode_blob, 4}},
    {"Z", {read_string, decode_blob, 8}},
    {"vz", {read_view, decode_blob}},
    {"w:", {read_fixed, decode_blob}},
    {"d:", {read_fixed, decode_decimal}, PY_DECIMAL},
    {"tdD", {read_fixed, decode_date, 4, 1}, PY_DATE},
    {"tdm", {read_fixed, decode_date, 8, SECONDS_PER_DAY * 1000}, PY_DATE},
    {"tts", {read_time, .width = 4, 1}, PY_TIME},
    {"ttm", {read_time, .width = 4, 1000}, PY_TIME},
    {"ttu", {read_time, .width = 8, US_PER_SECOND}, PY_TIME},
    {"ttn", {read_time, .width = 8, NS_PER_SECOND}, PY_TIME},
    {"tss:", {read_timestamp, .width = 8, 1}, PY_DATETIME},
    {"tsm:", {read_timestamp, .width = 8, 1000}, PY_DATETIME},
    {"tsu:", {read_timestamp, .width = 8, US_PER_SECOND}, PY_DATETIME},
    {"tsn:", {read_timestamp, .width = 8, NS_PER_SECOND}, PY_DATETIME},
    {"tDs", {read_duration, .width = 8, 1}, PY_TIMEDELTA},
    {"tDm", {read_duration, .width = 8, 1000}, PY_TIMEDELTA},
    {"tDu", {read_duration, .width = 8, US_PER_SECOND}, PY_TIMEDELTA},
    {"tDn", {read_duration, .width = 8, NS_PER_SECOND}, PY_TIMEDELTA},
    {"tiM", {read_fixed, decode_interval, 4}, PY_TIMEDELTA},
    {"tiD", {read_fixed, decode_interval, 8}, PY_TIMEDELTA},
    {"tin", {read_fixed, decode_interval, 16}, PY_TIMEDELTA},
    {"+s", {read_struct}},
    {"+l", {read_list, .width = 4, .is_container = true}},
    {"+L", {read_list, .width = 8, .is_container = true}},
    {"+vl", {read_list_view, .width = 4, .is_container = true}},
    {"+vL", {read_list_view, .width = 8, .is_container = true}},
    {"+w:", {read_fixed_list, .is_container = true}},
    {"+m", {read_map, .width = 4, .is_container = true}},
    {"+us:", {read_union, .has_no_bitmap = true}},
    {"+ud:", {read_union, .width = 4, .has_no_bitmap = true}},
    {"+r", {read_run, .has_no_bitmap = true}},
};

static bool set_up_union(value_reader *reader, const char *codes) {
    if (!(reader->child_of_code = PyMem_Calloc(256, 1))) return PyErr_NoMemory();
    for (uint8_t child = 0; *codes; child++) {
        char *end;
        reader->child_of_code[(uint8_t)strtol(codes, &end, 10)] = child;
        codes = *end ? end + 1 : end;
    }
    return true;
}

static bool apply_arguments(value_reader *reader, const struct ArrowSchema *node, const char *arguments) {
    if (reader->read == read_union) return set_up_union(reader, arguments);
    if (reader->read == read_timestamp) return !*arguments || (reader->zone = call_imported(PY_ZONE, "(s)", arguments));
    if (!*arguments) return true;
    char *end;
    reader->width = strtol(arguments, &end, 10);
    if (reader->decode == decode_decimal) {
        reader->scale = (int32_t)strtol(end + 1, &end, 10);
        reader->width = *end ? strtol(end + 1, NULL, 10) / 8 : 16;
        if (reader->width == 16 && !reader->scale && schema_has_metadata(node, SQL_TYPE_KEY, "HUGEINT"))
            reader->decode = decode_hugeint;
    } else if (reader->decode == decode_blob && reader->width == 16 &&
               schema_has_metadata(node, EXTENSION_KEY, "arrow.uuid")) {
        reader->decode = decode_uuid;
        return (reader->class = imported(PY_UUID));
    }
    return true;
}

/* A struct becomes a dict, unless it has no names or one of them repeats. */
static bool name_fields(value_reader *reader, const struct ArrowSchema *node) {
    PyObject *names = PySet_New(NULL);
    for (int64_t i = 0; names && i < node->n_children; i++) {
        PyObject *name = PyUnicode_InternFromString(node->children[i]->name ? node->children[i]->name : "");
        if (!(reader->children[i].name = name) || PySet_Add(names, name) < 0) Py_CLEAR(names);
    }
    if (!names) return false;
    if (PySet_Size(names) < node->n_children || schema_has_metadata(node, SQL_TYPE_KEY, "TUPLE"))
        reader->read = read_tuple;
    else
        reader->is_container = true;
    Py_DECREF(names);
    return true;
}

static bool set_up(value_reader *reader, const struct ArrowSchema *node, bool is_tuple);

static bool set_up_children(value_reader *reader, struct ArrowSchema *const *nodes, int64_t count) {
    if (count && !(reader->children = PyMem_Calloc((size_t)count, sizeof *reader))) return PyErr_NoMemory();
    reader->child_count = count;
    for (int64_t i = 0; i < count; i++) {
        if (!set_up(&reader->children[i], nodes[i], reader->read == read_map)) return false;
        reader->is_container |= reader->children[i].is_container;
    }
    return true;
}

static bool set_up(value_reader *reader, const struct ArrowSchema *node, bool is_tuple) {
    size_t row = 0;
    while (row < COUNT_OF(formats) && (formats[row].format[0] != node->format[0] ||
                                       strncmp(node->format, formats[row].format, strlen(formats[row].format)) != 0))
        row++;
    if (row == COUNT_OF(formats)) return raise_imported(PY_DATA_ERROR, "unknown Arrow type \"%s\"", node->format);
    *reader = formats[row].reader;
    if (node->dictionary) {
        reader->read = read_entry;
        return set_up_children(reader, &node->dictionary, 1);
    }
    if (formats[row].class && !(reader->class = imported(formats[row].class))) return false;
    if (reader->decode == decode_text && schema_has_metadata(node, SQL_TYPE_KEY, "VARIANT")) {
        reader->decode = decode_variant;
        reader->is_container = true;
    }
    if (is_tuple) reader->read = read_tuple;
    return apply_arguments(reader, node, node->format + strlen(formats[row].format)) &&
           set_up_children(reader, node->children, node->n_children) &&
           (reader->read != read_struct || name_fields(reader, node));
}

static void tear_down(value_reader *reader) {
    for (int64_t i = 0; i < reader->child_count; i++) tear_down(&reader->children[i]);
    drop_cache(reader);
    Py_XDECREF(reader->zone);
    Py_XDECREF(reader->name);
    PyMem_Free(reader->child_of_code);
    PyMem_Free(reader->children);
}

value_reader *reader_new(const struct ArrowSchema *schema) {
    value_reader *reader = PyMem_Calloc(1, sizeof *reader);
    if (!reader) return (void *)PyErr_NoMemory();
    if (set_up(reader, schema, true)) return reader;
    reader_free(reader);
    return NULL;
}

void reader_free(value_reader *reader) {
    if (reader) tear_down(reader);
    PyMem_Free(reader);
}

bool reader_append_rows(value_reader *reader, const array *batch, int64_t first, int64_t count, PyObject *list) {
    /* Nothing made here is garbage, yet every few hundred tuples would start a collection. */
    bool was_collecting = PyGC_Disable(), is_ok = true;
    for (int64_t row = first; is_ok && row < first + count; row++) {
        PyObject *tuple = read_tuple(reader, batch, batch->offset + row);
        is_ok = tuple && PyList_Append(list, tuple) == 0;
        Py_XDECREF(tuple);
    }
    if (was_collecting) PyGC_Enable();
    return is_ok;
}
