"""Regressors from model files of earlier formats."""

from typing import Any

import torch
from torch import Tensor

from polytorch.regression.domain import COARSE_FAMILIAR, Domain


def from_format_1(
    tensors: dict[str, Tensor], info: dict[str, Any]
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Spell out what format 1 took as fixed, and add a coarse domain.

    That domain stays uncalibrated, as the file has no errors of the MLPs alone.
    """
    tensors, known = dict(tensors), tensors["domain.known"]
    tensors["inputs.squashed"] = torch.full([known.shape[1]], info["scaling"] == "standard")
    tensors["domain.floor"] = known.new_tensor(0.75)
    tensors["domain.calibration"] = tensors.pop("calibration")
    if info["rbf_share"]:
        tensors["radial.smoothness"] = known.new_tensor(0)
        tensors["radial.bends"] = known.new_zeros(known.shape[1])
    centre, constants = known.mean(dim=0, keepdim=True), tensors["domain.constants"].clone()
    coarse = Domain.fitted(centre, constants, (known - centre).norm(dim=1), COARSE_FAMILIAR)
    return tensors | coarse.state_dict(prefix="coarse_domain."), info | {"activations": {}}
