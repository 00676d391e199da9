"""One `TgModel` from given rows: scale, evolve, refine, add the RBF network, calibrate."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from polytorch.errors import InputError
from polytorch.nn import MaskedMLP, MLPTensors, pad_shares
from polytorch.regression.domain import Domain
from polytorch.regression.evolving import Evolved, evolve
from polytorch.regression.radial import RadialNetwork, RadialTensors
from polytorch.regression.radial_fit import fit_radial
from polytorch.regression.refinement import Refinement
from polytorch.regression.scaling import fit_scalers
from polytorch.tg.descriptors import sets
from polytorch.tg.descriptors.environments import Fingerprint
from polytorch.tg.model import TgModel
from polytorch.tg.settings import RefineSettings, TgSettings
from polytorch.tg.training_rows import TrainingRows
from polytorch.training import validation
from polytorch.training.session import Session

BLOCK_ROWS = 1000  # a committee's activations for more take much memory


class Learned(NamedTuple):
    model: TgModel
    runs: MaskedMLP  # the network of every run, fittest first
    evolved: Evolved


def learn(rows: TrainingRows, settings: TgSettings, session: Session, stage: str) -> Learned:
    """Everything here, from the scalers to the interval, sees only these rows."""
    values, tg_K = torch.tensor(rows.inputs.values.to_numpy()), torch.tensor(rows.tg_K)
    varies = ~torch.isclose(values, values[0], rtol=1e-12, atol=0).all(dim=0)
    if not varies.any():
        raise InputError("All training rows have the same inputs, so there is nothing to learn.")
    inputs, output = fit_scalers(settings.data.scaling, values[:, varies], tg_K)
    x, y = inputs(values[:, varies]), output(tg_K)
    if not (scalable := x.isfinite().all(dim=0) & inputs.scale.isfinite()).all():
        name = rows.inputs.values.columns[varies.numpy()][~scalable.numpy()][0]
        raise InputError(f"The values of {name} are too large or small to scale. Change its unit.")
    fingerprints = rows.inputs.fingerprints

    evolved = evolve(x, y, settings, session, stage)
    # Dropout needs inputs that repeat each other, as ours do and a user's few may not.
    redundant = rows.descriptors == "default"
    refine = settings.refine if redundant else replace(settings.refine, dropout=0)
    runs = _refined(evolved, x, y, refine, settings.seed, session, stage)
    networks = runs if settings.mlp.committee else MLPTensors(*(part[:1] for part in runs))

    first, which = _distinct(x, fingerprints)
    domain, distances = Domain.around(x[first], values[0, ~varies])
    radial, held_out = None, None
    if settings.rbf.share:
        means = y.new_zeros(len(first)).index_add(0, which, y) / which.bincount()

        def compute() -> dict[str, Any]:
            known = [fingerprints[i] for i in first]
            network, held_out = fit_radial(x[first], known, means, settings.rbf, settings.seed)
            return network._asdict() | {"held_out": held_out}

        state = dict(session.remember(f"{stage}-rbf", compute))
        held_out = state.pop("held_out")
        radial = RadialNetwork(RadialTensors(**state))

    info = _info(rows, varies.numpy(), settings)
    model = TgModel((inputs, output), MaskedMLP(networks), radial, domain, info)
    if held_out is not None:
        _calibrate(model, x[first], tg_K[first], held_out, distances)
    _measure_sensitivity(model, x[:: -(-len(x) // BLOCK_ROWS)])
    return Learned(model, MaskedMLP(runs), evolved)


def _refined(
    evolved: Evolved,
    x: Tensor,
    y: Tensor,
    settings: RefineSettings,
    seed: int,
    session: Session,
    stage: str,
) -> MLPTensors:
    """The runs' networks after gradient descent, fittest first, without any that broke down."""
    layout, genomes = evolved.layout, evolved.genomes
    if settings.epochs:
        data = x.float().to(session.device), y.float().to(session.device)
        refinement = Refinement(f"{stage}-refine", layout, genomes, data, settings, seed)
        session.run(refinement)
        genomes = refinement.genomes.detach()
    genomes = genomes.cpu().double()
    with torch.no_grad():
        networks = MaskedMLP(layout.decode(genomes))
        outputs = torch.cat([networks(block) for block in x.split(BLOCK_ROWS)], dim=1)
    mse = (outputs - y).square().mean(dim=1)
    if not mse.isfinite().any():
        raise InputError("No network had a finite error. Raise mbfo.runs or mbfo.evaluations.")
    return layout.decode(genomes[mse.argsort(stable=True)[: int(mse.isfinite().sum())]])


def _distinct(x: Tensor, fingerprints: list[Fingerprint]) -> tuple[np.ndarray, Tensor]:
    """The first of each set of rows that a model cannot tell apart, and each row's set."""
    seen: dict[tuple[bytes, tuple[int, ...]], int] = {}
    keys = zip((row.tobytes() for row in x.numpy()), map(tuple, fingerprints), strict=True)
    which = [seen.setdefault(key, len(seen)) for key in keys]
    return np.unique(which, return_index=True)[1], torch.tensor(which)


def _info(rows: TrainingRows, varies: np.ndarray, settings: TgSettings) -> dict[str, Any]:
    units = [row.unit for row in rows.inputs.rows if row.unit]
    return {
        "recipe": settings.recipe,
        "sources": rows.table.attrs.get("sources", []),
        "descriptors": rows.descriptors,
        "descriptor_version": sets.VERSION,
        "inputs": list(rows.inputs.values.columns[varies]),
        "constants": list(rows.inputs.values.columns[~varies]),
        "elements": sorted({element for unit in units for element in unit.elements}),
        "scaling": settings.data.scaling,
        "rbf_share": settings.rbf.share,
    }


@torch.no_grad()
def _calibrate(
    model: TgModel, x: Tensor, tg_K: Tensor, held_out: Tensor, distances: Tensor
) -> None:
    """From the RBF network's leave-one-out values, as the blend is usually a little better still.

    Where the committee fits even its training rows worse than that, the blend's errors count.
    """
    committee = torch.cat([model.committee(block) for block in x.split(BLOCK_ROWS)])
    blend = committee.lerp(held_out, model.info["rbf_share"])
    estimates_K = model.output.inverse(torch.stack([held_out, blend]))
    errors = (estimates_K - tg_K) / model.domain.spread(distances, estimates_K)
    model.calibration.fill_(validation.half_width(errors.T.numpy()).max())


def _measure_sensitivity(model: TgModel, x: Tensor) -> None:
    # A fingerprint only adds to the output, so it has no bearing on the slopes.
    model.shares[:] = pad_shares(lambda scaled: model.blend(scaled, [{}] * len(x)), x)
    for shares, *member in zip(model.member_shares, *model.networks.tensors, strict=True):
        shares[:] = pad_shares(MaskedMLP(MLPTensors(*member)), x)
