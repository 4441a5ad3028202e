"""Edits a Parquet file's metadata, to make the files of other writers, and damaged ones.

A Thrift struct is a dict from each field's id to a list of its wire type and its value. A Thrift list is a list of its
items' wire type and the items.
"""

import io

TRUE, FALSE, I8, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT = 1, 2, 3, 4, 5, 6, 7, 8, 9, 12


def read_varint(source):
    value = shift = 0
    while (byte := source.read(1)[0]) >= 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def decode(source, wire=STRUCT):
    if wire in (I16, I32, I64):
        zigzag = read_varint(source)
        return zigzag >> 1 ^ -(zigzag & 1)
    if wire == LIST:
        count, inner = divmod(source.read(1)[0], 16)
        return [inner, [decode(source, inner) for _ in range(read_varint(source) if count == 15 else count)]]
    if wire != STRUCT:
        return source.read(read_varint(source) if wire == BINARY else 8 if wire == DOUBLE else 1)
    fields, number = {}, 0
    while header := source.read(1)[0]:
        step, inner = divmod(header, 16)
        number = number + step if step else decode(source, I16)
        fields[number] = [inner, b"" if inner in (TRUE, FALSE) else decode(source, inner)]
    return fields


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def encode(value, wire=STRUCT):
    if wire in (I16, I32, I64):
        return varint(2 * value if value >= 0 else -2 * value - 1)
    if wire == LIST:
        inner, items = value
        return bytes([0xF0 | inner]) + varint(len(items)) + b"".join(encode(item, inner) for item in items)
    if wire != STRUCT:
        return varint(len(value)) + value if wire == BINARY else value
    fields = (bytes([inner]) + encode(number, I16) + encode(item, inner) for number, (inner, item) in value.items())
    return b"".join(fields) + b"\0"


def with_footer(body, footer):
    return bytes(body) + footer + len(footer).to_bytes(4, "little") + b"PAR1"


class Editor:
    """A file's bytes before the footer, and the footer. Leaving a `with` block writes them back."""

    def __init__(self, path):
        data = path.read_bytes()
        start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
        self.path, self.body, self.footer = path, bytearray(data[:start]), decode(io.BytesIO(data[start:]))
        self.schema = self.footer[2][1][1]
        self.groups = self.footer[4][1][1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.path.write_bytes(with_footer(self.body, encode(self.footer)))

    def chunk(self, group, column):
        return self.groups[group][1][1][1][column]

    def column(self, group, column):
        return self.chunk(group, column)[3][1]

    def struct_at(self, offset):
        return decode(io.BytesIO(self.body[offset:]))

    def spoil(self, offset, size):
        self.body[offset : offset + size] = b"\xff" * size

    def spoil_groups(self, kept):
        """Makes every row group but those unreadable, so that an answer proves that it was skipped."""
        for group in set(range(len(self.groups))) - set(kept):
            for chunk in self.groups[group][1][1][1]:
                column = chunk[3][1]
                self.spoil(column.get(11, column[9])[1], column[7][1])

    def spoil_pages(self, column, kept):
        """The same for the data pages of a column of the first row group, but for their headers."""
        for number, page in enumerate(self.struct_at(self.chunk(0, column)[4][1])[1][1][1]):
            if number not in kept:
                size = self.struct_at(page[1][1])[3][1]
                self.spoil(page[1][1] + page[2][1] - size, size)
