"""mBFO behind the interface of `torch.optim`."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from polytorch.errors import InputError, require
from polytorch.optim.colony import Colony, Foraging
from polytorch.optim.foraging import forage
from polytorch.optim.lightning_closure import LightningClosure, is_from_lightning

ENDLESS = 2**62


def _unscored() -> float:
    """The closure between steps. Keeping the last one would also keep its batch in memory."""
    return math.inf


class MBFO(torch.optim.Optimizer):
    """Train any parameters without gradients, each within `radius` of its present value.

    Under Lightning, on one device or with DDP, `training_step` runs for every point that is tried.
    Only its last run for a batch, with the best parameters, logs, and none has a backward pass.

    Args:
        params: One group of parameters. Those that do not require a gradient stay as they are.
        lr: The length of a tumble, as a share of `radius`. torch's schedulers can shrink it.
        radius: How far each parameter may move.
        seed: Of the search. Under DDP all processes must have the same.
        **settings: Other fields of `Foraging`, such as `population`. `evaluations` and `runs` are
            refused, since the training loop is the one run and decides when it ends.
    """

    def __init__(
        self, params: ParamsT, lr: float = 0.1, radius: float = 1.0, seed: int = 0, **settings: Any
    ) -> None:
        require(0 < lr < math.inf, "lr", lr, "a positive number")
        require(0 < radius < math.inf, "radius", radius, "a positive number")
        if refused := sorted({"evaluations", "runs", "step"} & set(settings)):
            raise InputError(f"MBFO takes no {refused}: your loop is its run, and lr its step.")
        super().__init__(params, {"lr": lr})
        self._parameters: list[Tensor] = [
            parameter for parameter in self.param_groups[0]["params"] if parameter.requires_grad
        ]
        if not self._parameters:
            raise InputError("MBFO got frozen parameters only.")

        self._closure: Callable[[], Any] = _unscored
        start, foraging = self._read(), Foraging(evaluations=ENDLESS, step=lr, **settings)
        self.colony = Colony(self._costs, start - radius, start + radius, foraging, seed)
        self.colony.x[0, 0] = self.colony.centre[0] = start
        self._write(start)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Refuse a second group of parameters."""
        if self.param_groups:
            raise InputError("MBFO moves all parameters as one vector. Give it a single group.")
        super().add_param_group(param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Tensor:  # type: ignore[override]
        """Take one chemotactic step, and leave the best parameters in place.

        Args:
            closure: Returns the loss. It is called for every point that is tried.

        Returns:
            The loss of the best parameters.
        """
        if closure is None:
            raise InputError(
                "MBFO.step needs a closure that returns the loss. Lightning passes none with "
                'precision="16-mixed", which scales gradients; "bf16-mixed" works.'
            )
        if not is_from_lightning(closure):
            return self._search(closure)
        trial = LightningClosure(closure)
        with trial.unobserved():
            loss = self._search(trial)
        closure()
        return loss

    @torch.no_grad()
    def _search(self, closure: Callable[[], Any]) -> Tensor:
        colony, self._closure = self.colony, closure
        start = self._read().to(colony.x.device)  # the module may have moved since
        if (lr := float(self.param_groups[0]["lr"])) > 0:  # a schedule may end at zero
            colony.settings = dataclasses.replace(colony.settings, step=lr)
        try:
            loss = self._costs(start[None]).nan_to_num(math.inf, math.inf, math.inf)
            if not torch.equal(start, colony.best_x[0]):  # the caller has set other parameters
                self._restart_from(start)
            if loss != colony.best_cost or not loss.isfinite():
                # Another batch, or other parameters: the costs on record no longer compare.
                colony.best_cost[:] = loss
                colony.place(colony.x, torch.ones_like(colony.cost, dtype=torch.bool))
            forage(colony)
            start = colony.best_x[0]
        finally:
            self._closure = _unscored
            self._write(start)  # never a mere trial, even if the closure fails
        return colony.best_cost[0].clone()

    def _restart_from(self, start: Tensor) -> None:
        """Search on from these parameters. Where they lie outside the box, it moves to them."""
        colony = self.colony
        colony.best_x[0] = colony.centre[0] = start
        outside = (start < colony.lower) | (start > colony.upper)
        shift = torch.where(outside, start - (colony.lower + colony.upper) / 2, 0)
        colony.lower, colony.upper = colony.lower + shift, colony.upper + shift
        colony.x += shift

    def __getstate__(self) -> dict[str, Any]:
        """torch would copy or pickle the parameter groups alone."""
        ours = {name: getattr(self, name) for name in ("colony", "_parameters", "_closure")}
        return super().__getstate__() | ours

    def state_dict(self) -> dict[str, Any]:
        """Save the search.

        Returns:
            torch's usual entries and the whole population, which `weights_only=True` can load.
        """
        # Not in `self.state`, whose integers torch would round to the parameters' type on loading.
        box = {"lower": self.colony.lower, "upper": self.colony.upper}
        return super().state_dict() | {"colony": self.colony.state_dict() | box}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Continue a saved search exactly.

        Args:
            state_dict: That of an `MBFO` with the same settings and as many parameters.
        """
        if "colony" not in state_dict:
            raise InputError("This state is of another optimiser. Load the model's weights alone.")
        colony, saved = self.colony, state_dict["colony"]
        colony.load_state_dict(saved)
        colony.lower, colony.upper = (saved[side].to(colony.x) for side in ("lower", "upper"))
        super().load_state_dict(state_dict)

    def _costs(self, points: Tensor) -> Tensor:
        costs = points.new_empty(len(points))
        for i, point in enumerate(points):
            self._write(point)
            with torch.enable_grad():  # a closure written for another optimiser calls `backward`
                loss = self._closure()
            if loss is None or (isinstance(loss, Tensor) and loss.numel() != 1):
                raise InputError("The closure must return one number, such as the mean loss.")
            costs[i] = loss.detach() if isinstance(loss, Tensor) else loss
        if isinstance(self._closure, LightningClosure):
            return self._closure.over_processes(costs)
        return costs

    def _read(self) -> Tensor:
        return torch.cat([parameter.detach().flatten() for parameter in self._parameters])

    def _write(self, point: Tensor) -> None:
        parts = point.split([parameter.numel() for parameter in self._parameters])
        for parameter, part in zip(self._parameters, parts, strict=True):
            parameter.detach().copy_(part.view(parameter.shape))
        torch.clear_autocast_cache()  # which would keep the copies of the previous point
