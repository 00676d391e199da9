"""Which rows of a table of copolymers are held out together."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from polytorch.regression.splits import Groups
from polytorch.tg.copolymers.compositions import Polymer


def systems(polymers: Sequence[Polymer], marks: pd.DataFrame) -> Groups:
    """The rows of one system of monomers, whose neighbouring compositions would flatter a model.

    The homopolymers of the table's comonomers always train, as a formulator would know them.
    Single compositions are the groups if there is only one system, or if the user parts a system
    with the columns that choose the test rows and the folds, which are the `marks`.
    """
    comonomers = {unit for p in polymers if p.system[1:] for unit in p.system}
    is_end = np.array([len(p.system) == 1 and p.system[0] in comonomers for p in polymers])
    labels = pd.Series([polymer.system for polymer in polymers]).factorize()[0]
    if not comonomers:
        return Groups(labels, "polymer")

    parted = marks[~is_end].astype(str).groupby(labels[~is_end]).nunique().gt(1).any(axis=None)
    if len(set(labels[~is_end])) > 1 and not parted:
        return Groups(labels, "system", is_end)
    logging.getLogger(__name__).warning(
        "Compositions are held out, not whole systems of monomers. The scores hold for new "
        "compositions of these monomers, and other monomers will have larger errors."
    )
    labels = pd.Series([polymer.composition for polymer in polymers]).factorize()[0]
    return Groups(labels, "composition", is_end)
