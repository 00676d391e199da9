"""Gradient descent on the weights of evolved networks, whose sizes and activations stay."""

import math

import numpy as np
import torch
from torch import Tensor

from polytorch.nn import ACTIVATIONS, GenomeLayout, masked_mlp
from polytorch.nn.mlp import activate_by_neuron
from polytorch.tg.settings import RefineSettings
from polytorch.training.stepwise import Stepwise

BATCH_ROWS = 512
UPDATES_A_STEP = 25
HUBER = 0.3  # larger errors count in proportion, not squared, as tables have wrong rows
LEAST_ALPHA = 0.01  # of a soft exponential: below 0 it is undefined for some inputs


class Refinement(Stepwise):
    """Adam on all genomes at once. Each has a loss of its own, and discrete genes have no slope."""

    def __init__(
        self,
        stage: str,
        layout: GenomeLayout,
        genomes: Tensor,
        rows: tuple[Tensor, Tensor],
        settings: RefineSettings,
        seed: int,
    ) -> None:
        super().__init__(stage)
        self.layout, (self.x, self.y), self.settings, self.seed = layout, rows, settings, seed
        self.genomes = genomes.clone().requires_grad_()
        soft = layout.decode(genomes).activation == list(ACTIVATIONS).index("soft_exponential")
        self.least_alpha = torch.where(soft, LEAST_ALPHA, -math.inf)
        self._confine()
        self.adam = torch.optim.Adam([self.genomes], betas=(0.9, 0.99), fused=True)
        self.done, self.updates = 0, math.ceil(settings.epochs * max(len(self.x) / BATCH_ROWS, 1))

    @property
    def progress(self) -> float:
        return self.done / self.updates

    def advance(self) -> None:
        # Seeding by position leaves no random state to save.
        random = np.random.default_rng([self.seed, self.done])
        for _ in range(min(UPDATES_A_STEP, self.updates - self.done)):
            rate = self.settings.learning_rate * min(1, 2 * (1 - self.progress))
            self.adam.param_groups[0]["lr"] = rate
            losses = self._losses(*self._batch(random))
            (slope,) = torch.autograd.grad(losses.sum(), self.genomes)
            self.genomes.grad = slope.nan_to_num(0, 0, 0).clamp(-1, 1)
            self.adam.step()
            self._confine()
            self.done += 1
        self.plot(self.done, median_loss=float(losses.detach().nanmedian()))

    def snapshot(self) -> dict[str, Tensor]:
        return {"genomes": self.genomes.detach(), **self.adam.state[self.genomes]}

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        moments = {name: value.clone() for name, value in snapshot.items()}
        self.genomes.detach().copy_(moments.pop("genomes"))
        self.adam.load_state_dict(self.adam.state_dict() | {"state": {0: moments}})
        self.done = int(snapshot["step"])

    def _confine(self) -> None:
        self.layout.split(self.genomes.detach()).alpha.clamp_(min=self.least_alpha)

    def _batch(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        rows = torch.from_numpy(random.permutation(len(self.x))[:BATCH_ROWS]).to(self.x.device)
        kept = random.random((len(rows), self.x.shape[1]), np.float32) >= self.settings.dropout
        return self.x[rows] * self.x.new_tensor(kept) / (1 - self.settings.dropout), self.y[rows]

    def _losses(self, x: Tensor, y: Tensor) -> Tensor:
        networks = self.layout.decode(self.genomes)
        outputs = masked_mlp(x, networks, activate_by_neuron)
        errors = torch.nn.functional.smooth_l1_loss(
            outputs, y.expand_as(outputs), reduction="none", beta=HUBER
        )
        weights = (networks.first, networks.second, networks.head)
        size = sum(weight.flatten(start_dim=1).square().sum(dim=1) for weight in weights)
        return errors.mean(dim=1) + self.settings.decay / len(self.x) * size
