"""The comparison as an SVG bar chart on a logarithmic scale."""

import math
from html import escape

_WIDTH, _ROW, _TOP = 860, 24, 58
_PARITY_X, _PER_DECADE = 470, 150


def draw(peer: str, times_better: dict[str, float]) -> str:
    height = _TOP + _ROW * len(times_better) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="22" font-size="15" font-weight="bold">Times better than {escape(peer)}</text>',
    ]
    for mark in (0.5, 1, 2, 10, 100):
        x = _x(mark)
        parts.append(
            f'<path d="M{x} {_TOP - 6}V{height - 8}" stroke="{"#57606a" if mark == 1 else "#d8dee4"}"/>'
        )
        parts.append(f'<text x="{x}" y="{_TOP - 12}" text-anchor="middle" fill="#57606a">{mark:g}x</text>')
    for index, (case, ratio) in enumerate(sorted(times_better.items(), key=lambda item: -item[1])):
        y, (left, right) = _TOP + index * _ROW, sorted((_PARITY_X, _x(ratio)))
        colour = "#1a7f64" if ratio >= 1 else "#c2410c"
        parts.append(f'<text x="12" y="{y + 13}">{escape(case)}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{right - left}" height="16" fill="{colour}"/>')
        parts.append(f'<text x="{right + 6}" y="{y + 13}">{ratio:.3g}x</text>')
    return "\n".join([*parts, "</svg>\n"])


def _x(ratio: float) -> int:
    return round(_PARITY_X + _PER_DECADE * math.log10(ratio))
