"""The first rows of a result as a table, in text or HTML."""

from html import escape
from unicodedata import combining, east_asian_width

from ._fletch import Rows
from ._result import SHOWN_ROWS
from ._types import NUMBER, type_name

_MAX_CELL_CHARACTERS = 60


def _cell(value: object) -> str:
    if value is None or isinstance(value, bool):
        return "NULL" if value is None else str(value).lower()
    text = str(value)
    if len(text) > _MAX_CELL_CHARACTERS:
        text = text[: _MAX_CELL_CHARACTERS - 1] + "…"
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def _width(text: str) -> int:
    return sum(0 if combining(character) else 2 if east_asian_width(character) in "WF" else 1 for character in text)


class Preview:
    """Looks at rows without using them up."""

    def __init__(self, rows: Rows) -> None:
        fields, first = rows.fields(), rows.peek(SHOWN_ROWS + 1)
        self.head = [[_cell(field[0]) for field in fields], [_cell(type_name(field)) for field in fields]]
        self.body = [[_cell(value) for value in row] for row in first[:SHOWN_ROWS]]
        self.is_number = [type_name(field) == NUMBER for field in fields]
        self.footer = f"{len(first)} row{'' if len(first) == 1 else 's'}"
        if len(first) > SHOWN_ROWS:
            self.footer = f"the first {SHOWN_ROWS} rows"

    def text(self) -> str:
        widths = [max(map(_width, column)) for column in zip(*self.head, *self.body, strict=True)]

        def line(cells: list[str]) -> str:
            padded = (
                " " * (width - _width(cell)) + cell if is_number else cell + " " * (width - _width(cell))
                for cell, width, is_number in zip(cells, widths, self.is_number, strict=True)
            )
            return f"│ {' │ '.join(padded)} │"

        def rule(left: str, middle: str, right: str) -> str:
            return left + middle.join("─" * (width + 2) for width in widths) + right

        lines = [rule(*"┌┬┐"), *map(line, self.head), rule(*"├┼┤"), *map(line, self.body), rule(*"└┴┘"), self.footer]
        return "\n".join(lines)

    def html(self) -> str:
        def lines(tag: str, rows: list[list[str]]) -> str:
            return "".join(f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>" for row in rows)

        head, body = lines("th", self.head[:1]) + lines("td", self.head[1:]), lines("td", self.body)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><small>{self.footer}</small>"
