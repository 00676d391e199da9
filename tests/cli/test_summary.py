import io
import json
import shutil

import pandas as pd
import pytest

from polytorch.cli.main import main

PAPER = ["train", "tg", "recipe=paper", "mbfo.evaluations=300"]


@pytest.fixture
def summary(capsys):
    def run(*words):
        capsys.readouterr()
        main(["summary", *map(str, words)])
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    return run


@pytest.fixture
def spread(tmp_path, blank_reports):
    """Four runs in one job, and the same four in two jobs."""
    main([*PAPER, "mbfo.runs=4", "--out", str(tmp_path / "whole")])
    main([*PAPER, "mbfo.runs=2", "-m", "mbfo.first_run=0,2", "--out", str(tmp_path / "shared")])
    return tmp_path


def test_runs_of_both_tasks_make_one_table(runs, summary):
    table = summary(runs, runs / "tg").set_index("task")
    assert list(table.index) == ["dma", "tg"]
    assert "seed" not in table
    mae = json.loads((runs / "tg" / "metrics.json").read_text())["test"]["mae_K"]
    assert table["test_mae_K"].dropna().to_dict() == {"tg": pytest.approx(mae)}


def test_table_1_is_the_same_however_the_runs_were_shared_out(spread, summary):
    lines = json.loads((spread / "whole" / "metrics.json").read_text())["runs"]
    fitness = [line["fitness"] for line in lines]
    whole, shared, both = (
        summary(spread / name, "--table1").drop(columns="run") for name in ("whole", "shared", "")
    )
    assert list(whole["statistic"]) == ["best", "worst", "average"]
    assert list(whole["fitness"]) == pytest.approx([max(fitness), min(fitness), sum(fitness) / 4])
    assert list(whole["runs"]) == [4, 4, 4]
    pd.testing.assert_frame_equal(shared, whole)
    pd.testing.assert_frame_equal(both, whole)


def test_other_settings_make_another_case(spread, runs, summary):
    table = summary(spread / "shared", runs, "--table1")
    assert list(table["case"]) == [1, 1, 1, 2, 2, 2]
    assert list(table["mbfo.evaluations"].unique()) == [300, 3000]


def test_jobs_are_in_numeric_order_and_unfinished_ones_are_named(runs, tmp_path, capsys):
    for job in ("10", "9", "11"):
        shutil.copytree(runs / "tg", tmp_path / job)
    (tmp_path / "11" / "metrics.json").unlink()
    main(["summary", str(tmp_path)])
    output = capsys.readouterr()
    assert list(pd.read_csv(io.StringIO(output.out))["run"]) == [f"{tmp_path}/9", f"{tmp_path}/10"]
    assert f"{tmp_path}/11, which is not finished" in output.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent", "no such folder"),
        ("dma/checkpoints", "No finished run"),
        ("dma --table1", "mBFO"),
        ("damaged", "damaged"),
    ],
)
def test_a_mistake_gets_a_message(runs, tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    for name in ("dma", "damaged"):
        shutil.copytree(runs / "dma", name)
    (tmp_path / "damaged" / "metrics.json").write_text("{")
    with pytest.raises(SystemExit, match="2"):
        main(["summary", *words.split()])
    assert message in capsys.readouterr().err
