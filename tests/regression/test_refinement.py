import copy

import torch

from polytorch.nn import ACTIVATIONS, GenomeLayout, masked_mlp
from polytorch.nn.mlp import activate_by_neuron
from polytorch.regression.refinement import Refinement
from polytorch.tg.settings import RefineSettings

LAYOUT = GenomeLayout(2, first_cap=8, second_cap=4, linear_output=True)
RANDOM = torch.Generator().manual_seed(0)
GENOMES = torch.lerp(*LAYOUT.bounds(), torch.rand(12, LAYOUT.genes, generator=RANDOM))
X = torch.rand(60, 2, generator=RANDOM) * 2 - 1
Y = X[:, 0].square() - X[:, 1]


def refinement(**settings):
    return Refinement("refine", LAYOUT, GENOMES, (X, Y), RefineSettings(**settings), seed=0)


def finished(search):
    while search.progress < 1:
        search.advance()
    return search.genomes.detach()


def test_sorting_neurons_by_activation_changes_neither_values_nor_slopes():
    genomes = GENOMES.double().requires_grad_()
    assert len(LAYOUT.decode(genomes).activation.unique()) == len(ACTIVATIONS)
    plain = masked_mlp(X.double() / 9, LAYOUT.decode(genomes))
    quick = masked_mlp(X.double() / 9, LAYOUT.decode(genomes), activate_by_neuron)
    torch.testing.assert_close(quick, plain, equal_nan=True)
    slopes = (torch.autograd.grad(output.sum(), genomes) for output in (quick, plain))
    torch.testing.assert_close(*slopes, equal_nan=True)


def test_weights_learn_and_architectures_stay():
    before = LAYOUT.decode(GENOMES)
    after = LAYOUT.decode(finished(refinement(epochs=200, learning_rate=0.05, dropout=0, decay=0)))
    assert (masked_mlp(X, after) - Y).square().mean(dim=1).nanmedian() < 0.02 * Y.var()
    for name in ("layers", "sizes", "activation"):
        assert torch.equal(getattr(before, name), getattr(after, name))


def test_networks_without_room_for_a_second_layer_learn_too():
    layout = GenomeLayout(2, first_cap=3, second_cap=0, linear_output=True)
    start = torch.lerp(*layout.bounds(), 0.8)[None]
    end = finished(Refinement("refine", layout, start, (X, Y), RefineSettings(epochs=25), seed=0))
    before, after = ((masked_mlp(X, layout.decode(g)) - Y).abs().mean() for g in (start, end))
    assert after < before / 2


def test_it_continues_from_a_snapshot_bit_for_bit():
    whole, resumed = refinement(epochs=60), refinement(epochs=60)
    whole.advance()
    resumed.restore(copy.deepcopy(whole.snapshot()))
    assert torch.equal(finished(resumed), finished(whole))
