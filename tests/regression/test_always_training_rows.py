import numpy as np
import pandas as pd

from polytorch import config
from polytorch.regression.splits import Groups, split

TABLE = pd.DataFrame({"fold": [None, "", "a", "a", "b", "b"]})
FIRST_TWO = np.arange(6) < 2


def test_a_blank_fold_means_that_the_row_always_trains():
    parts = split(TABLE, Groups(np.arange(6), "row"), config.compose("tg", ["cv.column=fold"]))
    assert [np.flatnonzero(fold).tolist() for fold in parts.folds] == [[2, 3], [4, 5]]
    assert parts.folded.all()


def test_no_random_choice_holds_out_a_row_that_always_trains():
    settings = config.compose("tg", ["cv.folds=4", "split.test=0.5", "split.validation=0.4"])
    parts = split(TABLE, Groups(np.arange(6), "row", FIRST_TWO), settings)
    assert parts.sets["training"][FIRST_TWO].all()
    assert (np.sum(parts.folds, axis=0) == ~FIRST_TWO).all()
    assert parts.folded.all()
