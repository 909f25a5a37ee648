"""What a page is made of. The template escapes every text but a picture's."""

from dataclasses import dataclass, field
from decimal import Decimal

from markupsafe import Markup

# The noise is within this many standard deviations about 19 times in 20.
DEVIATIONS = 2.1
NOISE = (
    "The publisher adds random noise to protect each person. About 19 times in 20, the true "
    "figure is within the margin that is shown."
)


@dataclass(frozen=True)
class Figure:
    # None if it was withheld.
    value: Decimal | int | None
    stddev: float = 0

    @property
    def margin(self) -> float:
        return DEVIATIONS * self.stddev

    @property
    def is_within_noise(self) -> bool:
        return self.value is not None and abs(float(self.value)) < self.margin

    def __str__(self) -> str:
        if self.value is None:
            return "withheld"
        return f"{number(self.value)} ± {rough(self.margin)}" if self.stddev else number(self.value)


@dataclass(frozen=True)
class Picture:
    title: str
    svg: Markup
    caption: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    # So many of the first columns are words, and the others numbers.
    word_columns: int = 1


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    pictures: list[Picture]
    tables: list[Table]
    terms: dict[str, str]
    warnings: list[str] = field(default_factory=list)


def number(value: Decimal | int) -> str:
    """With every digit, and with a fraction in at least two places, as money is written."""
    whole, _, fraction = f"{Decimal(value):,f}".partition(".")
    fraction = fraction.rstrip("0")
    return f"{whole}.{fraction:0<2}" if fraction else whole


def rough(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def percent(part: float, whole: float) -> str:
    """It says 0% or 100% only if that is so."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.1:
        return "under 0.1%"
    if 99.9 < share < 100:
        return "over 99.9%"
    return f"{share:.1f}".removesuffix(".0") + "%"
