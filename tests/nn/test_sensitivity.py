import pytest
import torch

from polytorch import InputError
from polytorch.nn import pad_shares


def test_shares_are_those_of_the_squared_derivatives():
    x = torch.tensor([[1.0, 5.0, 9.0], [2.0, 6.0, 9.0]])
    shares = pad_shares(lambda x: x[:, 0] ** 2 + 3 * x[:, 1], x)  # 2² + 4² against 3² + 3²
    assert shares.tolist() == pytest.approx([100 * 20 / 38, 100 * 18 / 38, 0])


def test_a_flat_output_has_no_shares():
    assert pad_shares(lambda x: 0 * x[:, 0], torch.ones(2, 2)).tolist() == [0, 0]


def test_several_outputs_are_refused():
    with pytest.raises(InputError, match="one output"):
        pad_shares(lambda x: torch.cat([x, -x], dim=1), torch.ones(3, 1))
