import io
import json

import pytest
from matplotlib.image import imread
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from polytorch.training.runs.board import Board


def accumulated(run):
    return EventAccumulator(str(run / "tensorboard")).Reload()


def curve(events, name):
    """The steps and values of the first stage that has a curve of this name."""
    return zip(*next(points for tag, points in events.items() if tag.endswith(name)), strict=True)


def test_the_dma_default_has_its_likelihood_against_iterations(runs, events):
    steps, cost = curve(events(runs / "dma"), "/negative_log_likelihood")
    assert steps == tuple(range(1, 19))
    assert cost[-1] < cost[0]


def test_mbfo_has_costs_against_evaluations(runs, events):
    steps, best = curve(events(runs / "tg"), "/best_cost")
    _, worst = curve(events(runs / "tg"), "/worst_cost")
    assert steps[-1] == 3000
    assert list(best) == sorted(best, reverse=True)
    assert best[-1] < worst[-1]


@pytest.mark.parametrize("task", ["dma", "tg"])
def test_the_reports_figures_are_there(runs, task):
    board = accumulated(runs / task)
    assert len(board.Tags()["images"]) >= 2
    for tag in board.Tags()["images"]:
        (image,) = board.Images(tag)
        assert (
            tag.removeprefix("report/").partition("'")[0]
            in (runs / task / "report.html").read_text()
        )
        assert imread(io.BytesIO(image.encoded_image_string)).shape[1] == pytest.approx(
            image.width, abs=1
        )


def test_both_tasks_fill_the_same_hparams_columns_with_their_real_scores(runs, events):
    dma, tg = (accumulated(runs / task).PluginTagToContent("hparams") for task in ("dma", "tg"))
    assert dma[metadata.EXPERIMENT_TAG] == tg[metadata.EXPERIMENT_TAG]
    table = metadata.parse_experiment_plugin_data(tg[metadata.EXPERIMENT_TAG])
    rows = [
        metadata.parse_session_start_info_plugin_data(run[metadata.SESSION_START_INFO_TAG]).hparams
        for run in (dma, tg)
    ]
    kinds = [{key: value.WhichOneof("kind") for key, value in row.items()} for row in rows]
    assert kinds[0] == kinds[1]
    assert set(kinds[0]) == {column.name for column in table.hparam_infos}
    assert [row["mbfo.evaluations"].number_value for row in rows] == [0, 3000]

    for task, score in (("dma", "loss_error_percent"), ("tg", "mae_K")):
        exact = json.loads((runs / task / "metrics.json").read_text())["test"][score]
        assert f"scores/test_{score}" in {column.name.tag for column in table.metric_infos}
        assert events(runs / task)[f"scores/test_{score}"] == [(0, pytest.approx(exact))]


@pytest.mark.parametrize("torn", [0, 1, 20, 45])
def test_a_restart_continues_each_curve_where_its_file_ends(tmp_path, events, torn):
    def log(stages):
        board = Board(tmp_path / "tensorboard")
        for tag, steps in stages.items():
            for step in steps:
                board.log_metrics({tag: step / 2}, step)
        board.save()

    log({"holdout": range(9), "final": range(4)})
    (path,) = (tmp_path / "tensorboard").iterdir()
    path.write_bytes(path.read_bytes()[: -torn or None])
    log({"final": range(1, 6)})
    points = [(step, step / 2) for step in range(9)]
    assert events(tmp_path) == {"holdout": points, "final": points[:6]}
    assert [point.step for point in accumulated(tmp_path).Scalars("final")] == list(range(6))


def test_points_reach_the_file_while_the_search_goes_on(tmp_path, events, monkeypatch):
    monkeypatch.setattr("polytorch.training.runs.board.WRITE_SECONDS", 0)
    Board(tmp_path / "tensorboard").log_metrics({"cost": 0.5}, 7)
    assert events(tmp_path) == {"cost": [(7, 0.5)]}
