"""Results as Markdown tables, printed row by row."""

import math
from dataclasses import dataclass

missed: list[str] = []


@dataclass(frozen=True)
class Target:
    """The ratios that we accept."""

    text: str
    low: float = 0
    high: float = math.inf

    def verdict(self, case: str, ratio: float) -> str:
        if self.low <= ratio <= self.high:
            return self.text
        missed.append(case)
        return f"{self.text} **missed**"


def at_least(ratio: float) -> Target:
    return Target(f"≥ {ratio:g}", low=ratio)


def at_most(ratio: float) -> Target:
    return Target(f"≤ {ratio:g}", high=ratio)


def within(share: float) -> Target:
    return Target(f"1 ± {share:g}", 1 - share, 1 + share)


def figure(value: float, unit: str = "") -> str:
    number = f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number} {unit}".strip()


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def ratio_row(case: str, value: float, base: float, unit: str, target: Target | None) -> None:
    verdict = target.verdict(case, value / base) if target else ""
    row(case, figure(value, unit), figure(base, unit), figure(value / base), verdict)
