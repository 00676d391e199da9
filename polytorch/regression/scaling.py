"""The scalers of the two recipes."""

from typing import Self

from torch import Tensor

from polytorch.nn import Scaler


class AsinhScaler(Scaler):
    """The asinh of standard scores. A group that few polymers have cannot then swamp the rest."""

    @classmethod
    def fitted(cls, x: Tensor) -> Self:
        return cls(x.mean(dim=0), x.std(dim=0))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).asinh()

    def inverse(self, scaled: Tensor) -> Tensor:
        return super().inverse(scaled.sinh())


class SqrtScaler(Scaler):
    """Standard scores of the square root, since errors grow with Tg but less than in proportion."""

    @classmethod
    def fitted(cls, x: Tensor) -> Self:
        spread = x.sqrt().std(dim=0)
        return cls(x.sqrt().mean(dim=0), spread.where(spread > 1e-9, 1))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.sqrt())

    def inverse(self, scaled: Tensor) -> Tensor:
        return super().inverse(scaled).clamp(min=0).square()


SCALERS: dict[str, tuple[type[Scaler], type[Scaler]]] = {
    "range": (Scaler, Scaler),
    "standard": (AsinhScaler, SqrtScaler),
}


def fit_scalers(kind: str, x: Tensor, tg_K: Tensor) -> tuple[Scaler, Scaler]:
    """For inputs that all vary, [rows, inputs], and for Tg, [rows]."""
    if kind == "range":
        return Scaler.min_max(x, -1, 1), Scaler.min_max(tg_K[:, None], -1, 1)
    return AsinhScaler.fitted(x), SqrtScaler.fitted(tg_K[:, None])
