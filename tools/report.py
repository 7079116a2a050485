"""Usage: report.py RESULTS.json

Rewrites the table in docs/performance.md and the chart beside it from the benchmarks' JSON.
"""

import json
import math
import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).resolve().parent.parent / "docs"
TABLE = re.compile(r"(?<=<!-- tools/report.py -->\n)(\|.*\n)*")

# Its baseline is the card's copy speed and not a vendor's call.
AGAINST_THE_LIMIT = "elementwise"


class Group(NamedTuple):
    name: str
    mean: float
    cases: list[tuple[float, str]]  # Ratios and names, worst first.


def read(path: Path) -> list[Group]:
    cases = defaultdict(list)
    for case in json.loads(path.read_text()):
        cases[case["group"]].append((case["baseline_us"] / case["belay_us"], case["case"]))
    return [
        Group(name, statistics.geometric_mean(ratio for ratio, _ in ratios), sorted(ratios))
        for name, ratios in sorted(cases.items())
    ]


def table(groups: list[Group]) -> str:
    lines = ["| group | cases | geometric mean | best | worst | worst case |", "|---" * 6 + "|"]
    lines += [
        f"| `{name}` | {len(cases)} | **{mean:.2f}x** | {cases[-1][0]:.2f}x "
        f"| {cases[0][0]:.2f}x | `{cases[0][1]}` |"
        for name, mean, cases in groups
    ]
    return "\n".join(lines) + "\n"


def chart(groups: list[Group]) -> str:
    shown = [g for g in groups if g.name != AGAINST_THE_LIMIT and "other_" not in g.name]
    shown.sort(key=lambda group: -group.mean)
    height = 22 * len(shown) + 56

    def x(ratio: float) -> float:
        return round(170 + 85 * math.log2(ratio), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{height}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="18">Speed over the vendor\'s call, geometric mean of each group</text>',
    ]
    for ratio in (1, 2, 4, 8, 16, 32):
        parts.append(f'<path d="M{x(ratio)} 28V{height - 22}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(ratio)}" y="{height - 7}" text-anchor="middle">{ratio}x</text>')
    for row, (name, mean, _) in enumerate(shown):
        y = 42 + 22 * row
        parts.append(f'<text x="150" y="{y + 4}" text-anchor="end">{name}</text>')
        parts.append(f'<path d="M{x(1)} {y}H{x(mean)}" stroke="#2a6f97" stroke-width="14"/>')
        parts.append(f'<text x="{x(max(mean, 1)) + 5}" y="{y + 4}">{mean:.2f}x</text>')
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    groups = read(Path(sys.argv[1]))
    page = DOCS / "performance.md"
    page.write_text(TABLE.sub(lambda _: table(groups), page.read_text(), count=1))
    (DOCS / "speed.svg").write_text(chart(groups))
