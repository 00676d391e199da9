"""The `default-1` descriptors, which the models in format 1 files were trained on.

Some of them measure how long a repeat was written, or follow a single atom of it, so that a trace
of comonomer changes them by much. No new model uses them.
"""

import math
from collections.abc import Mapping

from polytorch.tg.chemistry.chain import Chain
from polytorch.tg.chemistry.graph import Atom
from polytorch.tg.descriptors.structure import RIGID_CROWDING, Repeat, crowdings


def differences(
    chain: Chain, graph: dict[int, Atom], paper: Mapping[str, float]
) -> dict[str, float]:
    """The values that `default` lacks or defines otherwise. `paper` holds the paper's 21."""
    repeat = Repeat.of(chain, graph)
    n, volume = len(repeat.atoms), paper["molar_volume_298K"]
    main = crowdings(repeat.main_hinges) or [RIGID_CROWDING]
    return {
        "log_atoms": math.log(n),
        "log_length": math.log(repeat.length),
        "log_density": math.log(paper["density"]),
        "packing": paper["vdw_volume"] / volume,
        "solubility_parameter": math.sqrt(paper["cohesive_energy"] / volume),
        "main_uncrowded": sum(1 / crowding for crowding in main) / n,
        "log_main_crowding": sum(map(math.log, main)) / len(main),
        "log_least_crowding": math.log(min(main)),
        "log_most_joints": math.log1p(max(atom.joints for atom in repeat.atoms)),
    }
