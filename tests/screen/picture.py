"""Turns what `tmux capture-pane -e` prints into an SVG."""

import dataclasses
import html
import itertools
import re
import unicodedata
from typing import Iterator

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 18, 12
FOREGROUND, BACKGROUND = "#d8d8d8", "#16181d"
BASIC = (
    "000000 cd3131 0dbc79 e5e510 2472c8 bc3fbc 11a8cd e5e5e5 "
    "666666 f14c4c 23d18b f5f543 3b8eea d670d6 29b8db ffffff"
).split()

# Drawn as rectangles (x, y, width, height, in cells), since fonts leave gaps between them.
SHAPES: dict[str, list[tuple[float, float, float, float]]] = {
    **{c: [(0.0, 1 - n / 8, 1.0, n / 8)] for n, c in enumerate("▁▂▃▄▅▆▇█", 1)},
    "▏": [(0, 0, 0.125, 1)],
    "╸": [(0, 0.44, 0.5, 0.17)],
    "─": [(0, 0.5, 1, 0.06)],
    "━": [(0, 0.44, 1, 0.17)],
    "═": [(0, 0.39, 1, 0.06), (0, 0.61, 1, 0.06)],
    "│": [(0.44, 0, 0.12, 1)],
    "├": [(0.44, 0, 0.12, 1), (0.44, 0.5, 0.56, 0.06)],
    "└": [(0.44, 0, 0.12, 0.56), (0.44, 0.5, 0.56, 0.06)],
    "┬": [(0.44, 0.5, 0.12, 0.5), (0, 0.5, 1, 0.06)],
}


@dataclasses.dataclass(frozen=True)
class Style:
    """Colours are indices into xterm's 256; None is the terminal's own."""

    foreground: int | None = None
    background: int | None = None
    emphasis: frozenset[int] = frozenset()  # SGR codes: 1 bold, 2 dim, 3 italic, 4 under, 7 reverse

    def after(self, sequence: str) -> "Style":
        fore, back, emphasis = self.foreground, self.background, set(self.emphasis)
        codes = iter(int(code or 0) for code in sequence.split(";"))
        for code in codes:
            if code == 0:
                fore, back, emphasis = None, None, set()
            elif code < 10:
                emphasis.add(code)
            elif code // 10 in (3, 9):
                fore = _colour(code, codes)
            elif code // 10 in (4, 10):
                back = _colour(code, codes)
        return Style(fore, back, frozenset(emphasis))

    def paints(self) -> tuple[str, str]:
        pair = _rgb(self.foreground, FOREGROUND), _rgb(self.background, BACKGROUND)
        return (pair[1], pair[0]) if 7 in self.emphasis else pair


def _colour(code: int, rest: Iterator[int]) -> int | None:
    if code % 10 == 8:
        return next(itertools.islice(rest, 1, None))
    return None if code % 10 == 9 else code % 10 + (8 if code >= 90 else 0)


def _rgb(colour: int | None, otherwise: str) -> str:
    if colour is None:
        return otherwise
    if colour < 16:
        return "#" + BASIC[colour]
    if colour >= 232:
        return "#" + f"{8 + 10 * (colour - 232):02x}" * 3
    steps = ((colour - 16) // 36, (colour - 16) // 6 % 6, (colour - 16) % 6)
    return "#" + "".join(f"{55 + 40 * step if step else 0:02x}" for step in steps)


def cells(capture: str) -> list[list[tuple[str, Style]]]:
    """Each row's characters with their styles. A wide character is followed by an empty cell."""
    rows: list[list[tuple[str, Style]]] = []
    style = Style()
    for line in capture.splitlines():
        rows.append([])
        for sequence, character in re.findall(r"\x1b\[([0-9;]*)m|(.)", line):
            if not character:
                style = style.after(sequence)
            elif not unicodedata.combining(character):
                rows[-1].append((character, style))
                if unicodedata.east_asian_width(character) in "WF":
                    rows[-1].append(("", style))
    return rows


def _rectangle(x: float, y: float, width: float, height: float, fill: str, more: str = "") -> str:
    place = f'x="{x * CELL_WIDTH:g}" y="{y * CELL_HEIGHT:g}"'
    size = f'width="{width * CELL_WIDTH:g}" height="{height * CELL_HEIGHT:g}"'
    return f'<rect {place} {size} fill="{fill}"{more}/>'


def _run(x: int, y: int, characters: list[str], style: Style) -> Iterator[str]:
    ink, paper = style.paints()
    faded = ' opacity=".55"' if 2 in style.emphasis else ""
    if paper != BACKGROUND:
        yield _rectangle(x, y, len(characters), 1, paper)
    if 4 in style.emphasis:
        yield _rectangle(x, y + 0.9, len(characters), 0.06, ink, faded)
    font = ' font-weight="bold"' * (1 in style.emphasis)
    font += ' font-style="italic"' * (3 in style.emphasis)
    for kind, group in itertools.groupby(characters, lambda c: c if c in SHAPES or c == " " else 0):
        text = list(group)
        for left, top, width, height in SHAPES.get(str(kind), []):
            for offset, count in enumerate([len(text)] if width == 1 else [1] * len(text)):
                yield _rectangle(x + offset + left, y + top, width * count, height, ink, faded)
        if not kind:
            place = f'x="{x * CELL_WIDTH}" y="{y * CELL_HEIGHT + 14}"'
            look = f'textLength="{len(text) * CELL_WIDTH}" fill="{ink}"{font}{faded}'
            yield f"<text {place} {look}>{html.escape(''.join(text))}</text>"
        x += len(text)


def svg(capture: str, width: int) -> str:
    rows = cells(capture)
    size = f'width="{width * CELL_WIDTH + 2 * MARGIN}" '
    size += f'height="{len(rows) * CELL_HEIGHT + 2 * MARGIN}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} shape-rendering="crispEdges" '
        'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="15">',
        f'<rect {size} rx="8" fill="{BACKGROUND}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})">',
    ]
    for y, row in enumerate(rows):
        x, parts = 0, list[str]()
        for style, group in itertools.groupby(row, lambda cell: cell[1]):
            characters = [character for character, _ in group]
            parts += _run(x, y, characters, style)
            x += len(characters)
        lines.append("".join(parts))
    return "\n".join([*lines, "</g></svg>\n"])
