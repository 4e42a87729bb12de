"""Draws the results as an SVG: one group of bars for each case, scaled to its slowest contender."""

from __future__ import annotations

from html import escape

ROW, LEFT, BAR, WIDTH = 22, 190, 430, 720


def draw(medians: dict[str, dict[str, float]]) -> str:
    parts, y = [], 0
    for case, times in medians.items():
        y += ROW + 8
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{escape(case)}</text>')
        for name, seconds in times.items():
            y += ROW
            length = max(1.0, BAR * seconds / max(times.values()))
            colour = "#0072b2" if name.startswith("whlfactory") else "#a0a0a0"
            parts.append(f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(name)}</text>')
            parts.append(f'<rect x="{LEFT}" y="{y - 13}" width="{length:.0f}" height="16" fill="{colour}"/>')
            parts.append(f'<text x="{LEFT + length + 6:.0f}" y="{y}">{seconds:.1f} s</text>')
    size = f'width="{WIDTH}" height="{y + ROW}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
