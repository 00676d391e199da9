import pandas as pd

from polytorch.tg.descriptors.sets import describe
from polytorch.tg.example import example_table
from polytorch.tg.families import FAMILIES, family
from polytorch.tg.repeat_unit import parse


def with_units(table):
    return table.assign(unit=[parse(smiles).smiles for smiles in table.smiles])


def test_says_that_a_model_compiled_it():
    table = example_table()
    assert list(table.columns) == ["name", "smiles", "tg_K"]
    assert table.attrs["sources"] == ["built-in example (model-compiled)"]


def test_holds_a_hundred_different_polymers_of_the_papers_families():
    table = with_units(example_table())
    assert table.unit.nunique() == len(describe(table.smiles)) == 100
    assert {family(parse(smiles)) for smiles in table.smiles} == {*FAMILIES[:7], "other"}


def test_no_published_table_contradicts_it(reference_data):
    published = pd.concat(
        pd.read_csv(reference_data / "tg" / f"{name}.csv", usecols=["smiles", "tg_K"])
        for name in ("bicerano", "membranes", "tang")
    )
    pairs = with_units(example_table()).merge(with_units(published), on="unit")
    assert list(pairs.name[(pairs.tg_K_x - pairs.tg_K_y).abs() > 15]) == []
    assert pairs.unit.nunique() == 66
