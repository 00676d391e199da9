import numpy as np
import pandas as pd
import pytest

from polytorch import InputError, config
from polytorch.tg.fit import splits
from polytorch.tg.training_rows import conflicts, training_rows

TABLE = pd.DataFrame(
    [
        ("*CC(*)c1ccccc1", 373, 0, "test"),
        ("[Ce]C(c1ccccc1)CC(c1ccccc1)C[Th]", 353, 1, "train"),
        ("*CC(*)c1ccc(C)cc1", 374, 1, "train"),
        ("*CC(*)C", 260, 0, None),
        ("[*]C(C)C[*]", 266, 0, "train"),
        (r"*C/C=C\C*", 171, 2, "train"),
        ("*C/C=C/C*", 215, 1, "train"),
        ("*OCCCCCC(*)=O", 213, 2, "Test"),
    ],
    columns=["smiles", "tg_K", "fold", "use"],
)


def held(part, *overrides, table=TABLE):
    settings = config.compose("tg", overrides)
    masks = np.atleast_2d(getattr(splits(training_rows(table, settings), settings), part))
    return [np.flatnonzero(mask).tolist() for mask in masks]


def test_a_fold_column_cannot_part_the_spellings_of_a_polymer(caplog):
    assert held("folds", "cv.column=fold") == [[0, 1, 3, 4], [2], [5, 6, 7]]
    assert "Moved 2 row(s)" in caplog.text


def test_nor_can_a_test_column():
    assert held("test", "split.column=use") == [[0, 1, 7]]


def test_nor_can_inputs_that_differ_between_them():
    table = TABLE.assign(mine=np.arange(len(TABLE)) ** 2)
    folds = held("folds", "cv.folds=5", "data.inputs=[mine]", table=table)
    assert sorted(folds) == [[0, 1], [2], [3, 4], [5, 6], [7]]


def test_families_are_held_out_whole():
    assert held("test", "split.families=[styrenic,polyester]") == [[0, 1, 2, 7]]
    assert sorted(held("folds", "cv.column=family")) == [[0, 1, 2], [3, 4], [5, 6], [7]]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("split.column=fold", "has the value '2'"),
        ("split.column=absent", "no column absent"),
        ("split.families=[acrylate]", "holds out no polymer"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        held("test", override)


def test_spellings_that_disagree_conflict_and_stereoisomers_do_not(caplog):
    found = conflicts(training_rows(TABLE, config.compose("tg", [])))
    assert found.to_numpy().tolist() == [["*CC(*)c1ccccc1", 2, 353, 373]]
    assert "353 to 373 K" in caplog.text
