import pytest
import torch

from polytorch.optim import Colony, Foraging, minimize
from polytorch.optim.local_search import local_search, ranks

UPPER = torch.ones(6, dtype=torch.float64)


def searched(cost, steps, upper=UPPER):
    """Five runs of the local search alone."""
    colony = Colony(cost, -upper, upper, Foraging(runs=5))
    for _ in range(steps):
        local_search(colony)
    return colony


def test_it_tries_its_centre_opposite_pairs_and_jumps_of_one_gene():
    seen = []
    colony = Colony(lambda x: (seen.append(x) or x).square().sum(1), -UPPER, UPPER, Foraging())
    centre, best = colony.centre.clone(), colony.best_x.clone()
    local_search(colony)
    first, near, opposite, jumps = seen[1].split([1, 10, 10, 3])
    assert torch.equal(first, centre)
    torch.testing.assert_close(near - centre, centre - opposite)
    assert (near != centre).all()
    assert (jumps != best).sum(dim=1).tolist() == [1, 1, 1]
    assert colony.cost.min() == colony.best_cost


def test_equal_costs_have_equal_ranks():
    assert ranks(torch.tensor([[3, 1, torch.inf, 3, torch.inf]])).tolist() == [[-1, -4, 3, -1, 3]]


def test_each_gene_gets_a_reach_that_suits_its_scale():
    scales = torch.logspace(0, 3, 6)
    colony = searched(lambda x: ((x - 0.3) * scales).square().sum(dim=1), 400)
    assert colony.best_cost.max() < 1e-10
    reach = colony.reach.median(dim=0).values
    assert reach[0] / reach[-1] == pytest.approx(1000, rel=0.8)


def test_it_follows_rosenbrocks_curved_valley():
    def rosenbrock(x):
        return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(dim=1)

    assert searched(rosenbrock, 500, 2 * UPPER).best_cost.median() < 1e-3


def test_its_reach_survives_a_plateau():
    assert searched(lambda x: x[:, 0] * 0, 30).reach.min() > 0.05


def test_it_leaves_a_wide_valley_for_a_deeper_one_that_was_found_elsewhere():
    def two_valleys(x):
        return torch.minimum(x.square() + 1, 30 * (x - 0.8).square()).sum(dim=1)

    assert minimize(two_valleys, [-1.0], [1.0], evaluations=6000, runs=5).cost.max() < 1e-8
