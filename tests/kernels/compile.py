"""Compiles the Triton kernels of a step without a GPU, and prints what each needs as JSON."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from polytorch.kernels.cuda.cost import TritonCost
from polytorch.nn import GenomeLayout
from polytorch.optim import Colony, Foraging


def resources(capability, inputs, rows=75):
    """Triton's own launcher specialises the arguments, and stops before it loads the kernel."""
    target, found = GPUTarget("cuda", capability, 32), {}
    device = {"get_current_target": lambda: target, "get_current_device": lambda: capability}
    driver.set_active(mock.Mock(**device))

    def compile_only(kernel, grid):
        def build(*arguments, **options):
            built = kernel.warmup(*arguments, grid=grid, **options)
            with tempfile.TemporaryDirectory() as folder:
                (cubin := Path(folder, "kernel.cubin")).write_bytes(built.asm["cubin"])
                command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin]
                usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            assert f".target sm_{capability}" in built.asm["ptx"]
            found[built.name] = {
                k: int(n) for k, n in re.findall(r"(REG|STACK|LOCAL):(\d+)", usage)
            }

        return build

    layout = GenomeLayout(inputs)
    cost = TritonCost(layout, torch.zeros(rows, inputs), torch.zeros(rows))
    colony = Colony(lambda genomes: genomes[:, 0], *layout.bounds(), Foraging())
    with mock.patch.object(triton.JITFunction, "__getitem__", compile_only):
        cost(colony.best_x)
        cost.chemotaxis(colony, 1)
    return found


print(json.dumps([resources(sm, inputs) for sm in (80, 90) for inputs in (21, 109)]))
