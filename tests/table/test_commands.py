import io

import pandas as pd
import pytest

from polytorch.cli.main import main
from polytorch.table.example import example_table

QUICK = ["mbfo.runs=2", "mbfo.evaluations=200", "refine.epochs=20", "rbf.steps=30", "split.test=0"]


def test_a_european_spreadsheet_is_learned_predicted_and_exported(tmp_path, capsys, blank_reports):
    table = example_table(80).rename(columns={"viscosity_Pa_s": "Viscosity (Pa s)"})
    table.to_csv(file := tmp_path / "melts.csv", sep=";", decimal=",", index=False)
    main(
        [
            "train",
            "table",
            str(file),
            "data.target=viscosity",
            *QUICK,
            "--out",
            str(tmp_path / "run"),
        ]
    )
    capsys.readouterr()
    main(["predict", str(tmp_path / "run"), str(file)])
    rows = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert (rows["Viscosity (Pa s)"] / rows["given_Viscosity (Pa s)"] - 1).abs().median() < 0.1
    main(["export", str(tmp_path / "run")])
    exec(capsys.readouterr().out, names := {})
    assert names["predict"](table.iloc[0]) > 0


def test_a_file_without_a_target_lists_the_choices(tmp_path, capsys):
    example_table(9).to_csv(file := tmp_path / "melts.csv", index=False)
    with pytest.raises(SystemExit):
        main(["train", "table", str(file), "--out", str(tmp_path / "run")])
    assert "data.target=NAME. Numeric are: temperature_K, " in capsys.readouterr().err
