import io
import re
import sys
from pathlib import Path

import pandas as pd
import pytest

from polytorch.cli.main import main

POLYSTYRENE, BUTADIENE = "*CC(*)c1ccccc1", "*CC=CC*"


@pytest.fixture
def predict(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        main(["predict", "tg", *arguments])
        return capsys.readouterr().out

    return run


def test_celsius_converts_temperatures_and_leaves_differences(predict):
    kelvin, celsius = (
        pd.read_csv(io.StringIO(predict("--smiles", POLYSTYRENE, "*CC*", *unit)))
        for unit in ([], ["--output-unit", "C"])
    )
    for name in ("tg", "tg_low", "tg_high", "measured"):
        assert list(celsius[f"{name}_C"]) == pytest.approx(list(kelvin[f"{name}_K"] - 273.15))
    assert celsius["nearest"][0].startswith("polystyrene (102 °C); ")
    assert "disagree by" in celsius["note"][1]
    assert celsius["note"][1] == kelvin["note"][1]


def test_the_unit_of_the_input_is_not_taken_for_that_of_the_output(predict, capsys):
    with pytest.raises(SystemExit):
        predict("--smiles", POLYSTYRENE, "--temperature-unit", "C")
    assert "--output-unit C" in capsys.readouterr().err


def test_a_terminal_gets_whole_degrees_and_the_neighbours_below(predict, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    table, lines = predict("--smiles", POLYSTYRENE).split("Row 1")
    assert "." not in table
    assert "Nearest known: polystyrene (375 K)" in lines


def test_the_report_draws_each_polymer_and_keeps_names_as_text(predict):
    Path("list.csv").write_text(f"name,smiles\n<b>$x^$,{POLYSTYRENE}\ntypo,*CC(\n")
    predict("list.csv", "--report", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert '<img alt="Row 1. &lt;b&gt;$x^$"' in page
    assert "Measured: 375 K." in page
    assert "is not a SMILES" in page
    with pytest.raises(SystemExit):
        predict("list.csv", "--report", "list.csv")
    assert Path("list.csv").read_text().startswith("name")


def test_a_typed_copolymer_gets_a_report_too(predict):
    blend = ["--fractions", "0.3", "--basis", "mass", "--architecture", "block"]
    printed = predict("--smiles", POLYSTYRENE, BUTADIENE, *blend, "--output-unit", "C", "--report")
    assert pd.read_csv(io.StringIO(printed))["phase_1_tg_C"][0] == pytest.approx(102, abs=3)
    assert re.search(r"and 10\d °C\.", Path("predictions.html").read_text(encoding="utf-8"))
