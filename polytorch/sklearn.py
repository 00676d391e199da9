"""`fit_table` as a scikit-learn estimator. Only this module needs scikit-learn."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from polytorch.api import fit_table
from polytorch.table.fit import MIN_ROWS


class Regressor(RegressorMixin, BaseEstimator):
    """The table task's model, for pipelines, searches and cross-validation.

    Args:
        recipe: `default`, `rbf` or `mbfo`.
        overrides: Hydra's, such as `["mbfo.runs=5"]`.
        random_state: The seed, or as scikit-learn has it, a generator or None.

    Attributes:
        model_: The fitted `TableModel`, which can be saved or exported.
    """

    def __init__(
        self, recipe: str = "default", overrides: Sequence[str] = (), random_state: Any = 0
    ) -> None:
        self.recipe = recipe
        self.overrides = overrides
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn y from every column of X.

        Args:
            X: The inputs, [rows, inputs].
            y: The targets, [rows] or [rows, targets].

        Returns:
            The fitted estimator itself.
        """
        x, values = validate_data(
            self, X, y, dtype=float, multi_output=True, y_numeric=True, ensure_min_samples=MIN_ROWS
        )
        inputs, targets = _frame(x, "x"), _frame(values, "y")
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        # The default recipe sizes its intervals without test rows, and so needs only one fit.
        overrides = [*["split.test=0"] * (self.recipe == "default"), *self.overrides]
        table = inputs.join(targets)
        self.model_ = fit_table(
            table, [*targets.columns], [*inputs.columns], self.recipe, int(seed), overrides
        )
        self.target_shape_ = values.shape[1:]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the targets.

        Args:
            X: The inputs, [rows, inputs].

        Returns:
            [rows] or [rows, targets], like the y that was fitted.
        """
        return self._predicted(X, [""])[0]

    def predict_interval(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Predict a 90% interval for each target.

        Args:
            X: The inputs, [rows, inputs].

        Returns:
            The lower ends and the upper ends, each shaped like the result of `predict`.
        """
        low, high = self._predicted(X, ["_low", "_high"])
        return low, high

    def _predicted(self, X: ArrayLike, endings: list[str]) -> list[np.ndarray]:
        check_is_fitted(self)
        rows = self.model_.predict(_frame(validate_data(self, X, dtype=float, reset=False), "x"))
        columns = ([name + ending for name in self.model_.info["targets"]] for ending in endings)
        return [
            rows[names].to_numpy(copy=True).reshape(-1, *self.target_shape_) for names in columns
        ]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _frame(values: np.ndarray, letter: str) -> pd.DataFrame:
    return pd.DataFrame(values.reshape(len(values), -1)).add_prefix(letter)
