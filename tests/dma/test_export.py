"""DMA models, taken out of polytorch as a user would."""

from pathlib import Path

import numpy as np
import pytest
import torch

import polytorch

RELEASED = Path(__file__).parents[1] / "io" / "models" / "format-1"


@pytest.fixture(params=["default", "paper"])
def model(request, small_dma, fit_once):
    if request.param == "paper":
        return polytorch.load(RELEASED / "dma-paper.safetensors")
    table = small_dma.iloc[::3].assign(filler=lambda rows: np.arange(len(rows)) % 3)
    return fit_once(table, "data.inputs=[filler]")


def conditions(model, rows):
    low, high = model.region.box
    x = low + (high - low) * torch.rand(rows, len(low), generator=torch.manual_seed(rows))
    x[0] = low  # a centre of the default network
    x[:, 1] = 10 ** x[:, 1]
    return x


@pytest.mark.filterwarnings("ignore:.*LeafSpec")
def test_it_exports_for_any_number_of_rows(model):
    rows = ({0: torch.export.Dim("rows")},)
    program = torch.export.export(model, (conditions(model, 5),), dynamic_shapes=rows)
    for x in (conditions(model, 1), conditions(model, 700)):
        torch.testing.assert_close(program.module()(x), model(x))

    pytest.importorskip("onnxscript")
    onnxruntime = pytest.importorskip("onnxruntime")
    graph = torch.onnx.export(program, verbose=False).model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(graph)
    for x in (conditions(model, 1), conditions(model, 700)):
        (values,) = session.run(None, {"conditions": x.numpy()})
        np.testing.assert_allclose(values, model(x).detach(), rtol=1e-6)
