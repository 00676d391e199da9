import numpy as np
import pandas as pd
import pytest

import polytorch
from polytorch.dma.reading.passes import chosen_rows, directions, has_both
from polytorch.dma.simulation import complex_modulus, simulate

RAMP, STEPS = np.linspace(300, 420, 200), np.repeat(np.arange(300.0, 421, 10), 4)


def cycle(up, down, lag, noise=0.03):
    temperature = np.concatenate([up, down[::-1]])
    frequency = np.resize([0.3, 1, 3, 10], len(temperature))
    behind = np.repeat([lag, -lag], [len(up), len(down)])
    modulus = complex_modulus(temperature - behind, frequency)
    factors = np.exp(noise * np.random.default_rng(0).standard_normal((2, len(modulus))))
    table = pd.DataFrame({"temperature_K": temperature, "frequency_Hz": frequency})
    return table.assign(storage_Pa=modulus.real * factors[0], loss_Pa=modulus.imag * factors[1])


@pytest.mark.parametrize(("up", "down"), [(RAMP, RAMP), (STEPS, STEPS), (STEPS, STEPS[:-4] + 5)])
def test_only_passes_that_disagree_beyond_the_noise_are_refused(up, down):
    assert chosen_rows(agreeing := cycle(up, down, lag=0), None).all()
    assert has_both(agreeing)
    with pytest.raises(polytorch.InputError, match=r"disagree by \d+% near 3[6-9]\d K"):
        chosen_rows(lagging := cycle(up, down, lag=1.5), None)
    assert chosen_rows(lagging, "both").all()
    heating = chosen_rows(lagging, "heating")
    assert heating[: len(up)].all()
    assert not heating[len(up) + 1 :].any()  # the row at the turn could be either


@pytest.mark.parametrize(
    ("up", "down"), [(STEPS, np.repeat([370.0, 390], 4)), (*[np.repeat([376.0, 378, 380], 4)] * 2,)]
)
def test_a_short_cooling_pass_is_noticed(up, down):
    with pytest.raises(polytorch.InputError, match="disagree"):
        chosen_rows(cycle(up, down, lag=3, noise=0.01), None)


def test_noise_that_grows_in_the_rubber_is_no_disagreement():
    noise = np.where(np.concatenate([RAMP, RAMP[::-1]]) > 395, 0.4, 0.005)
    assert chosen_rows(cycle(RAMP, RAMP, lag=0, noise=noise), None).all()


def test_a_column_of_words_tells_the_passes_in_any_row_order():
    table = cycle(RAMP, RAMP, lag=2).assign(step=np.repeat(["1st Heating", "Cooling"], 200))
    table = table.sample(frac=1, random_state=0)
    assert list(chosen_rows(table, "cooling")) == list(table["step"] == "Cooling")


def test_a_signed_rate_as_an_input_keeps_the_passes_apart():
    table = cycle(RAMP, RAMP, lag=2).assign(rate=np.repeat([3, -3], 200))
    assert chosen_rows(table, None, ["rate"]).all()


def test_returns_to_the_start_and_shuffled_rows_are_no_cooling():
    assert set(directions(simulate())) == {1}
    assert set(directions(simulate().sample(frac=1, random_state=0))) == {0}
    with pytest.raises(polytorch.InputError, match="no cooling pass"):
        chosen_rows(simulate(), "cooling")
