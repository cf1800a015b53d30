"""Draws docs/speed.svg from the ratios in docs/performance.md.

Usage: python bench/chart.py
"""

import math
import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
# Each panel is the first table under a heading, with the goal for its geometric mean.
PANELS = [("The six core jobs", "Spark", 20), ("Nexmark", "Flink", 3)]
WIDTH, LABELS, ROW = 640, 110, 17
LEAST, MOST = 0.5, 64


def ratios(page: str, heading: str) -> list[tuple[str, float]]:
    table = page.partition(f"## {heading}")[2].partition("\n|---")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| (\S+) \|.*?\| ([\d.]+)x \|", table, re.MULTILINE)
    return [(name, float(ratio)) for name, ratio in rows]


def place(ratio: float) -> int:
    share = math.log(min(max(ratio, LEAST), MOST) / LEAST) / math.log(MOST / LEAST)
    return round(LABELS + share * (WIDTH - LABELS - 50))


def text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'


def main() -> None:
    page, parts, y = (DOCS / "performance.md").read_text(), [], 4
    for heading, peer, goal in PANELS:
        title = f"{heading}: times as fast as {peer} (log scale; the line is the goal, {goal}x)"
        parts.append(text(8, y + 16, title, 'font-weight="bold"'))
        top = y = y + 26
        for name, ratio in ratios(page, heading):
            left, right = sorted((place(1), place(ratio)))
            colour = "#2f6fb3" if ratio >= 1 else "#c0392b"
            parts += [
                text(LABELS - 8, y + 11, name, 'text-anchor="end"'),
                f'<path d="M{left} {y + 7}H{right}" stroke="{colour}" stroke-width="12"/>',
                text(right + 5, y + 11, f"{ratio:.1f}x"),
            ]
            y += ROW
        parts.append(f'<path d="M{place(goal)} {top}V{y}" stroke="#999" stroke-dasharray="2 3"/>')
        y += 10
    size = f'width="{WIDTH}" height="{y}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    (DOCS / "speed.svg").write_text(
        "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
    )


if __name__ == "__main__":
    main()
