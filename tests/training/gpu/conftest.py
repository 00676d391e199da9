"""Two pretend CUDA devices, which enforce CUDA's rules on where tensors must be.

All memory stays on the CPU, and a label on a tensor's storage says which GPU it is supposed to be
on. That finds mixed devices and forgotten transfers, but not a GPU's rounding or missing kernels.
"""

from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

# These take tensors from different devices, or use their other arguments only for a shape.
MAY_MIX = {"copy_", "view_as", "expand_as", "_has_compatible_shallow_copy_type", "backward", "grad"}
# Elsewhere a CPU tensor without dimensions counts as a plain number.
NO_NUMBERS = {"cat", "stack", "index_select", "gather", "index_add", "index_add_", "index_copy_"}


def memory_of(tensor):
    """What carries the label: the storage, which views share, or a sparse tensor itself."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def gpu_of(tensor):
    """The index of its GPU, or None on the CPU."""
    return getattr(memory_of(tensor), "gpu", None)


def tensors_in(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def put_on(gpu, result):
    for tensor in tensors_in(result) if gpu is not None else ():
        memory_of(tensor).gpu = gpu
    return result


class PretendCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.current = 0
        self.operations = Counter()  # by GPU

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self.attribute(function, args[0])
        if name in ("to", "cpu", "cuda", "type_as"):
            return self.transfer(name, *args, **kwargs)
        if name in ("__set__", "_parse_to"):
            return function(*args, **kwargs)
        if kwargs.get("device") is not None:
            return self.create(function, args, kwargs)
        gpu = self.common_gpu(name, args, tensors_in((args, kwargs)))
        if gpu is not None and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError(f"can't convert cuda:{gpu} device type tensor to numpy")
        self.operations[gpu] += 1
        return put_on(gpu, function(*args, **kwargs))

    def index(self, device):
        device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
        if device.type == "cuda":
            return self.current if device.index is None else device.index
        return None

    def attribute(self, getter, tensor):
        gpu, name = gpu_of(tensor), getattr(getter.__self__, "__name__", "")
        if gpu is None:
            return getter(tensor)
        pretended = {"device": torch.device("cuda", gpu), "is_cuda": True, "is_cpu": False}
        return pretended[name] if name in pretended else put_on(gpu, getter(tensor))

    def transfer(self, name, tensor, *args, copy=False, **kwargs):
        there, dtype = gpu_of(tensor), None
        if args and isinstance(args[0], Tensor):
            there, dtype = gpu_of(args[0]), args[0].dtype
        elif name == "to":
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            there = there if device is None else self.index(device)
        else:
            there = self.index(args[0] if args else name)
        return put_on(there, tensor.to(dtype or tensor.dtype, copy=copy or there != gpu_of(tensor)))

    def create(self, function, args, kwargs):
        gpu = self.index(kwargs["device"])
        if gpu is not None and kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        made = function(*args, **kwargs | {"device": "cpu"})
        may_share_memory = function in (torch.as_tensor, torch.asarray) and gpu_of(made) != gpu
        return put_on(gpu, made.clone() if may_share_memory else made)

    def common_gpu(self, name, args, tensors):
        """Where an operation runs. It fails as on CUDA if its tensors are in different places."""
        if not tensors:
            return None
        first = gpu_of(tensors[0])
        if name in MAY_MIX or name.startswith("new_"):
            return first
        if name in (
            "__getitem__",
            "__setitem__",
        ):  # a GPU takes the host's indices, not the reverse
            indices = [i for i in tensors_in(args[1]) if i.ndim or i.dtype == torch.bool]
            values = [value for value in tensors_in(args[2:]) if indices and value.ndim]
            places = {first, *map(gpu_of, values), *({*map(gpu_of, indices)} - {None})}
        else:
            places = {gpu_of(t) for t in tensors if t.ndim or gpu_of(t) is not None}
            places |= {*map(gpu_of, tensors)} if name in NO_NUMBERS else set()
            places |= {first} if name.endswith("_") and not name.startswith("_") else set()
        if len(places) > 1:
            raise RuntimeError(f"{name}: expected all tensors on one device, but found {places}")
        return next(iter(places), None)

    def set_device(self, device):
        self.current = self.index(device)

    @contextmanager
    def device(self, device):
        before, self.current = self.current, self.index(device)
        try:
            yield
        finally:
            self.current = before

    def saved_location(self, storage):
        return f"cuda:{storage.gpu}" if hasattr(storage, "gpu") else None

    def loaded(self, storage, location):
        if not location.startswith("cuda"):
            return None
        storage.gpu = self.index(location)
        return storage


@pytest.fixture
def cuda(monkeypatch):
    """torch reports two GPUs, so that Lightning's real CUDA accelerator runs."""
    mode = PretendCuda()
    replacements = {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "current_device": lambda: mode.current,
        "set_device": mode.set_device,
        "device": mode.device,
        "device_of": lambda tensor: mode.device(tensor.device),
        "get_device_name": lambda *_: "pretend GPU",
        "get_device_capability": lambda *_: (9, 0),
        "get_device_properties": lambda _: SimpleNamespace(total_memory=2**34),
        "is_current_stream_capturing": lambda: False,
        "get_rng_state_all": list,
        "set_rng_state_all": lambda _: None,
        "get_rng_state": lambda _: None,
        "set_rng_state": lambda *_: None,
    }
    for name, replacement in replacements.items():
        monkeypatch.setattr(torch.cuda, name, replacement)
    storages = [(0, mode.saved_location, mode.loaded), *torch.serialization._package_registry]
    monkeypatch.setattr(torch.serialization, "_package_registry", storages)
    with mode:
        yield mode
