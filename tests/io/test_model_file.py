import os
import sys

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import polytorch
from polytorch.io import container


@pytest.mark.parametrize("task", ["dma", "tg"])
def test_a_loaded_model_saves_the_same_bytes(runs, tmp_path, task):
    polytorch.load(runs / task).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (runs / task / "model.safetensors").read_bytes()


@pytest.mark.parametrize("task", ["dma", "tg"])
def test_a_model_cast_to_float32_still_saves_a_file_that_opens(runs, tmp_path, task):
    (model := polytorch.load(runs / task).float()).save(tmp_path / "model")
    opened, expected = polytorch.load(tmp_path / "model").state_dict(), model.double().state_dict()
    torch.testing.assert_close(opened, expected, rtol=0, atol=0, equal_nan=True)


@given(
    task=st.sampled_from(["dma", "tg"]),
    place=st.integers(0, 2000) | st.integers(0, 10**6),
    flip=st.none() | st.integers(1, 255),
)
def test_any_cut_or_changed_byte_is_refused_or_harmless(runs, task, place, flip):
    whole = (runs / task / "model.safetensors").read_bytes()
    place %= len(whole)
    tail = b"" if flip is None else bytes([whole[place] ^ flip]) + whole[place + 1 :]
    (path := runs / "damaged").write_bytes(whole[:place] + tail)
    try:
        polytorch.load(path).save(path)  # a change in the header's padding alters nothing
    except polytorch.InputError:
        return
    assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no such model file"),
        (lambda path: path.mkdir(), "no such model file"),
        (lambda path: torch.save({"a": 1}, path), "not a polytorch model"),
        (lambda path: safetensors.torch.save_file({"a": torch.ones(1)}, path), "not a polytorch"),
    ],
)
def test_other_files_are_refused(tmp_path, write, message):
    write(tmp_path / "model")
    with pytest.raises(polytorch.InputError, match=message):
        polytorch.load(tmp_path / "model")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "model").open("wb") as file:
        file.truncate(container.MAX_BYTES + 1)
    with pytest.raises(polytorch.InputError, match="limit of 256 MB"):
        polytorch.load(tmp_path / "model")


def test_tensors_that_do_not_fit_together_are_refused(runs, tmp_path):
    model = polytorch.load(runs / "tg")
    model.regressor.networks.sizes = model.regressor.networks.sizes[:2]
    model.save(tmp_path / "model")
    with pytest.raises(polytorch.InputError, match="damaged"):
        polytorch.load(tmp_path / "model")


def test_saving_replaces_a_model_and_no_other_file(runs, tmp_path):
    model = polytorch.load(runs / "tg")
    model.save(tmp_path / "model")
    model.save(tmp_path / "model")
    (data := tmp_path / "data.csv").write_text("smiles,tg_K\n")
    with pytest.raises(polytorch.InputError, match="is not a polytorch model"):
        model.save(data)
    assert data.read_text() == "smiles,tg_K\n"
    assert list(tmp_path.glob("data*")) == [data]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_folders_name_need_not_be_utf8(runs, tmp_path):
    path = tmp_path / os.fsdecode(b"r\xe9sultats") / "model.safetensors"
    polytorch.load(runs / "dma").save(path)
    assert polytorch.load(path.parent).task == "dma"


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    container.write({tmp_path / "model": container.Contents("dma", {}, {}, container.FORMAT + 1)})
    with pytest.raises(polytorch.InputError, match="newer polytorch"):
        polytorch.load(tmp_path / "model")
