"""Draws compile times as SVG."""

from xml.sax.saxutils import escape

from compile_time import Timing

LEFT, BAR_WIDTH, GROUP_HEIGHT = 140, 400, 52


def draw(timings: list[Timing]) -> str:
    """Two bars for each suite, with llc's as the full width."""
    shapes = ['<rect width="100%" height="100%" fill="white"/><text x="8" y="20">CPU time, without start-up</text>']
    for index, timing in enumerate(timings):
        top, ours, llvms = 36 + GROUP_HEIGHT * index, timing.wavelift.net_seconds, timing.llc.net_seconds
        shapes.append(f'<text x="8" y="{top + 24}">{escape(timing.suite.name)}, {escape(timing.suite.target)}</text>')
        bars = [
            (top, BAR_WIDTH, "#999", f"llc {llvms * 1000:,.0f} ms"),
            (
                top + 20,
                BAR_WIDTH / timing.ratio,
                "#b22",
                f"wavelift {ours * 1000:,.1f} ms, {timing.ratio:.0f} times as fast",
            ),
        ]
        for y, length, colour, label in bars:
            shapes.append(f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>')
            shapes.append(f'<text x="{LEFT + length + 6:.1f}" y="{y + 14}">{label}</text>')
    size = f'width="660" height="{40 + GROUP_HEIGHT * len(timings)}" font-family="sans-serif" font-size="14"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
