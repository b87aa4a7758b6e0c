"""The trace table, and its forms: text, HTML, a data frame."""

import html
from collections.abc import Iterator
from typing import Any

from ..errors import bad_input
from ..extras import require
from .formulas import value_text
from .graph import draw_graph
from .passes import is_finite
from .rows import NonFinite, Row

MAX_ROWS = 40
COLUMNS = ("name", "formula", "operation", "parents", "value", "partials", "tangent", "adjoint", "line")
_RIGHT_ALIGNED = ("value", "tangent", "adjoint")
_SOURCE_WIDTH = 48


def _cells(row: Row) -> list[str]:
    source = row.site.text if len(row.site.text) <= _SOURCE_WIDTH else row.site.text[: _SOURCE_WIDTH - 3] + "..."
    return [
        row.name,
        row.formula,
        row.operation,
        ", ".join(row.parents),
        value_text(row.value),
        ", ".join(value_text(slope) for slope in row.partials if slope is not None),
        value_text(row.tangent),
        value_text(row.adjoint),
        f"{row.site.line}: {source}".removesuffix(": "),
    ]


class TraceTable:
    """The rows of one call, in the order in which they ran. Index it by position or by name."""

    def __init__(self, rows: list[Row], value: Any, reverse_culprit: Row | None, note: str) -> None:
        self.rows, self.value, self.note = rows, value, note
        self._reverse_culprit = reverse_culprit

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, key: int | slice | str) -> Any:
        if not isinstance(key, str):
            return self.rows[key]
        for row in self.rows:
            if key == row.name or (key == row.formula and row.operation == "input"):
                return row
        raise KeyError(f"{key!r} is neither an input nor one of the rows v1 to v{len(self)}")

    def first_non_finite(self) -> NonFinite | None:
        """The first NaN or infinity among the values, or else on the way back; None if there is none."""
        for row in self.rows:
            if not is_finite(row.value):
                return NonFinite(row, "forward")
        for row in reversed(self.rows):
            if row is self._reverse_culprit or not is_finite(row.adjoint):
                return NonFinite(row, "reverse")
        return None

    def to_pandas(self) -> Any:
        """Every row, with its numbers and arrays as they are, in a data frame indexed by name."""
        records = [
            (*(getattr(row, column) for column in COLUMNS[:-1]), row.site.line, row.site.text, row.site.file)
            for row in self.rows
        ]
        return require("pandas", "teach").DataFrame(records, columns=[*COLUMNS, "source", "file"]).set_index("name")

    def graph(self, ax: Any = None, rows: slice = slice(MAX_ROWS)) -> Any:
        """Draw the computation graph, with values going forward and adjoints coming back. Returns the axes."""
        if not (shown := self.rows[rows]):
            raise bad_input(f"rows={rows} selects none of the {len(self)} rows.", "Use a slice such as slice(0, 20).")
        title = f"{shown[0].name} to {shown[-1].name}, of {len(self)} rows" if len(shown) < len(self) else ""
        return draw_graph(shown, title, ax)

    def _lines(self, max_rows: int | None) -> list[list[str] | str]:
        """The cells of each row that is shown, and remarks that span the table."""
        hidden = 0 if max_rows is None else max(len(self) - max_rows, 0)
        tail = (len(self) - hidden) // 2
        first, last = self.rows[: len(self) - hidden - tail], self.rows[len(self) - tail :]
        gap = [f"... {hidden:,} more row{'s' * (hidden > 1)} ..."] if hidden else []
        return [*map(_cells, first), *gap, *map(_cells, last), *([self.note] if self.note else [])]

    def to_text(self, max_rows: int | None = MAX_ROWS) -> str:
        """Aligned columns. The middle of a longer table is left out, unless `max_rows` is None."""
        lines = [list(COLUMNS), *self._lines(max_rows)]
        widths = [max(map(len, column)) for column in zip(*(line for line in lines if isinstance(line, list)))]
        lines.insert(1, ["-" * width for width in widths])

        def aligned(cells: list[str]) -> str:
            padded = (
                cell.rjust(width) if column in _RIGHT_ALIGNED else cell.ljust(width)
                for column, cell, width in zip(COLUMNS, cells, widths)
            )
            return "  ".join(padded).rstrip()

        return "\n".join(line if isinstance(line, str) else aligned(line) for line in lines)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        def tagged(tag: str, cells: list[str] | str) -> str:
            if isinstance(cells, str):
                return f'<tr><td colspan="{len(COLUMNS)}" style="text-align:left">{_escaped(cells)}</td></tr>'
            sides = ("right" if column in _RIGHT_ALIGNED else "left" for column in COLUMNS)
            parts = (f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>' for side, cell in zip(sides, cells))
            return f"<tr>{''.join(parts)}</tr>"

        body = "\n".join(tagged("td", line) for line in self._lines(MAX_ROWS))
        return (
            '<table style="font-family:monospace;white-space:nowrap">\n'
            f"<thead>{tagged('th', list(COLUMNS))}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"
        )


def _escaped(text: str) -> str:
    """A notebook would also typeset what stands between two dollar signs of one element."""
    return html.escape(text).replace("$", "<span>$</span>")
