"""Fit a `Committee`: place its centres, tune each network's kernel, and solve for the heads."""

import math

import torch
from torch import Tensor

from polytorch.dma.set_points import typical_gap
from polytorch.dma.surface import likelihood
from polytorch.dma.surface.committee import Committee, whiten
from polytorch.dma.surface.covariance import Kernel
from polytorch.dma.surface.outliers import Screening, screen
from polytorch.training.stepwise import Stepwise

MIN_GAP, MAX_GAP = 0.02, 0.5  # scaled; a ramp counts as 100 isotherms
FINE_SCATTER = 0.1  # in log modulus; less is mostly real detail, which the heads should follow
BATCH_ROWS = 128
CURVE_POINTS = 200


class Tuning(Stepwise):
    """One step tunes one network, and the last solves them all.

    x, [rows, inputs], is scaled to [-1, 1] from `span`, as `Kernel` takes it. y, [rows, 2], is in
    units of `scale` in log modulus. `validation` is a second such pair, for the curves alone.
    """

    def __init__(
        self,
        stage: str,
        training: tuple[Tensor, Tensor],
        validation: tuple[Tensor, Tensor],
        span: Tensor,
        scale: Tensor,
        centres: int,
        iterations: int,
        seed: int,
    ) -> None:
        super().__init__(stage)
        (self.x, self.y), self.validation = training, validation
        self.scale, self.iterations = scale.tolist(), iterations
        self.chosen, self.cell = spread_out(self.x, centres)
        gap = min(max(typical_gap(self.x[:, 0].cpu().numpy()), MIN_GAP), MAX_GAP)
        self.committee = Committee(self.x[self.chosen], span.to(self.x), self.x.new_tensor(gap))

        generator = torch.Generator().manual_seed(seed)
        self.draws = [
            torch.randperm(len(self.chosen), generator=generator)[: likelihood.MAX_ROWS]
            for _ in self.committee.members
        ]
        self.done = 0
        self.wild = torch.zeros_like(self.y, dtype=torch.bool)
        self.history = torch.empty(0, 3).double()  # neurons, training MSE, validation MSE

    @property
    def progress(self) -> float:
        return self.done / (len(self.draws) + 1)

    def advance(self) -> None:
        if self.done < len(self.draws):
            self._tune(self.done)
        else:
            with torch.no_grad():
                self._solve()
            for neurons, training, validation in self.history.tolist():
                held = {} if math.isnan(validation) else {"validation_mse": validation}
                self.plot(int(neurons), training_mse=training, **held)
        self.done += 1

    def _tune(self, member: int) -> None:
        """The plainest network starts from the prior, and each other from the one before."""
        members, rows = self.committee.members, self.chosen[self.draws[member]]
        members[member].load_state_dict(members[max(member - 1, 0)].state_dict())
        rows = rows[~self._screen(members[member], rows).wild.any(dim=1)]
        likelihood.tune(members[member], self.x[rows], self.y[rows], self.iterations)

    @torch.no_grad()
    def _screen(self, kernel: Kernel, rows: Tensor) -> Screening:
        """Of both moduli, each part as [rows, moduli]."""
        x, found = self.x[rows], []
        for at, y, scale in zip(kernel.features(x), self.y[rows].T, self.scale, strict=True):
            factor = torch.linalg.cholesky(kernel(at, at) + torch.diag(at.noise))
            found.append(screen(x, y, factor, scale))
        return Screening(*(torch.stack(parts, dim=1) for parts in zip(*found, strict=True)))

    def _solve(self) -> None:
        committee, freest = self.committee, self.committee.members[-1]
        self.wild[self.chosen], limits, scatter = self._screen(freest, self.chosen)
        fine = (FINE_SCATTER / scatter.new_tensor(self.scale)).square()
        committee.scatter[:] = (scatter - fine).clamp(min=0).T
        committee.counts[:] = ~self.wild[self.chosen].T
        targets = self.y[self.chosen].T
        if len(self.chosen) < len(self.x):
            targets = self._pool(freest, targets, limits)

        held_x, held_y = self.validation
        curves = []
        for kernel, weights in zip(committee.members, committee.weight, strict=True):
            sides = zip(kernel.features(committee.centres), kernel.features(held_x), strict=True)
            for i, (centres, held) in enumerate(sides):
                factor = committee.factor(kernel, centres, i)
                weights[i] = torch.cholesky_solve(targets[i, :, None], factor)[:, 0]
                if kernel is freest:
                    sound = committee.counts[i] > 0
                    curves.append(
                        _curves(factor, targets[i], sound, kernel(held, centres), held_y[:, i])
                    )
        committee.scatter[:] = scatter.T  # the intervals take all of it
        count = len(self.chosen)
        shown = torch.linspace(0, count - 1, CURVE_POINTS).round().long().unique()
        neurons = (shown + 1) * (committee.neurons // count)
        errors = torch.stack(curves).mean(dim=0).cpu()[shown]
        self.history = torch.cat([neurons[:, None], errors], dim=1)

    def _pool(self, kernel: Kernel, targets: Tensor, limits: Tensor) -> Tensor:
        """Let each centre stand for the rows nearest to it, so that cost grows only as the rows.

        A plain mean would blur the surface. Instead the rows' mean residual, from a first fit to
        the centres alone, is added to that fit.
        """
        committee, pooled = self.committee, []
        sides = zip(kernel.features(committee.centres), kernel.features(self.x), strict=True)
        for i, (centres, rows) in enumerate(sides):
            factor = committee.factor(kernel, centres, i)
            weight = torch.cholesky_solve(targets[i, :, None], factor)[:, 0]
            fitted = torch.empty_like(self.y[:, i])
            for start in range(0, len(fitted), BATCH_ROWS):
                batch = slice(start, start + BATCH_ROWS)
                fitted[batch] = kernel(rows.rows(batch), centres) @ weight
            residuals = self.y[:, i] - fitted
            self.wild[:, i] = residuals.abs() > limits[self.cell, i]
            cell = self.cell[~self.wild[:, i]]
            committee.counts[i] = cell.bincount(minlength=len(weight))
            sums = torch.zeros_like(weight).index_add_(0, cell, residuals[~self.wild[:, i]])
            pooled.append(fitted[self.chosen] + sums / committee.counts[i].clamp(min=1))
        return torch.stack(pooled)

    def snapshot(self) -> dict[str, Tensor]:
        own = {"done": torch.tensor(self.done), "wild": self.wild, "history": self.history}
        return self.committee.state_dict() | own

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        self.committee.load_state_dict({key: snapshot[key] for key in self.committee.state_dict()})
        self.done, self.history = int(snapshot["done"]), snapshot["history"]
        self.wild.copy_(snapshot["wild"])


def spread_out(x: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Up to `limit` rows, each the farthest from those before it, and every row's nearest of them.

    Within the limit every row is taken, repeated ones too.
    """
    chosen, cell = [], torch.zeros(len(x), dtype=torch.long, device=x.device)
    nearest, columns = x.new_full((len(x),), math.inf), x.T.contiguous()
    for i in range(min(limit, len(x))):
        chosen.append(row := int(nearest.argmax()))
        distance = (columns - x[row, :, None]).square().sum(dim=0)
        distance[row] = -1
        cell[distance < nearest] = i
        nearest = nearest.minimum(distance)
    return torch.tensor(chosen, device=x.device), cell


def _curves(factor: Tensor, y: Tensor, sound: Tensor, hidden: Tensor, held_y: Tensor) -> Tensor:
    """Training and validation MSE of the fit to the first 1, 2, ... centres, [centres, 2].

    The leading block of a Cholesky factor is that of the leading centres, so one solve gives all.
    """
    steps = torch.linalg.solve_triangular(factor, y[:, None], upper=False)[:, 0]
    training = (y[:, None] - (factor * steps).cumsum(dim=1))[sound].square().mean(dim=0)
    validation = (
        (held_y[:, None] - (whiten(factor, hidden) * steps).cumsum(dim=1)).square().mean(dim=0)
    )
    return torch.stack([training, validation], dim=1)
