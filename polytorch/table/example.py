"""The built-in example: the simulated viscosity of a polymer melt."""

import numpy as np
import pandas as pd

TARGET = "viscosity_Pa_s"


def example_table(rows: int = 300, noise: float = 0.03, seed: int = 0) -> pd.DataFrame:
    """Viscosity by temperature, molar mass and shear rate, with constants like polystyrene's.

    It follows the WLF law in temperature, the 3.4th power of the molar mass, and Cross's law of
    shear thinning.

    Args:
        rows: How many random conditions.
        noise: The standard deviation of the viscosity's relative error.
        seed: Of the conditions and the noise.

    Returns:
        The three inputs, and `viscosity_Pa_s`.
    """
    random = np.random.default_rng(seed)
    temperature, mass = random.uniform(430, 520, rows), random.uniform(60, 400, rows)
    log_rate, above_tg = random.uniform(-2, 3, rows), temperature - 373
    at_rest = 10 ** (13 - 13.7 * above_tg / (50 + above_tg)) * (mass / 200) ** 3.4
    viscosity = at_rest / (1 + (at_rest * 10**log_rate / 3e4) ** 0.75)
    table = pd.DataFrame(
        {
            "temperature_K": temperature.round(1),
            "mw_kg_mol": mass.round(),
            "log_shear_rate": log_rate.round(2),
            TARGET: viscosity * random.lognormal(0, noise, rows),
        }
    )
    table.attrs = {"sources": ["the built-in simulation of a melt"], "target": TARGET}
    return table
