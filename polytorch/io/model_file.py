"""Model files: safetensors with JSON metadata and a checksum. Nothing is ever unpickled."""

import hashlib
import json
import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

import safetensors
import safetensors.torch
from torch import Tensor, nn

from polytorch import __version__
from polytorch.errors import InputError
from polytorch.io.files import write_whole

FORMAT = 2
FILE_NAME = "model.safetensors"  # in a run folder
MAX_BYTES = 2**28  # which also bounds every tensor, as they are stored uncompressed


class StoredModel(nn.Module):
    """A model that its tensors and its plain-valued `info` define completely."""

    task: ClassVar[str]

    def __init__(self, info: Mapping[str, Any]) -> None:
        super().__init__()
        self.info = {"versions": library_versions(), **info}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], info: dict[str, Any]) -> Self:
        """Rebuild a model from its `state_dict`, raising if the parts do not fit together."""
        raise NotImplementedError

    @classmethod
    def migrated(
        cls, tensors: dict[str, Tensor], info: dict[str, Any], stored_format: int
    ) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The contents of a file of an earlier format, as `from_tensors` takes them today."""
        return tensors, info

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `polytorch.load` opens, replacing any file at `path`."""
        tensors = {
            name: (value.cpu().double() if value.is_floating_point() else value.cpu()).contiguous()
            for name, value in self.state_dict().items()
        }
        header = {"format": FORMAT, "task": self.task, "info": self.info}
        header["sha256"] = _checksum(header, tensors)
        metadata = {"polytorch": json.dumps(header, sort_keys=True)}
        write_whole(Path(path), safetensors.torch.save(tensors, metadata))


def read_model(path: Path, classes: Mapping[str, type[StoredModel]]) -> StoredModel:
    """Open a model file or a run folder's, as the class that `classes` gives for its task."""
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path}: no such model file. `polytorch train` makes one.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB for a model file.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["polytorch"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"it has format {header['format']}, from a newer polytorch; this one reads "
                    f"up to format {FORMAT}. Upgrade polytorch."
                )
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header.pop("sha256") != _checksum(header, tensors):
            raise ValueError("checksum mismatch")
        kind, info = classes[header["task"]], header["info"]
        if header["format"] < FORMAT:
            tensors, info = kind.migrated(tensors, info, header["format"])
        return kind.from_tensors(tensors, info)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: cannot be opened: {error}") from error
    except Exception as error:  # a file can be wrong in more ways than its parsers have types for
        raise InputError(
            f"{path}: damaged, or not a polytorch model file. Copy it again, or train anew."
        ) from error


def library_versions() -> dict[str, str]:
    return {"polytorch": __version__} | {
        name: version(name) for name in ("torch", "numpy", "rdkit")
    }


def _checksum(header: dict[str, Any], tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
