"""Gradient descent on the weights of evolved networks, whose sizes and activations stay."""

import math
from typing import Any

import numpy as np
import torch
from hydra.errors import HydraException
from hydra.utils import instantiate
from torch import Tensor

from polytorch.errors import InputError
from polytorch.nn import MaskedMLP, MLPTensors
from polytorch.regression.settings import ADAM, RefineSettings
from polytorch.training.stepwise import Stepwise

BATCH_ROWS = 512
UPDATES_A_STEP = 25
HUBER = 0.3  # larger errors count in proportion, not squared, as tables have wrong rows


class Refinement(Stepwise):
    """One optimiser for all the networks, each of which has a loss of its own.

    `rows` holds x, [rows, inputs], y, [rows], and each network's weight on each row,
    [members, rows].
    """

    def __init__(
        self,
        stage: str,
        networks: MLPTensors,
        rows: tuple[Tensor, Tensor, Tensor],
        settings: RefineSettings,
        seed: int,
    ) -> None:
        super().__init__(stage)
        self.x, self.y, weights = rows
        self.networks = MaskedMLP(networks).to(self.x.device)
        self.settings, self.seed = settings, seed
        self.weights = weights / weights.mean(dim=1, keepdim=True)
        self.descent = _optimizer(self.networks, settings)
        self.rate = self.descent.param_groups[0]["lr"]
        updates = math.ceil(settings.epochs * max(len(self.x) / BATCH_ROWS, 1))
        self.done, self.updates = 0, min(updates, settings.max_updates)

    @property
    def progress(self) -> float:
        return self.done / self.updates

    def advance(self) -> None:
        # Seeding by position leaves no random state to save.
        random = np.random.default_rng([self.seed, self.done])
        for _ in range(min(UPDATES_A_STEP, self.updates - self.done)):
            self.descent.param_groups[0]["lr"] = self.rate * min(1, 2 * (1 - self.progress))
            self.batch = self._draw(random)
            self.descent.step(self._backward)  # type: ignore[arg-type]
            self.done += 1
        self.plot(self.done, median_loss=float(self.losses.nanmedian()))

    def snapshot(self) -> dict[str, Any]:
        optimizer = self.descent.state_dict()
        return {"networks": self.networks.state_dict(), "optimizer": optimizer, "done": self.done}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.networks.load_state_dict(snapshot["networks"])
        self.descent.load_state_dict(snapshot["optimizer"])
        self.done = snapshot["done"]

    def _draw(self, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """A batch of the rows, with some of its inputs dropped."""
        rows = torch.from_numpy(random.choice(len(self.x), min(len(self.x), BATCH_ROWS), False))
        rows, dropout = rows.to(self.x.device), self.settings.dropout
        kept = self.x.new_tensor(random.random((len(rows), self.x.shape[1]), np.float32) >= dropout)
        return self.x[rows] * kept / (1 - dropout), self.y[rows], self.weights[:, rows]

    def _backward(self) -> Tensor:
        """The batch's loss. Slopes are clipped, so that one broken network spoils no other."""
        (x, y, weights), networks = self.batch, self.networks.tensors
        outputs = self.networks(x)
        errors = torch.nn.functional.smooth_l1_loss(
            outputs, y.expand_as(outputs), reduction="none", beta=HUBER
        )
        layers = (networks.first, networks.second, networks.head)
        size = sum(weight.flatten(start_dim=1).square().sum(dim=1) for weight in layers)
        losses = (errors * weights).mean(dim=1) + self.settings.decay / len(self.x) * size
        parameters = list(self.networks.parameters())
        slopes = torch.autograd.grad(losses.sum(), parameters, materialize_grads=True)
        for parameter, slope in zip(parameters, slopes, strict=True):
            parameter.grad = slope.nan_to_num(0, 0, 0).clamp(-1, 1).contiguous()
        self.losses = losses.detach()
        return self.losses.nansum()


def _optimizer(networks: MaskedMLP, settings: RefineSettings) -> torch.optim.Optimizer:
    """The one that `refine.optimizer` names. Its own arguments come before ours."""
    ours: dict[str, Any] = {"lr": settings.learning_rate}
    if settings.optimizer.get("_target_") == ADAM:
        ours |= {"betas": (0.9, 0.99), "fused": True}
    try:
        make = instantiate(ours | settings.optimizer, _partial_=True, _convert_="all")
        return make(networks.parameters())
    except (HydraException, TypeError, ValueError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(f"refine.optimizer cannot be built: {cause}") from error
