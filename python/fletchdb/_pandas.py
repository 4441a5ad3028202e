"""Arrow tables as pandas frames. By itself pyarrow makes floats of integers that have NULLs, which rounds them."""

from typing import Any

import pandas
import pyarrow


def _exact_column(column: pyarrow.ChunkedArray, field: pyarrow.Field) -> Any:
    """None if pyarrow's own conversion will do."""
    if (field.metadata or {}).get(b"fletch:type") == b"HUGEINT":
        return pandas.Series([None if value is None else int(value) for value in column.to_pylist()], dtype=object)
    if column.null_count and (pyarrow.types.is_integer(column.type) or pyarrow.types.is_boolean(column.type)):
        name = "boolean" if pyarrow.types.is_boolean(column.type) else str(column.type).title().replace("Ui", "UI")
        return column.to_pandas(types_mapper=lambda _: pandas.api.types.pandas_dtype(name))
    return None


def to_pandas(table: pyarrow.Table, options: dict[str, Any]) -> pandas.DataFrame:
    # A frame that was the input left metadata, which would make an index of some of the result's columns.
    table = table.replace_schema_metadata()
    exact = {}
    if "types_mapper" not in options:
        for index, field in enumerate(table.schema):
            if (column := _exact_column(table.column(index), field)) is not None:
                exact[index] = column
    names = table.column_names
    others = table.select([index for index in range(len(names)) if index not in exact])
    frame = others.to_pandas(**{"integer_object_nulls": True, **options})
    for index, column in exact.items():
        frame.insert(index, names[index], column, allow_duplicates=True)
    return frame
