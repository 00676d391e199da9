import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import polytorch


class Rubber:
    """A known material: ten relaxation times a decade, and WLF's constants for 50 K above Tg."""

    reference_K, c1, c2 = 300.0, 8.86, 101.6
    long_term_Pa = 5e6
    tau_s = 10 ** np.arange(-10, 3, 0.1)
    shape = 1 / ((tau_s / 1e-5) ** 0.5 + (tau_s / 1e-5) ** -0.2)
    moduli_Pa = 2e9 * shape / shape.sum()

    def shift(self, temperature_K):
        above = np.asarray(temperature_K) - self.reference_K
        return -self.c1 * above / (self.c2 + above)

    def modulus(self, temperature_K, frequency_Hz):
        x = 2j * np.pi * np.outer(frequency_Hz * 10 ** self.shift(temperature_K), self.tau_s)
        return self.long_term_Pa + x / (1 + x) @ self.moduli_Pa

    def relaxation(self, time_s):
        return self.long_term_Pa + np.exp(-np.outer(time_s, 1 / self.tau_s)) @ self.moduli_Pa

    def creep(self, time_s):
        """As a sum of retarded terms. Their rates are the zeros of E*(-rate), between its poles."""
        poles = 1 / self.tau_s

        def modulus(rate):
            return self.long_term_Pa + (rate / (rate - poles)) @ self.moduli_Pa

        brackets = zip(np.append(poles[1:], 0) * (1 + 1e-13), poles * (1 - 1e-13), strict=True)
        rates = np.array([brentq(modulus, *ends, xtol=1e-300, rtol=1e-15) for ends in brackets])
        sizes = 1 / (rates * ((poles / (poles - rates[:, None]) ** 2) @ self.moduli_Pa))
        return 1 / self.long_term_Pa - np.exp(-np.outer(time_s, rates)) @ sizes


@pytest.fixture(scope="session")
def rubber():
    return Rubber()


@pytest.fixture(scope="session")
def measure(rubber):
    """A table of every temperature at every frequency, or with `paired` of one at each."""

    def table(temperatures=None, frequencies=None, modulus=None, noise=0.01, paired=False):
        temperatures = np.arange(260, 341.0, 5) if temperatures is None else temperatures
        frequencies = np.logspace(-1, 2, 13) if frequencies is None else frequencies
        if not paired:
            frequencies, temperatures = map(np.ravel, np.meshgrid(frequencies, temperatures))
        exact = (modulus or rubber.modulus)(temperatures, frequencies)
        factors = np.exp(noise * np.random.default_rng(0).standard_normal((2, len(exact))))
        return pd.DataFrame(
            {
                "temperature_K": temperatures,
                "frequency_Hz": frequencies,
                "storage_Pa": exact.real * factors[0],
                "loss_Pa": exact.imag * factors[1],
            }
        )

    return table


@pytest.fixture(scope="session")
def series(measure):
    return polytorch.fit_prony(measure(), reference_K=300)


@pytest.fixture(scope="session")
def melt(measure, rubber):
    """The series of a liquid whose moduli are proportional to T, and its true viscosity."""
    tau = np.logspace(-6, 0, 25)
    moduli = 2e4 * tau**-0.2

    def modulus(temperature_K, frequency_Hz):
        x = 2j * np.pi * np.outer(frequency_Hz * 10 ** rubber.shift(temperature_K), tau)
        return temperature_K / 300 * (x / (1 + x) @ moduli)

    table = measure(np.arange(280, 341.0, 10), modulus=modulus, noise=0.003).assign(mode="G")
    return polytorch.fit_prony(table, 300), moduli @ tau


@pytest.fixture(scope="session")
def two_relaxations():
    """Cole-Cole relaxations that peak at 300 and 260 K at 1 Hz, with these activation energies."""

    def material(*energies_kJ_mol):
        def modulus(temperature_K, frequency_Hz):
            total = 1e7
            for size, peak, energy in zip((15e8, 7e8), (300, 260), energies_kJ_mol, strict=True):
                shift = np.exp(energy / 8.314462618e-3 * (1 / temperature_K - 1 / peak))
                x = (1j * frequency_Hz * shift) ** 0.45
                total = total + size * x / (1 + x)
            return total

        return modulus

    return material
