import re

import pandas as pd
import pytest

import polytorch
from polytorch.api import SHIPPED_TG
from polytorch.tg.example import example_table


@pytest.fixture(scope="module")
def predict():
    model = polytorch.pretrained_tg()
    return lambda *smiles: model.predict(pd.DataFrame({"smiles": smiles}))


@pytest.mark.parametrize(
    ("smiles", "handbook_K"),
    [
        ("*CC(*)c1ccccc1", 373),
        ("*CC(*)(C)C(=O)OC", 378),
        ("*OCCOC(=O)c1ccc(C(*)=O)cc1", 345),
        ("*Oc1ccc(C(C)(C)c2ccc(OC(*)=O)cc2)cc1", 423),
        ("*O[Si](*)(C)C", 150),
        ("*NCCCCCC(*)=O", 323),
    ],
)
def test_it_knows_the_commodity_polymers(predict, smiles, handbook_K):
    (row,) = predict(smiles).itertuples()
    assert row.tg_K == pytest.approx(handbook_K, abs=15)
    assert row.tg_low_K < handbook_K < row.tg_high_K
    assert (row.in_domain, row.note) == (True, "")


def test_it_agrees_with_the_built_in_table(predict):
    table = example_table()
    assert (predict(*table["smiles"])["tg_K"] - table["tg_K"]).abs().mean() < 12


def test_strange_chemistry_is_out_of_domain_with_a_wider_interval(predict):
    rows = predict("*CC(*)c1ccc(CCC)cc1", "*SSN(C#N)C(Br)(Br)*")
    assert list(rows["in_domain"]) == [True, False]
    familiar, strange = rows["tg_high_K"] - rows["tg_low_K"]
    assert strange > 2 * familiar


def test_the_file_is_small_and_spells_no_polymer():
    content = SHIPPED_TG.read_bytes()
    assert len(content) < 5e6
    assert not re.search(
        rb"c1ccc|C\(=O\)|\*C", content[8 : 8 + int.from_bytes(content[:8], "little")]
    )


def test_no_tensor_holds_the_tables_temperatures(reference_data):
    model = polytorch.pretrained_tg()
    given = pd.read_csv(reference_data / "tg" / "bicerano.csv")["tg_K"]
    for name, tensor in model.state_dict().items():
        values = tensor.flatten().double()
        for kelvin in (values, model.regressor.output.inverse(values)):
            assert given.isin(kelvin.round(decimals=6).tolist()).mean() < 0.05, name
