import pandas as pd
import pytest
import torch

import polytorch
from polytorch.nn import ACTIVATIONS
from polytorch.regression.python_source import FORMULAS
from polytorch.tg.example import example_table


def function(source):
    exec(source, names := {})
    return names["tg_K"]


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_formula_is_the_activation_of_its_name(name):
    formula = eval(f"lambda x, alpha: {FORMULAS[name]}", {"math": __import__("math")})
    points = torch.cartesian_prod(torch.tensor([-9.0, -0.3, 0, 2]), torch.tensor([-0.5, 0, 0.7]))
    expected = ACTIVATIONS[name](*points.double().T).tolist()
    assert [formula(*point) for point in points.tolist()] == pytest.approx(expected, nan_ok=True)


def test_the_papers_network_as_a_function_is_the_model(small_budget):
    table = example_table()
    model = polytorch.fit_tg(table, "paper", overrides=small_budget)
    values = polytorch.describe(table["smiles"]).apply(function(model.to_python()), axis=1)
    assert list(values) == pytest.approx(list(model.predict(table)["tg_K"]), rel=1e-10)


def test_every_member_of_a_committee_can_be_written_out():
    model = polytorch.pretrained_tg()
    row = polytorch.describe("*CC(*)c1ccccc1", "default").iloc[0]
    regressor = model.regressor
    x = regressor.inputs(torch.tensor(row[model.info["inputs"]].to_numpy())[None])
    expected = regressor.output.inverse(regressor.networks(x))[:, 0].tolist()
    values = [function(model.to_python(i))(row) for i in range(len(expected))]
    assert values == pytest.approx(expected, rel=1e-10)
    with pytest.raises(polytorch.InputError, match="numbered 0 to"):
        model.to_python(len(expected))


def test_a_columns_name_stays_text(small_budget):
    name = 'a\'"""\n{x} $\\ é'
    table = pd.DataFrame({name: [1.0, 5, 2, 4, 3, 7], "tg_K": [210, 250, 220, 240, 230, 270]})
    model = polytorch.fit_tg(table, "paper", overrides=small_budget)
    assert function(model.to_python())({name: 5}) == pytest.approx(model.predict(table)["tg_K"][1])
