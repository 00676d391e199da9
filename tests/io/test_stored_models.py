"""The files in models/ were written by scripts/make_model_fixtures.py, and are never changed."""

from pathlib import Path

import pandas as pd
import pytest

import polytorch

MODELS = Path(__file__).with_name("models")
RELEASED_FORMATS = [1]
KINDS = ("dma-default", "dma-paper", "dma-inputs", "tg-default", "tg-paper", "tg-columns")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("number", RELEASED_FORMATS)
def test_a_model_of_any_released_format_predicts_what_it_did(number, kind):
    path = MODELS / f"format-{number}" / f"{kind}.safetensors"
    rows = pd.read_csv(path.with_suffix(".csv"))
    expected = rows.filter(like="expected_")
    predicted = polytorch.load(path).predict(rows.drop(columns=expected.columns))
    assert expected.iloc[:, 0].nunique() >= 3
    pd.testing.assert_frame_equal(
        predicted.add_prefix("expected_")[expected.columns], expected, rtol=1e-6, check_dtype=False
    )
