"""What cursors and relations share: reading rows as tuples or as Arrow data, and showing them."""

from __future__ import annotations

from ._errors import ProgrammingError
from ._types import describe_column, type_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    import pandas
    import polars
    import pyarrow

    from ._fletch import Rows
    from ._types import Column

    Row = tuple[Any, ...]

SHOWN_ROWS = 20
_ROWS_PER_BATCH = 65536


class Result:
    """Rows, which can be read in several forms."""

    __slots__ = ()

    def _open_rows(self) -> Rows:
        """For a read that the next one goes on from."""
        raise NotImplementedError

    def _remaining_rows(self) -> Rows:
        """For a read to the end."""
        return self._open_rows()

    def _described_rows(self) -> Rows | None:
        raise NotImplementedError

    @property
    def description(self) -> list[Column] | None:
        """For each column: its name, its SQL type, None, None, a decimal's precision and scale, and None."""
        rows = self._described_rows()
        return [describe_column(field) for field in rows.fields()] or None if rows else None

    @property
    def columns(self) -> list[str]:
        rows = self._described_rows()
        return [field[0] for field in rows.fields()] if rows else []

    @property
    def types(self) -> list[str]:
        rows = self._described_rows()
        return [type_name(field) for field in rows.fields()] if rows else []

    def fetchone(self) -> Row | None:
        rows = self._open_rows().fetch(1)
        return rows[0] if rows else None

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return self._open_rows().fetch(getattr(self, "arraysize", 1) if size is None else size)

    def fetchall(self) -> list[Row]:
        return self._remaining_rows().fetch(None)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The Arrow PyCapsule protocol. As it allows, a requested schema is not followed."""
        return self._remaining_rows().__arrow_c_stream__()

    def to_arrow(self) -> pyarrow.Table:
        return _read_table(self._remaining_rows().take(None))

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self._remaining_rows().take_for_frame())

    def to_pandas(self, **options: Any) -> pandas.DataFrame:
        """The options are those of `pyarrow.Table.to_pandas`. Integers with NULLs stay integers."""
        from ._pandas import to_pandas

        return to_pandas(_read_table(self._remaining_rows().take_for_frame()), options)

    def batches(self, rows: int = _ROWS_PER_BATCH) -> pyarrow.RecordBatchReader:
        """Streams the result in batches of so many rows. Only the last has fewer."""
        import pyarrow

        if rows < 1:
            raise ProgrammingError(f"a batch cannot have {rows} rows")
        source = self._remaining_rows()

        def generate() -> Iterator[pyarrow.RecordBatch]:
            table = _read_table(source.take(rows))
            while table.num_rows:
                yield from table.slice(0, rows).combine_chunks().to_batches()
                table = table.slice(min(rows, table.num_rows))
                if table.num_rows < rows:
                    table = pyarrow.concat_tables([table, _read_table(source.take(rows - table.num_rows))])

        return pyarrow.RecordBatchReader.from_batches(pyarrow.schema(source), generate())

    # DuckDB's names.
    arrow = to_arrow_table = fetch_arrow_table = to_arrow
    df = to_df = fetchdf = fetch_df = to_pandas
    pl = to_polars
    to_arrow_reader = fetch_record_batch = batches


def _read_table(rows: Rows) -> pyarrow.Table:
    import pyarrow

    return pyarrow.RecordBatchReader.from_stream(rows).read_all()
