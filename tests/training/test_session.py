import errno
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch.callbacks import Callback, ModelCheckpoint, TQDMProgressBar

import polytorch
from polytorch.dma.surface.tuning import Tuning
from polytorch.tg.example import example_table
from polytorch.training import checkpoint, signals
from polytorch.training.evolution import Evolution
from polytorch.training.session import Session
from polytorch.training.settings import TrainerSettings
from polytorch.training.stepwise import Stepwise


class Counting(Stepwise):
    """Counts to five, and calls `midway` in the middle of its third step."""

    def __init__(self, midway=lambda: None):
        super().__init__("counting")
        self.count, self.steps, self.midway = 0, 0, midway

    @property
    def progress(self):
        return self.count / 5

    def advance(self):
        if self.count == 2:
            self.midway()
        self.count, self.steps = self.count + 1, self.steps + 1

    def snapshot(self):
        return {"count": torch.tensor(self.count)}

    def restore(self, snapshot):
        self.count = int(snapshot["count"])


def saved_count(folder):
    return int(
        torch.load(folder / "checkpoints" / "counting.pt", weights_only=True)["search"]["count"]
    )


@pytest.mark.parametrize(
    ("task", "number", "ending"),
    [("dma", signal.SIGTERM, SystemExit), ("tg", signal.SIGINT, KeyboardInterrupt)],
)
@pytest.mark.usefixtures("blank_reports")
def test_an_interrupted_run_resumes_to_the_same_model(
    runs, small_dma, small_budget, events, tmp_path, monkeypatch, task, number, ending
):
    search, table, overrides = {
        "dma": (Tuning, small_dma, []),
        "tg": (Evolution, example_table(), small_budget),
    }[task]
    advance, steps = search.advance, []

    def interrupt_and_advance(self):
        steps.append((self.stage, self.progress))
        if len(steps) == 1:
            signal.raise_signal(number)
        advance(self)

    def fit():
        getattr(polytorch, f"fit_{task}")(table, overrides=overrides, out=tmp_path)

    monkeypatch.setattr(search, "advance", interrupt_and_advance)
    with pytest.raises(ending):
        fit()
    fit()
    assert len(set(steps)) == len(steps)
    for name in ("model.safetensors", "predictions.csv"):
        assert (tmp_path / name).read_bytes() == (runs / task / name).read_bytes()
    curves = {tag: points for tag, points in events(runs / task).items() if "report/" not in tag}
    assert events(tmp_path) == curves
    assert len(json.loads((tmp_path / "run.json").read_text())["starts"]) == 2


@pytest.mark.parametrize(
    ("number", "ending"), [(signal.SIGTERM, SystemExit), (signal.SIGINT, KeyboardInterrupt)]
)
def test_a_signal_saves_the_step_it_came_in_and_ends_the_process(tmp_path, number, ending):
    before = signal.getsignal(number)
    with pytest.raises(ending) as stop:
        Session(TrainerSettings(), tmp_path).run(Counting(lambda: signal.raise_signal(number)))
    assert getattr(stop.value, "code", 143) == 143
    assert saved_count(tmp_path) == 3
    assert signal.getsignal(number) == before


def test_submitits_requeue_comes_after_the_checkpoint_and_before_the_exit(tmp_path):
    def preempt():
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGUSR2)

    seen = []
    before = signal.signal(signal.SIGUSR2, lambda *_: seen.append(saved_count(tmp_path)))
    try:
        with pytest.raises(SystemExit):
            Session(TrainerSettings(), tmp_path).run(Counting(preempt))
    finally:
        signal.signal(signal.SIGUSR2, before)
    assert seen == [3]


def test_a_preempted_job_saves_and_then_waits_for_slurm_to_end_it(tmp_path, monkeypatch):
    def wait(_):
        seen.append(saved_count(tmp_path))
        squeue.write_text("#!/bin/sh\necho N/A")

    seen, squeue = [], tmp_path / "squeue"
    squeue.write_text("#!/bin/sh\necho 2026-01-05T12:00:00")
    squeue.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setattr(signals, "time", SimpleNamespace(sleep=wait))
    with pytest.raises(SystemExit, match="143"):
        Session(TrainerSettings(), tmp_path).run(
            Counting(lambda: signal.raise_signal(signal.SIGTERM))
        )
    assert seen == [3]


def test_a_full_disk_leaves_the_last_checkpoint_to_go_on_from(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    session = Session(TrainerSettings(checkpoint_seconds=0), tmp_path)
    with pytest.raises(polytorch.InputError, match="Free some space"):
        session.run(Counting(lambda: monkeypatch.setattr(os, "fsync", full)))
    monkeypatch.undo()
    session.run(search := Counting())
    assert (search.count, search.steps) == (5, 3)


def test_remembered_work_is_done_once(tmp_path):
    for value in (1, 2):
        session = Session(TrainerSettings(), tmp_path)
        assert session.remember("member", lambda value=value: {"value": value}) == {"value": 1}


def test_a_checkpoint_with_code_in_it_is_refused(tmp_path):

    checkpoint.save(tmp_path / "checkpoints" / "counting.pt", {"search": {"count": os.getcwd}})
    with pytest.raises(polytorch.InputError, match="Delete it"):
        Session(TrainerSettings(), tmp_path).run(Counting())


def test_a_search_runs_outside_the_main_thread(tmp_path):
    with ThreadPoolExecutor() as pool:
        pool.submit(Session(TrainerSettings(), tmp_path).run, Counting()).result()
    assert saved_count(tmp_path) == 5


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_is_an_error(small_dma):
    with pytest.raises(polytorch.InputError, match="finds none"):
        polytorch.fit_dma(small_dma, overrides=["trainer.accelerator=gpu"])


def test_a_checkpoint_with_a_flipped_bit_is_refused(tmp_path):
    session = Session(TrainerSettings(), tmp_path)
    remember = partial(session.remember, "weights", lambda: torch.ones(3))
    remember()
    path = tmp_path / "checkpoints" / "weights.pt"
    whole = path.read_bytes()
    for place in range(0, len(whole), 11):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        path.write_bytes(damaged)
        with pytest.raises(polytorch.InputError, match=r"weights\.pt: damaged"):
            remember()


def test_a_search_that_a_callback_has_ended_stays_ended(tmp_path):
    class Impatient(Callback):
        def on_train_batch_end(self, trainer, *_):
            trainer.should_stop = True

    for steps in (1, 0):
        session = Session(TrainerSettings(), tmp_path, callbacks=lambda: [Impatient()])
        session.run(search := Counting())
        assert (search.count, search.steps) == (1, steps)


def test_lightnings_own_checkpoints_and_progress_bar_can_be_added(tmp_path, capsys):
    def callbacks():
        return [ModelCheckpoint(tmp_path / "theirs"), TQDMProgressBar()]

    Session(TrainerSettings(), tmp_path, callbacks=callbacks).run(Counting())
    (path,) = (tmp_path / "theirs").iterdir()
    assert torch.load(path)["search"] == {"count": 5}
    assert "Epoch 4" in capsys.readouterr().out
