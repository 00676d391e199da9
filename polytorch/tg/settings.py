"""The settings of a Tg fit. Their defaults are the `default` recipe."""

import math
from dataclasses import dataclass, field

from polytorch.errors import require
from polytorch.optim import Foraging
from polytorch.regression.scaling import SCALERS
from polytorch.tg.descriptors.sets import SETS
from polytorch.tg.families import FAMILIES
from polytorch.training.settings import RunSettings

MAX_NEURONS = 500
MAX_CENTRES = 10_000


@dataclass(frozen=True)
class DataSettings:
    families: list[str] = field(default_factory=list)  # keep only these; empty: all
    inputs: list[str] = field(default_factory=list)  # columns to use in place of the descriptors
    descriptors: str = "default"
    scaling: str = "standard"

    def __post_init__(self) -> None:
        _require_families("data.families", self.families)
        require("tg_K" not in self.inputs, "data.inputs", self.inputs, "columns other than tg_K")
        require(self.descriptors in SETS, "data.descriptors", self.descriptors, " or ".join(SETS))
        require(self.scaling in SCALERS, "data.scaling", self.scaling, " or ".join(SCALERS))


@dataclass(frozen=True)
class MlpSettings:
    first_cap: int = 20
    second_cap: int = 10  # 0 allows one hidden layer only
    linear_output: bool = True  # otherwise the output neuron's activation evolves too
    weight_bound: float = 0.25  # during evolution
    committee: bool = True  # predict with the median of all runs, rather than with the fittest

    def __post_init__(self) -> None:
        for name, least in (("first_cap", 1), ("second_cap", 0)):
            cap = getattr(self, name)
            require(least <= cap <= MAX_NEURONS, f"mlp.{name}", cap, f"{least} to {MAX_NEURONS}")


@dataclass(frozen=True)
class RefineSettings:
    epochs: int = 400  # 0: keep the evolved weights
    learning_rate: float = 0.03
    decay: float = 0.12  # on the squared weights, against the loss summed over the rows
    dropout: float = 0.1  # of the `default` descriptors

    def __post_init__(self) -> None:
        require(self.epochs >= 0, "refine.epochs", self.epochs, "at least 0")
        rate = self.learning_rate
        require(0 < rate < math.inf, "refine.learning_rate", rate, "a positive number")
        require(0 <= self.decay < math.inf, "refine.decay", self.decay, "at least 0")
        require(0 <= self.dropout < 1, "refine.dropout", self.dropout, "in [0, 1)")


@dataclass(frozen=True)
class RbfSettings:
    share: float = 0.6  # of the prediction; 0: no RBF network
    centres: int = 3000  # at most; a larger table has a random choice of its polymers
    steps: int = 25  # up the marginal likelihood

    def __post_init__(self) -> None:
        require(0 <= self.share <= 1, "rbf.share", self.share, "between 0 and 1")
        require(
            1 <= self.centres <= MAX_CENTRES, "rbf.centres", self.centres, f"1 to {MAX_CENTRES}"
        )
        require(self.steps >= 0, "rbf.steps", self.steps, "at least 0")


@dataclass(frozen=True)
class Split:
    test: float = 0.25  # the share of the polymers held out at random
    column: str | None = None  # in place of `test`: a column that marks the test rows
    families: list[str] = field(default_factory=list)  # in place of `test`: hold these out whole
    refit: bool = True  # after scoring, fit the saved model to all rows

    def __post_init__(self) -> None:
        require(0 <= self.test < 1, "split.test", self.test, "in [0, 1)")
        _require_families("split.families", self.families)
        alone = not (self.column and self.families)
        require(alone, "split.families", self.families, "empty when split.column is given")


def _require_families(key: str, families: list[str]) -> None:
    require(set(families) <= set(FAMILIES), key, families, f"a list out of {', '.join(FAMILIES)}")


@dataclass(frozen=True)
class TgSettings(RunSettings):
    task: str = "tg"
    data: DataSettings = field(default_factory=DataSettings)
    mlp: MlpSettings = MlpSettings()
    mbfo: Foraging = field(default_factory=lambda: Foraging(evaluations=5_000, runs=15))
    refine: RefineSettings = RefineSettings()
    rbf: RbfSettings = RbfSettings()
    split: Split = field(default_factory=Split)
