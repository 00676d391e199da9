import pandas as pd
import pytest

from polytorch.report.page import Report, Section, render


@pytest.mark.parametrize(
    ("task", "figures", "phrases"),
    [
        ("dma", 6, ["simulated", "storage onset", "Likelihood against", "R, tan δ", "validation"]),
        ("tg", 5, ["model-compiled", "Table 1", "worst", "Table 2", "cohesive_energy"]),
    ],
)
def test_a_report_is_one_page_with_the_papers_figures(runs, task, figures, phrases):
    page = (runs / task / "report.html").read_text(encoding="utf-8")
    assert page.count("src=") == page.count('src="data:image/svg+xml') >= figures
    assert [phrase for phrase in phrases if phrase not in page] == []


def test_users_text_stays_text():
    text = "<script>{{ 6 * 7 }}"
    table = pd.DataFrame({text: [text]})
    table.attrs = {"sources": [text], "columns": [text], "left_out": [text]}
    page = render(Report(text, table, [text], [Section(text, [text], table)]), table, text)
    assert "<script>" not in page
    assert page.count("&lt;script&gt;{{ 6 * 7 }}") == 13
