"""A marker's family: which values it can hold, and how its rows reach the core."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from .._base.frozen import Frozen
from .._base.messages import ColumnName, InputError, Option, Phrase, Value
from .._data.storage import Rows
from .._engine.types import FamilyArgument

NAMES = ("gaussian", "binomial", "poisson", "ordinal", "lognormal")
GAUSSIAN, BINOMIAL, POISSON, ORDINAL = range(4)  # the laws of cpp/fpca/family.hpp
LOGISTIC_VARIANCE = np.pi**2 / 3
MAX_COUNT = 1e10  # past which a log density would lose its digits
_LAWS = {"gaussian": GAUSSIAN, "lognormal": GAUSSIAN, "binomial": BINOMIAL, "poisson": POISSON, "ordinal": ORDINAL}
# The qualifier that each family takes, and how messages call it.
_COLUMNS = {"gaussian": "side", "lognormal": "side", "binomial": "trials", "poisson": "exposure"}
_QUALITIES = {"side": "censored values", "trials": "numbers of trials", "exposure": "exposures"}
_HOLDS = {
    "binomial": "0 and 1, or with trials= the number of successes, and not their share",
    "poisson": f"whole numbers from 0 to {MAX_COUNT:g}",
    "ordinal": "the categories that were seen in training",
    "lognormal": "values above 0. If 0 stands for less than a detection limit, give that limit as below=",
}
_RATIOS = {"binomial": "odds ratio", "ordinal": "odds ratio", "poisson": "rate ratio", "lognormal": "ratio"}


@dataclass(frozen=True, eq=False)
class Family(Frozen):
    name: str = "gaussian"
    has_sizes: bool = False  # whether its rows came with trials or an exposure
    # Of an ordinal family: P(y <= levels[k]) = 1 / (1 + exp(latent - thresholds[k])).
    levels: Floats = field(default_factory=lambda: np.empty(0))
    labels: tuple[str, ...] = ()  # of the values 1, 2, ..., if the categories were text
    thresholds: Floats = field(default_factory=lambda: np.empty(0))
    # Which a Gaussian family's values plainly keep to.
    lowest: float | None = None
    highest: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        n_thresholds = len(self.levels) - 1 if self.name == "ordinal" else 0
        if self.name not in NAMES or self.thresholds.shape != (n_thresholds,):
            raise ValueError("the family's parts do not agree")

    @property
    def law(self) -> int:
        return BINOMIAL if len(self.levels) == 2 else _LAWS[self.name]

    @property
    def is_discrete(self) -> bool:
        return self.law != GAUSSIAN

    @property
    def has_own_noise(self) -> bool:
        """Whether the noise variance is that of a logistic error or of a gamma factor, and not of Gaussian noise."""
        return self.law in (ORDINAL, POISSON)

    @property
    def has_link(self) -> bool:
        return self.name != "gaussian"

    @property
    def has_log_link(self) -> bool:
        return self.name in ("poisson", "lognormal")

    @property
    def ratio(self) -> str | None:
        """What the exponential of an effect is called."""
        return _RATIOS.get(self.name)

    @property
    def categories(self) -> tuple[str | float, ...]:
        return tuple(self.labels[int(level) - 1] if self.labels else level for level in self.levels.tolist())

    def argument(self, has_noise: bool = True) -> FamilyArgument:
        thresholds = self.thresholds if self.law == ORDINAL else np.empty(0)
        return FamilyArgument(law=self.law, has_noise=has_noise, thresholds=thresholds)

    def check_qualifiers(self, marker: str, columns: set[str]) -> None:
        own = _COLUMNS.get(self.name)
        for column in (columns & _QUALITIES.keys()) - {own}:
            takers = " or ".join(repr(name) for name, taken in _COLUMNS.items() if taken == column)
            problem = f" has {_QUALITIES[column]}, which need the family {takers}, and not {self.name!r}."
            raise InputError(ColumnName(marker), problem)
        if self.has_sizes and own and own not in columns:
            remedy = f" was fitted with {_QUALITIES[own]}. Give these curves their "
            raise InputError(ColumnName(marker), remedy, Option(own), " too.")

    def can_hold(self, rows: Rows) -> NDArray[np.bool_]:
        if self.name == "ordinal":
            return np.isin(rows.value, self.levels)
        if not self.is_discrete:
            return rows.value > (0 if self.name == "lognormal" else -np.inf)
        most = rows.columns.get("trials", 1) if self.name == "binomial" else MAX_COUNT
        return (rows.value >= 0) & (rows.value <= np.minimum(most, MAX_COUNT)) & (rows.value == np.round(rows.value))

    def impossible(self, marker: str, subject: Phrase, value: float | str, time: str = "") -> InputError:
        shown = Value(value) if isinstance(value, str) else f"{value:.10g}"
        holds = f"{time and ' at '}{time}. The family {self.name!r} holds only {_HOLDS[self.name]}."
        return InputError(ColumnName(marker), " is ", shown, " for subject ", subject, holds)

    def for_core(self, rows: Rows) -> Rows:
        """Return logs for lognormal values and the places of ordinal ones, with an exposure's log as the "offset"."""
        if self.name == "lognormal":
            return replace(rows, value=np.log(rows.value))
        if self.name == "ordinal":
            return replace(rows, value=np.searchsorted(self.levels, rows.value).astype(float))
        return rows.carrying(offset=np.log(rows.columns["exposure"])) if "exposure" in rows.columns else rows

    def log_constants(self, rows: Rows) -> Floats:
        """Return what the core's log densities leave out, for rows as it takes them."""
        from scipy.special import gammaln

        y = rows.value
        if self.name == "lognormal":
            return -y * (rows.columns.get("side", 0) == 0)
        if self.law == BINOMIAL:
            n = rows.columns.get("trials", 1)
            return gammaln(n + 1) - gammaln(y + 1) - gammaln(n - y + 1)
        return -gammaln(y + 1) if self.law == POISSON else np.zeros(len(y))

    def clipped(self, values: Floats) -> Floats:
        values = values if self.lowest is None else np.maximum(values, self.lowest)
        return values if self.highest is None else np.minimum(values, self.highest)


def dispersion_in_words(dispersion: float) -> str:
    return f"the variance mean + {round(dispersion, 4):.3g} mean^2"
