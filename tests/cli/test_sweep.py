import io
import json
import signal
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from polytorch import config
from polytorch.cli.main import main
from polytorch.training.growth import Growth
from polytorch.training.runs.run_folder import locked

AWKWARD = "a (1), é's ${oc.env:HOME}"
QUICK = ["train", "dma", f"{AWKWARD}.csv", "recipe=paper", "rbf.centres=5"]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, small_dma, blank_reports):
    monkeypatch.chdir(tmp_path)
    small_dma.iloc[::2].to_csv(f"{AWKWARD}.csv", index=False)


def status(*argv):
    with pytest.raises(SystemExit) as stop:
        main(argv)
    return stop.value.code


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def test_a_sweep_has_a_folder_for_each_job_and_prints_their_scores(capsys):
    main([*QUICK, "-m", "seed=4,5", "--out", AWKWARD])
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(table["run"]) == [f"{AWKWARD}/0", f"{AWKWARD}/1"]
    for row in table.itertuples():
        metrics = json.loads(Path(row.run, "metrics.json").read_text())
        assert row.seed == metrics["seed"]
        assert row.test_R == pytest.approx(metrics["test"]["R"])


def test_tensorboards_hparams_open_with_the_swept_setting():
    main([*QUICK, "-m", "rbf.spread=5,7", "--out", "sweep"])
    tags = EventAccumulator("sweep/1/tensorboard").Reload().PluginTagToContent("hparams")
    columns = metadata.parse_experiment_plugin_data(tags[metadata.EXPERIMENT_TAG]).hparam_infos
    shown = [column.name for column in columns if column.differs]
    assert (len(shown), "rbf.spread" in shown) == (5, True)


def test_sweeps_without_out_get_new_folders():
    for _ in range(2):
        main([*QUICK, "-m"])
    assert len(list(Path("runs").glob("sweep-*/0/metrics.json"))) == 2


def test_a_stopped_sweep_goes_on_and_leaves_its_finished_jobs_alone(monkeypatch):
    command, advance = [*QUICK, "-m", "seed=0,1,2", "--out", "sweep"], Growth.advance

    def stop_the_second_job(self):
        if Path("sweep/1").exists():
            signal.raise_signal(signal.SIGTERM)
        advance(self)

    with monkeypatch.context() as patch:
        patch.setattr(Growth, "advance", stop_the_second_job)
        assert status(*command) == 143
    assert not Path("sweep/2").exists()
    first = contents("sweep/0")
    main(command)
    assert contents("sweep/0") == first
    assert len(list(Path("sweep").glob("*/metrics.json"))) == 3


def test_failed_jobs_stop_no_others_and_are_all_named(capsys):
    assert status(*QUICK, "-m", "cv.folds=1,0,999", "--out", "sweep") == 2
    output = capsys.readouterr()
    assert list(pd.read_csv(io.StringIO(output.out))["run"]) == ["sweep/1"]
    count, first, second = output.err.splitlines()[-3:]
    assert count == "2 of 3 jobs failed:"
    assert "at least 2" in first
    assert "cv.folds is 999" in second


def test_a_crashed_job_stops_no_others(monkeypatch, capsys):
    advance = Growth.advance

    def crash_the_first_job(self):
        if not Path("sweep/1").exists():
            raise torch.OutOfMemoryError
        advance(self)

    monkeypatch.setattr(Growth, "advance", crash_the_first_job)
    assert status(*QUICK, "-m", "seed=0,1", "--out", "sweep") == 1
    assert "OutOfMemoryError" in capsys.readouterr().err.splitlines()[-1]
    assert Path("sweep/1/metrics.json").exists()


def test_another_sweep_or_run_never_writes_into_a_sweeps_folder(capsys):
    main([*QUICK, "-m", "seed=0", "--out", "sweep"])
    before = contents("sweep")
    for more, message in [
        (["-m", "seed=1,2", "--out", "sweep"], "another sweep"),
        (["-m", "seed=0", "--out", "sweep/0"], "other files"),
        (["seed=0", "--out", "sweep"], "other files"),
    ]:
        assert status(*QUICK, *more) == 2
        assert message in capsys.readouterr().err
    with locked(Path("sweep")):
        assert status(*QUICK, "-m", "seed=0", "--out", "sweep") == 2
    assert contents("sweep") == before


def test_a_mistyped_sweep_frees_its_folder():
    assert status(*QUICK, "-m", "sede=0,1", "--out", "sweep") == 2
    main([*QUICK, "-m", "seed=0", "--out", "sweep"])
    assert Path("sweep/0/metrics.json").exists()


def test_a_missing_file_is_found_before_anything_is_submitted(capsys):
    assert status("train", "dma", "absent.csv", "-m", "cluster=cpu") == 2
    assert "absent.csv" in capsys.readouterr().err
    assert not Path("runs").exists()


@pytest.mark.parametrize("word", ["hydra/launcher=submitit_slurm", "cluster=gpu", "+site=ours"])
def test_a_launcher_without_m_trains_nothing(capsys, word):
    Path("conf/site").mkdir(parents=True)
    Path("conf/site/ours.yaml").write_text(
        "# @package _global_\ndefaults: [override /cluster: cpu]"
    )
    assert status(*QUICK, word, "--config-dir", "conf") == 2
    assert "needs -m" in capsys.readouterr().err
    assert not Path("runs").exists()


def test_the_hydra_script_refuses_a_launcher_without_m(hydra_script, capsys):
    with pytest.raises(SystemExit, match="2"):
        hydra_script("cluster=cpu")
    assert "needs -m" in capsys.readouterr().err
    assert not list(Path().rglob("config.yaml"))


@pytest.mark.parametrize(
    ("word", "gpu"), [("cluster=gpu", True), ("hydra/launcher=submitit_slurm", False)]
)
def test_what_slurm_is_asked_for_and_what_its_refusal_says(
    tmp_path, monkeypatch, capsys, word, gpu
):
    for name in ("sbatch", "srun"):
        Path(name).write_text('#!/bin/sh\ncp "$1" submitted; echo no such partition >&2; exit 1')
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert status(*QUICK, "-m", word, "--out", "sweep") == 2
    assert "no such partition" in capsys.readouterr().err.splitlines()[-1]
    assert ("#SBATCH --gpus-per-node=1" in Path("submitted").read_text()) == gpu
    sweep = yaml.safe_load(Path("sweep/multirun.yaml").read_text())
    assert sweep["trainer"]["accelerator"] == ("gpu" if gpu else "cpu")
    assert sweep["hydra"]["launcher"]["max_num_timeout"] > 0


def test_a_users_configs_extend_ours(capsys):
    Path("conf/experiment").mkdir(parents=True)
    for name, centres in (("small", 5), ("large", 8)):
        text = f"# @package _global_\ndefaults: [override /recipe: paper]\nrbf.centres: {centres}"
        Path(f"conf/experiment/{name}.yaml").write_text(text.replace("rbf.", "rbf:\n  "))
    Path("conf/lab.yaml").write_text("defaults: [train, _self_]\nseed: 7")
    ours = ["--config-dir", "conf", "--config-name", "lab"]
    main([*QUICK[:3], *ours, "-m", "+experiment=small,large", "--out", "sweep"])
    assert list(pd.read_csv(io.StringIO(capsys.readouterr().out))["rbf.centres"]) == [5, 8]
    metrics = json.loads(Path("sweep/1/metrics.json").read_text())
    assert (metrics["recipe"], metrics["seed"]) == ("paper", 7)
    from_python = config.compose("dma", ["hydra.searchpath=[file://conf]", "+experiment=small"])
    assert (from_python.rbf.centres, from_python.rbf.spread) == (5, 7)


def test_a_cluster_is_refused_plainly_where_there_is_no_slurm(capsys, monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    monkeypatch.setenv("PATH", "")
    assert status(*QUICK, "-m", "cluster=cpu") == 2
    assert "Slurm was not found" in capsys.readouterr().err
