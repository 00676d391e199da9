"""Triton decides at import whether it interprets or compiles, so each runs in its own process."""

import importlib.util
import sys

import pytest
import torch

import polytorch
from polytorch.kernels import population_cost, reference
from polytorch.kernels.cuda.cost import TritonCost, trusted
from polytorch.kernels.probes import agrees, probes
from polytorch.nn import GenomeLayout
from polytorch.optim import Colony, Foraging, forage, minimize
from polytorch.optim.foraging import chemotaxis
from polytorch.optim.streams import Streams
from polytorch.tg.example import example_table

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="no Triton")
CPU, SMALL = torch.device("cpu"), GenomeLayout(2, 3, 2)
SHORT = {"lifetime": 7, "generations": 2}

INTERPRET = """
import json, torch
from polytorch.kernels.cuda.cost import TritonCost, trusted
from polytorch.kernels.probes import agrees, probes
from polytorch.nn import GenomeLayout
from polytorch.optim import Colony, Foraging, foraging

torch.manual_seed(0)
cpu, small = torch.device("cpu"), GenomeLayout(2, 3, 2)
found = {"probes": trusted(small, 1, cpu), "one wide layer": trusted(GenomeLayout(3, 2, 0), 8, cpu)}

def compare(layout, rows, masks):
    x, y, (lower, upper) = torch.rand(rows, layout.inputs), torch.rand(rows), layout.bounds()
    genomes = lower + torch.rand(len(masks), layout.genes) * (upper - lower)
    genomes[:, :3] = torch.as_tensor(masks)
    return agrees(TritonCost(layout, x, y)(genomes), layout, x, y, genomes)

found["every mask"] = compare(small, 5, torch.cartesian_prod(*map(torch.arange, [4, 5, 4])))
found["the paper's size"] = compare(GenomeLayout(21), 78, [[2, 20, 10], [1, 7, 1]])
found["two groups"] = compare(GenomeLayout(1, 2, 19), 3, [[2, 2, 19], [2, 1, 16], [2, 2, 17]])

print(json.dumps(found))
"""

COMPILE = """
import json, triton
from triton.backends.compiler import GPUTarget
from polytorch.kernels.cuda.triton_network import mean_squared_errors as kernel

kinds = ["*fp32", "*u8", "*fp32", "*fp32", "*fp32", "i32"] + 7 * ["constexpr"]
found = []
for *constants, warps in (21, 20, 10, 0x3210, 4, False, 32, 1), (1, 1, 0, 7, 1, True, 256, 8):
    signature, values = zip(kernel.arg_names, kinds), zip(kernel.arg_names[-7:], constants)
    source = triton.compiler.ASTSource(kernel, dict(signature), dict(values))
    built = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": warps})
    found.append([".target sm_90" in built.asm["ptx"], built.asm["cubin"][1:4].decode()])
print(json.dumps(found))
"""


@needs_triton
def test_the_interpreted_kernel_matches_the_reference(python):
    found = python(INTERPRET, TRITON_INTERPRET="1")
    assert found == dict.fromkeys(found, True)


@needs_triton
def test_the_kernel_compiles_for_sm_90(python, tmp_path):
    found = python(COMPILE, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))
    assert found == [[True, "ELF"]] * 2


def test_a_kernel_that_cannot_compile_is_not_trusted(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "polytorch.kernels.cuda.triton_network", None)
    assert not trusted.__wrapped__(SMALL, 1, CPU)
    assert "cannot be compiled" in caplog.text


@pytest.mark.parametrize(("factor", "expected"), [(1.0, True), (1.001, False)])
def test_a_kernel_that_differs_is_not_trusted(monkeypatch, caplog, factor, expected):
    def kernel(layout, x, y):
        return lambda genomes: factor * reference.cost(layout, x, y, genomes)

    monkeypatch.setattr("polytorch.kernels.cuda.cost.TritonCost", kernel)
    assert trusted.__wrapped__(SMALL, 1, CPU) == expected
    assert ("differs from the reference" in caplog.text) != expected


@pytest.fixture
def on_gpu(problem):
    """A cost of the paper's size, and its bounds."""
    layout = GenomeLayout(21)
    x, y, _ = problem(layout, 78)
    return population_cost(layout, x.cuda(), y.cuda()), *(b.cuda() for b in layout.bounds())


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("layout", "rows"),
    [(GenomeLayout(21), 78), (GenomeLayout(3, 5, 0, True), 1), (GenomeLayout(6, 3, 20), 600)],
)
def test_costs_on_a_gpu_match_the_float64_reference(problem, layout, rows):
    x, y, genomes = problem(layout, rows)
    genomes = torch.cat([genomes, probes(layout)])
    cost = population_cost(layout, x.cuda(), y.cuda())
    assert isinstance(cost, TritonCost)
    assert agrees(cost(genomes.cuda()).cpu(), layout, x, y, genomes)


@pytest.mark.gpu
def test_an_untrusted_kernel_leaves_the_work_to_torch(problem, monkeypatch):
    monkeypatch.setattr("polytorch.kernels.cuda.cost.trusted", lambda *_: False)
    x, y, genomes = problem(SMALL, 9, count=20)
    cost = population_cost(SMALL, x.cuda(), y.cuda())
    assert not isinstance(cost, TritonCost)
    assert agrees(cost(genomes.cuda()).cpu(), SMALL, x, y, genomes)


@pytest.mark.gpu
def test_a_gpu_draws_the_same_numbers_as_a_cpu():
    here, there = (Streams(0, range(3), torch.zeros(1, device=name)) for name in ("cpu", "cuda"))
    assert torch.equal(here.odd(24, 5, 99), there.odd(24, 5, 99).cpu())


@pytest.mark.gpu
def test_a_step_never_waits_for_the_gpu(on_gpu):
    colony = Colony(*on_gpu, Foraging(runs=3))
    chemotaxis(colony, 1)
    used = colony.used.clone()
    torch.cuda.set_sync_debug_mode("error")
    try:
        chemotaxis(colony, 2)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert (colony.used > used).all()


@pytest.mark.gpu
def test_a_replayed_and_resumed_search_equals_a_plain_one(on_gpu, caplog):
    (cost, *box), settings = on_gpu, Foraging(evaluations=2000, runs=3, **SHORT)
    first, resumed, plain = (Colony(c, *box, settings) for c in (cost, cost, cost.__call__))
    forage(first, 10)
    resumed.load_state_dict({name: value.cpu() for name, value in first.state_dict().items()})
    forage(resumed, 40)
    forage(plain, 50)
    assert "runs without one" not in caplog.text
    torch.testing.assert_close(resumed.state_dict(), plain.state_dict(), rtol=0, atol=0)


@pytest.mark.gpu
def test_a_run_on_a_gpu_does_not_depend_on_its_batch(on_gpu):
    together = minimize(*on_gpu, evaluations=2000, runs=5, **SHORT).x
    alone = minimize(*on_gpu, evaluations=2000, first_run=3, **SHORT).x
    assert torch.equal(alone, together[3:4])


@pytest.mark.gpu
def test_a_model_trained_on_a_gpu_predicts_the_same_where_there_is_none(
    python, tmp_path, small_budget
):
    table, path = example_table(), tmp_path / "model.safetensors"
    model = polytorch.fit_tg(table, overrides=[*small_budget, "trainer.accelerator=gpu"])
    model.save(path)
    code = "import polytorch; from polytorch.tg.example import example_table\n"
    code += f"print(polytorch.load({str(path)!r}).predict(example_table()).tg_K.tolist())"
    assert python(code, CUDA_VISIBLE_DEVICES="") == pytest.approx(
        model.predict(table).tg_K.tolist()
    )
