/* Strings of bits. A BIT is the text of its digits, and the lowest bit of a digit's byte is its value. */
#include "function/cast.h"
#include "function/text/text.h"

ALWAYS_INLINE fletch_status combine(const fn_call *call, char op, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice a = text_arg(call, 0, row), b = text_arg(call, call->arg_count - 1, row);
        if (a.size != b.size) return FN_FAIL(call, "cannot combine %zu bits with %zu", a.size, b.size);
        char *digits;
        TRY(text_alloc(call, a.size, &digits));
        for (size_t i = 0; i < a.size; i++) {
            int x = a.data[i] & 1, y = b.data[i] & 1;
            digits[i] = (char)('0' + (op == '&' ? x & y : op == '|' ? x | y : op == '^' ? x ^ y : !x));
        }
        text_set(out, row, (slice){digits, a.size});
    }
    return FLETCH_OK;
}

static fletch_status bits_and(const fn_call *call, vec *out) { return combine(call, '&', out); }
static fletch_status bits_or(const fn_call *call, vec *out) { return combine(call, '|', out); }
static fletch_status bits_xor(const fn_call *call, vec *out) { return combine(call, '^', out); }
static fletch_status bits_not(const fn_call *call, vec *out) { return combine(call, '~', out); }

/* `count` bits, all zero but for `kept`, which starts at `offset`. */
static fletch_status set_among_zeros(const fn_call *call, size_t count, slice kept, size_t offset, vec *out,
                                     uint32_t row) {
    char *digits;
    TRY(text_alloc(call, count, &digits));
    text_put((char *)memset(digits, '0', count) + offset, kept);
    text_set(out, row, (slice){digits, count});
    return FLETCH_OK;
}

static fletch_status shift(const fn_call *call, bool is_left, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice bits = text_arg(call, 0, row);
        long long wanted = integer_arg(call, 1, row);
        if (wanted < 0 && is_left) return FN_FAIL(call, "cannot shift left by %lld bits", wanted);
        size_t count = MIN((uint64_t)wanted, bits.size);
        slice kept = {bits.data + (is_left ? count : 0), bits.size - count};
        TRY(set_among_zeros(call, bits.size, kept, is_left ? 0 : count, out, row));
    }
    return FLETCH_OK;
}

static fletch_status shift_left(const fn_call *call, vec *out) { return shift(call, true, out); }
static fletch_status shift_right(const fn_call *call, vec *out) { return shift(call, false, out); }

static fletch_status bitstring(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice bits = text_arg(call, 0, row);
        long long count = integer_arg(call, 1, row);
        if (count < (long long)bits.size) return FN_FAIL(call, "cannot fit %zu bits in %lld", bits.size, count);
        TRY(set_among_zeros(call, (size_t)count, bits, (size_t)count - bits.size, out, row));
    }
    return FLETCH_OK;
}

static fletch_status index_arg(const fn_call *call, uint32_t row, size_t *out) {
    long long index = integer_arg(call, 1, row);
    size_t count = text_arg(call, 0, row).size;
    *out = (size_t)index;
    return (uint64_t)index < count ? FLETCH_OK
                                   : FN_FAIL(call, "there is no bit %lld among %zu, which count from 0", index, count);
}

static fletch_status get_bit(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        size_t index;
        TRY(index_arg(call, row, &index));
        VEC_DATA(out, int32_t)[row] = text_arg(call, 0, row).data[index] & 1;
    }
    return FLETCH_OK;
}

static fletch_status set_bit(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice bits = text_arg(call, 0, row);
        long long value = integer_arg(call, 2, row);
        if (value != 0 && value != 1) return FN_FAIL(call, "a bit is 0 or 1, not %lld", value);
        size_t index;
        char *digits;
        TRY(index_arg(call, row, &index));
        TRY(text_alloc(call, bits.size, &digits));
        text_put(digits, bits);
        digits[index] = (char)('0' + value);
        text_set(out, row, (slice){digits, bits.size});
    }
    return FLETCH_OK;
}

static fletch_status count_ones(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        slice bits = text_arg(call, 0, row);
        int64_t count = 0;
        for (size_t i = 0; i < bits.size; i++) count += bits.data[i] & 1;
        VEC_DATA(out, int64_t)[row] = count;
    }
    return FLETCH_OK;
}

static fletch_status count_octets(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) VEC_DATA(out, int64_t)[row] = (int64_t)((text_arg(call, 0, row).size + 7) / 8);
    return FLETCH_OK;
}

static expr *bind_bitstring(builder *b, expr *call) {
    if (call->args[0]->type->id == TYPE_VARCHAR) call->args[0] = expr_cast(b, call->args[0], call->type, CAST_EXACT);
    call->args[0] = expr_coerce(b, call->args[0], call->type);
    return call;
}

static expr *bind_position(builder *b, expr *call) {
    text_bind_as_text(b, call);
    return EXPR_CALL_OF(b, "strpos", call->args[1], call->args[0]);
}

/* These share their names with functions of text and numbers, which get any call that has no BIT. */
static int cost_for_bits(const fn_def *function, expr *const *args, size_t arg_count) {
    bool has_bits = args[0]->type->id == TYPE_BIT || args[arg_count - 1]->type->id == TYPE_BIT;
    return has_bits ? fn_params_cost(function->params, false, args, arg_count) : -1;
}

static const fn_def functions[] = {
    {"bitstring",
     {TYPE_ANY, TYPE_BIGINT},
     TYPE_BIT,
     bitstring,
     bind_bitstring,
     .usage = "bitstring(bits, length)",
     .about =
         "A BIT with zeros before it, up to a length; the bitwise operators, `length` and `bit_count` take a BIT too.",
     .example = "bitstring('101', 6) << 1",
     .example_result = "001010"},
    {"get_bit",
     {TYPE_BIT, TYPE_BIGINT},
     TYPE_INTEGER,
     get_bit,
     .usage = "get_bit(bits, index)",
     .about = "One bit; the leftmost has index 0.",
     .example = "get_bit('0100'::BIT, 1)",
     .example_result = "1"},
    {"set_bit",
     {TYPE_BIT, TYPE_BIGINT, TYPE_BIGINT},
     TYPE_BIT,
     set_bit,
     .usage = "set_bit(bits, index, value)",
     .about = "The bits with one of them changed.",
     .example = "set_bit('0100'::BIT, 3, 1)",
     .example_result = "0101"},
    {"bit_position",
     {TYPE_BIT, TYPE_BIT},
     TYPE_BIGINT,
     .bind = bind_position,
     .usage = "bit_position(part, bits)",
     .about = "Where a run of bits first comes, from 1; or 0.",
     .example = "bit_position('11'::BIT, '0110'::BIT)",
     .example_result = "2"},
    {"&", {TYPE_BIT, TYPE_BIT}, TYPE_BIT, bits_and, .cost = cost_for_bits},
    {"|", {TYPE_BIT, TYPE_BIT}, TYPE_BIT, bits_or, .cost = cost_for_bits},
    {"xor", {TYPE_BIT, TYPE_BIT}, TYPE_BIT, bits_xor, .cost = cost_for_bits},
    {"~", {TYPE_BIT}, TYPE_BIT, bits_not, .cost = cost_for_bits},
    {"<<", {TYPE_BIT, TYPE_BIGINT}, TYPE_BIT, shift_left, .cost = cost_for_bits},
    {">>", {TYPE_BIT, TYPE_BIGINT}, TYPE_BIT, shift_right, .cost = cost_for_bits},
    {"bit_count", {TYPE_BIT}, TYPE_BIGINT, count_ones, .cost = cost_for_bits},
    {"length len char_length character_length", {TYPE_BIT}, TYPE_BIGINT, text_count_bytes, .cost = cost_for_bits},
    {"bit_length", {TYPE_BIT}, TYPE_BIGINT, text_count_bytes, .cost = cost_for_bits},
    {"octet_length", {TYPE_BIT}, TYPE_BIGINT, count_octets, .cost = cost_for_bits},
};

const fn_family bit_functions = {"Strings of bits", functions, COUNT_OF(functions)};
