"""Sweeps that polytorch 0.1.0 left in run-format-1/, less their large files. They never change."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from polytorch.cli.main import main


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("run-format-1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def resubmit(sweep):
    main(["train", *json.loads(Path(sweep, "sweep.json").read_text()), "-m", "--out", sweep])


def jobs(sweep):
    return {path: path.read_bytes() for path in Path(sweep).glob("[0-9]/**/*") if path.is_file()}


def test_summary_opens_them_beside_todays_runs(runs, capsys):
    main(["summary", ".", str(runs)])
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="run")
    assert list(table.index[:4]) == ["dma/0", "tg/0", "tg/1", "tg-default/0"]
    stored = json.loads(Path("tg/1/metrics.json").read_text())["test"]["mae_K"]
    assert table["test_mae_K"]["tg/1"] == pytest.approx(stored)
    main(["summary", "tg", "--table1"])
    assert list(pd.read_csv(io.StringIO(capsys.readouterr().out))["runs"]) == [4, 4, 4]


@pytest.mark.parametrize("sweep", ["tg", "tg-default"])
def test_finished_jobs_still_count_as_finished(sweep, capsys):
    before = jobs(sweep)
    resubmit(sweep)
    assert jobs(sweep) == before
    assert f"{sweep}/0" in capsys.readouterr().out


@pytest.mark.parametrize("more_columns", [{}, {"block": 1}])  # as a later reader may add
def test_only_an_unfinished_job_fails_and_is_left_untouched(capsys, more_columns):
    pd.read_csv("sweep.csv", dtype=str).assign(**more_columns).to_csv("sweep.csv", index=False)
    before = jobs("dma")
    with pytest.raises(SystemExit, match="2"):
        resubmit("dma")
    *_, count, failure = capsys.readouterr().err.splitlines()
    assert count == "1 of 2 jobs failed:"
    assert "dma/1: holds an unfinished run of another version" in failure
    assert jobs("dma") == before


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("sweep.csv", "\n1", "\n2"), ("dma/0/config.yaml", "centres: 30", "centres: 31")],
)
def test_a_finished_job_of_other_data_or_typed_settings_does_not_count(path, old, new, capsys):
    Path(path).write_text(Path(path).read_text().replace(old, new, 1))
    with pytest.raises(SystemExit, match="2"):
        resubmit("dma")
    assert "2 of 2 jobs failed" in capsys.readouterr().err
