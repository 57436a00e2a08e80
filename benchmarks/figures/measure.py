"""`measure.py PROGRAM CACHE TASK TARGET...`, which `__main__.py` runs in the Python that has the front ends."""

import re
import subprocess
import sys
from pathlib import Path

import benchmark_set
import chart
import compile_time
import quality
import tables
from places import ROOT

PERFORMANCE, README = ROOT / "docs/performance.md", ROOT / "README.md"


def with_figures(page: Path, sections: dict[str, str]) -> str:
    """The page with each text between `<!-- figures: NAME -->` and the next `<!-- end -->`."""
    text = page.read_text()
    for name, section in sections.items():
        if not (old := re.search(rf"<!-- figures: {name} -->\s*(.*?)\s*<!-- end -->", text, re.DOTALL)):
            sys.exit(f"error: {page} has no place marked for the figures {name!r}")
        text = text[: old.start(1)] + section + text[old.end(1) :]
    return text


def main(program: str, cache: str, task: str, *targets: str) -> None:
    def show(name: str, title: str, section: str) -> None:
        sections[name] = section
        print(f"\n{title}\n\n{section}", flush=True)

    sections = {"machine": tables.machine(program)}
    print(sections["machine"], flush=True)
    suites = benchmark_set.build(Path(cache), list(targets))
    if task in ("time", "all", "write"):
        timings = [compile_time.measure(program, suite) for suite in suites]
        show("time", "Compile time", tables.compile_times(timings))
    if task in ("quality", "all", "write"):
        qualities = [quality.measure(program, suite) for suite in suites]
        show("quality", "Code quality, as wavelift's cost over llc's", tables.code_quality(qualities))
    if task in ("whole", "all", "write"):
        import whole_compile  # Only this needs the extension module.

        wholes = whole_compile.measure(list(targets))
        show("whole", "Whole compiles", tables.whole_compiles(wholes))
    if task == "write":
        charted = [timing for timing in timings if not timing.suite.is_unoptimized]
        files = {
            PERFORMANCE: with_figures(PERFORMANCE, sections),
            README: with_figures(README, {"headline": tables.headline(charted, qualities, wholes)}),
            ROOT / "docs/compile-time.svg": chart.draw(charted),
        }
        for path, text in files.items():
            path.write_text(text)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (OSError, subprocess.CalledProcessError, quality.BadCase) as error:
        sys.exit(f"error: {error}")
