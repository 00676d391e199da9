import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from polytorch.report.figures import panels
from polytorch.report.page import Report, Section, report_files
from polytorch.report.plotted import plotted_numbers
from polytorch.report.units import Axis


@pytest.mark.parametrize(("columns", "millimetres"), [(1, 85), (3, 178)])
def test_a_figure_is_saved_at_a_columns_width_with_its_text_and_numbers(columns, millimetres):
    figure, (panel, *_) = panels(columns)
    panel.semilogy([1, 2], [10, 1e7], label="=fresh")
    panel.set(xlabel="Temperature, °C")
    sections = [Section("tan δ / ../x", figure=figure)] * 2
    files = report_files(Report("", pd.DataFrame(), [], sections), pd.DataFrame(), "")
    assert list(files)[:4] == [
        *["report.html", "figures/tan-delta-x.svg", "figures/tan-delta-x.csv"],
        "figures/tan-delta-x-2.svg",
    ]
    svg = ElementTree.fromstring(files["figures/tan-delta-x.svg"])
    assert float(svg.get("width")[:-2]) * 25.4 / 72 == pytest.approx(millimetres, abs=0.01)
    assert {"Temperature, °C", "10³"} <= {text.text for text in svg.iterfind(".//{*}text")}
    numbers = pd.read_csv(io.StringIO(files["figures/tan-delta-x.csv"]))
    assert numbers[["series", "x", "y"]].to_numpy().tolist() == [
        ["'=fresh", 1, 10],
        ["'=fresh", 2, 1e7],
    ]


def test_every_kind_of_artist_gives_its_numbers_and_decoration_gives_none():
    figure, (first, second, third) = panels(3)
    first.set(xlabel="T")
    first.axhline(5)
    first.axline((0, 0), (1, 1))
    first.fill_between([0, 1], [1, 2], [3, 4])
    figure.colorbar(first.scatter([1], [2], c=[7], label="_rows"))
    first.twinx().plot([8], [9], "o")
    second.barh([0, 1], [30, 70])
    second.set_yticks([0, 1], ["a", "b"])
    third.pcolormesh([0, 1], [5, 6], np.array([[1, 2], [3, 4]]))
    kinds = dict(list(plotted_numbers(figure).groupby("kind")))
    assert set(kinds) == {"band", "points", "bars", "map"}
    assert set(kinds["band"]["y"]) == {1, 2, 3, 4}
    assert kinds["points"][["series", "x_axis", "x", "y"]].to_numpy().tolist() == [
        ["rows", "T", 1, 2],
        ["points 1", "T", 8, 9],
    ]
    assert kinds["bars"][["value", "x"]].to_numpy().tolist() == [["a", 30], ["b", 70]]
    assert kinds["map"][["x", "y", "value"]].iloc[-1].tolist() == [1, 6, 4]


def test_a_difference_of_temperatures_has_no_offset():
    axis = Axis.of("Tg", "temperature", {"temperature": "F"})
    assert (axis.text(373.15), axis.difference(5)) == ("212.0 °F", pytest.approx(9))
