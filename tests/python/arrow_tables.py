"""Seeded random pyarrow tables with every Arrow type."""

import decimal
import itertools
import json
import random

import pyarrow as pa

decimal.getcontext().prec = 80
WORDS = ["", "a", "é", "twelve bytes", "thirteen byte", "日本語のテキスト", "🦆" * 9, "x" * 70]
UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
INTEGERS = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
MEMBERS = [pa.field("n", pa.int32()), pa.field("s", pa.string()), pa.field("l", pa.list_(pa.bool_()))]

SCALARS = [
    pa.null(),
    pa.bool_(),
    *INTEGERS,
    *(pa.float16(), pa.float32(), pa.float64()),
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(3), pa.binary(20)),
    *(pa.decimal32(9, 2), pa.decimal64(18, 0), pa.decimal128(5, 5), pa.decimal128(38, 10), pa.decimal128(6, -3)),
    *(pa.decimal256(12, 3), pa.decimal256(30, 3), pa.decimal256(76, 20)),
    *(pa.date32(), pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")),
    *(pa.timestamp(unit, zone) for unit in UNITS for zone in (None, "Europe/Paris")),
    *(pa.duration(unit) for unit in UNITS),
    pa.month_day_nano_interval(),
    pa.uuid(),
    pa.json_(),
    pa.opaque(pa.binary(), "geometry", "postgis"),
]
NESTED = [
    *(make(pa.string()) for make in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)),
    pa.list_(pa.field("inner", pa.list_(pa.int16(), 3))),
    pa.list_(pa.struct([("a", pa.string_view()), ("b", pa.bool_())]), 2),
    pa.struct([("a", pa.int64()), ("b", pa.struct([("c", pa.string()), ("d", pa.list_(pa.float64()))]))]),
    pa.map_(pa.string(), pa.list_(pa.int32())),
    pa.map_(pa.int32(), pa.string(), keys_sorted=True),
    pa.dictionary(pa.int8(), pa.string()),
    pa.dictionary(pa.uint32(), pa.decimal256(50, 2)),
    pa.dictionary(pa.int64(), pa.list_(pa.dictionary(pa.int16(), pa.string()))),
    pa.struct([("d", pa.dictionary(pa.int32(), pa.large_string())), ("r", pa.run_end_encoded(pa.int32(), pa.int8()))]),
    pa.run_end_encoded(pa.int16(), pa.string()),
    pa.run_end_encoded(pa.int64(), pa.list_(pa.int32())),
    pa.sparse_union(MEMBERS, [5, 2, 9]),
    pa.dense_union(MEMBERS, [7, 0, 1]),
    pa.list_(pa.dense_union(MEMBERS)),
    pa.fixed_shape_tensor(pa.float32(), [2, 2]),
]


def random_value(rng, t):
    types = pa.types
    if types.is_boolean(t):
        return rng.random() < 0.5
    if types.is_integer(t):
        return rng.getrandbits(t.bit_width) - (2 ** (t.bit_width - 1) if types.is_signed_integer(t) else 0)
    if types.is_floating(t):
        return rng.choice([rng.randint(-2000, 2000) / 16, float("inf"), 2.0**-24])
    if types.is_decimal(t):
        return decimal.Decimal(rng.randrange(1 - 10**t.precision, 10**t.precision)).scaleb(-t.scale)
    if types.is_date(t):
        return rng.randint(-99999, 99999) * (86_400_000 if types.is_date64(t) else 1)
    if types.is_time(t):
        return rng.randrange(86400 * UNITS[t.unit])
    if types.is_timestamp(t):
        return rng.randint(-9 * 10**9 * UNITS[t.unit], 9 * 10**9 * UNITS[t.unit])
    if types.is_duration(t):
        return random_value(rng, pa.int64())
    if types.is_interval(t):
        return tuple(random_value(rng, part) for part in (pa.int32(), pa.int32(), pa.int64()))
    if types.is_fixed_size_binary(t):
        return rng.randbytes(t.byte_width)
    if t in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return rng.randbytes(rng.choice([0, 5, 12, 13, 40]))
    return None if types.is_null(t) else rng.choice(WORDS) + rng.choice(WORDS[:3])


def random_offsets(rng, nulls, offset_type):
    return pa.array([0, *itertools.accumulate(0 if null else rng.randrange(4) for null in nulls)], offset_type)


def random_list(rng, t, nulls):
    mask, count = pa.array(nulls, pa.bool_()), len(nulls)
    if pa.types.is_fixed_size_list(t):
        return pa.FixedSizeListArray.from_arrays(
            random_array(rng, t.value_type, count * t.list_size), type=t, mask=mask
        )
    if pa.types.is_list_view(t) or pa.types.is_large_list_view(t):
        kind = pa.ListViewArray if pa.types.is_list_view(t) else pa.LargeListViewArray
        offsets, sizes = [rng.randint(0, 5 * count) for _ in nulls], [rng.randrange(4) for _ in nulls]
        return kind.from_arrays(offsets, sizes, random_array(rng, t.value_type, 5 * count + 3), type=t, mask=mask)
    offsets = random_offsets(rng, nulls, pa.int64() if pa.types.is_large_list(t) else pa.int32())
    total = offsets[-1].as_py()
    if pa.types.is_map(t):
        keys = pa.array(range(total)).cast(t.key_type)
        return pa.MapArray.from_arrays(offsets, keys, random_array(rng, t.item_type, total), type=t, mask=mask)
    kind = pa.LargeListArray if pa.types.is_large_list(t) else pa.ListArray
    return kind.from_arrays(offsets, random_array(rng, t.value_type, total), type=t, mask=mask)


def random_union(rng, t, count):
    codes = pa.array([rng.choice(t.type_codes) for _ in range(count)], pa.int8())
    members, names = [random_array(rng, member.type, count) for member in t], [member.name for member in t]
    if t.mode == "sparse":
        return pa.UnionArray.from_sparse(codes, members, names, t.type_codes)
    return pa.UnionArray.from_dense(codes, pa.array(range(count), pa.int32()), members, names, t.type_codes)


def random_array(rng, t, count):
    null_share = rng.choice([0, 0.2, 0.2])
    nulls = [rng.random() < null_share for _ in range(count)]
    if t == pa.json_():
        texts = [None if null else json.dumps({"k": rng.choice(WORDS)}) for null in nulls]
        return pa.ExtensionArray.from_storage(t, pa.array(texts, pa.string()))
    if isinstance(t, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(t, random_array(rng, t.storage_type, count))
    if pa.types.is_dictionary(t):
        codes = pa.array([None if null else rng.randrange(20) for null in nulls], t.index_type)
        return pa.DictionaryArray.from_arrays(codes, random_array(rng, t.value_type, 20))
    if pa.types.is_run_end_encoded(t):
        ends = pa.array([end for end in range(1, count + 1) if end == count or rng.random() < 0.3], t.run_end_type)
        return pa.RunEndEncodedArray.from_arrays(ends, random_array(rng, t.value_type, len(ends)))
    if pa.types.is_union(t):
        return random_union(rng, t, count)
    if pa.types.is_struct(t):
        fields = [random_array(rng, field.type, count) for field in t]
        return pa.StructArray.from_arrays(fields, fields=list(t), mask=pa.array(nulls, pa.bool_()))
    if pa.types.is_nested(t):
        return random_list(rng, t, nulls)
    return pa.array([None if null else random_value(rng, t) for null in nulls], t)


def random_table(seed, count, types=(*SCALARS, *NESTED)):
    """Its first column, `row`, counts the rows."""
    rng = random.Random(seed)
    fields = [pa.field(f"c{i}", t, metadata={"seed": str(seed)}) for i, t in enumerate(types)]
    schema = pa.schema([pa.field("row", pa.int32(), nullable=False), *fields], metadata={"made by": "a test"})
    return pa.table([pa.array(range(count), pa.int32()), *(random_array(rng, t, count) for t in types)], schema=schema)


def values_of(column):
    """As Python values, with times as their integers, of which Python's own types hold too few."""
    if pa.types.is_temporal(column.type) and not pa.types.is_interval(column.type):
        column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return column.to_pylist()
