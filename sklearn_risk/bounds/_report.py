"""The text and HTML forms of a statement, with numbers rounded against it."""

import html
import textwrap
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context, Decimal


class Report:
    """Shows as a headline, perhaps a table, remarks, and a list of assumptions."""

    def _paragraphs(self) -> list[str]:
        raise NotImplementedError

    def _table(self) -> Sequence[Sequence[str]]:
        """Return the headings, then the rows."""
        return ()

    def _conditions(self) -> Sequence[str]:
        return getattr(self, "assumptions", ())

    def __str__(self) -> str:
        lines = [textwrap.fill(line, 79) for line in self._paragraphs()]
        if table := self._table():
            lines.insert(1, _text_table(table))
        if conditions := self._conditions():
            lines.append("This holds provided that:")
            lines += [
                textwrap.fill(line, 79, initial_indent="- ", subsequent_indent="  ")
                for line in conditions
            ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        headline, *rest = map(html.escape, self._paragraphs())
        parts = [f"<p><strong>{headline}</strong></p>"]
        if table := self._table():
            parts.append(_html_table(table))
        parts += [f"<p>{paragraph}</p>" for paragraph in rest]
        if conditions := self._conditions():
            items = "".join(f"<li>{html.escape(x)}</li>" for x in conditions)
            parts.append(f"<p>This holds provided that:</p><ul>{items}</ul>")
        return f"<div>{''.join(parts)}</div>"


def rounded(number: Decimal, digits: int, rounding: str | None) -> Decimal:
    """Round to significant digits in a given direction."""
    return Context(prec=digits, rounding=rounding).plus(number)


def percent(share: float, rounding: str | None = None, unit: str = "%") -> str:
    """Return a share in hundredths, to three digits."""
    # From the shortest repr, so that 0.05 is not rounded up to 5.01%.
    return f"{float(rounded(Decimal(repr(share)) * 100, 3, rounding)):.12g}{unit}"


def confidence(delta: float) -> str:
    """Return 1 - delta as a percentage, rounded down."""
    exact = Context(prec=15, rounding=ROUND_FLOOR).fma(Decimal(repr(delta)), -100, 100)
    return f"{float(rounded(exact, 6, ROUND_FLOOR)):.12g}%"


def _text_table(rows: Sequence[Sequence[str]]) -> str:
    """Align the first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )


def _html_table(rows: Sequence[Sequence[str]]) -> str:
    """Return a table in which every cell stays text."""

    def line(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(x)}</{tag}>' for x in cells)}</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"
