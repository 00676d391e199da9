"""The constants of an Abaqus card, run through MFront's own generalised Maxwell law by mtest."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(not shutil.which("mtest"), reason="needs conda-forge's mfront")

STRAIN = 1e-3
TIMES = np.logspace(-11, 1, 241)  # the strain is applied up to the first
BULK_MPA = 3000


@pytest.fixture(scope="module")
def solve(series, tmp_path_factory):
    """Gives the axial stress over the strain, in Pa, with the other strains free or held at 0."""
    card = series.cards(bulk_modulus_Pa=BULK_MPA * 1e6, mode="E", units="MPa", shift_law="none")
    lines = [line for line in card.abaqus.splitlines() if not line.startswith("*")]
    (young, poisson), *terms = ([float(field) for field in line.split(",")] for line in lines)
    shear, bulk = young / (2 + 2 * poisson), young / (3 - 6 * poisson)
    g, k, tau = np.transpose(terms)
    properties = {"ShearModulus": shear * (1 - g.sum()), "BulkModulus": bulk * (1 - k.sum())}
    for i in range(len(terms)):
        properties[f"ViscoelasticShearModulus[{i}]"] = shear * g[i]
        properties[f"ViscoelasticBulkModulus[{i}]"] = bulk * k[i]
        properties[f"TimeScale[{i}]"] = tau[i]

    folder, prefix = tmp_path_factory.mktemp("mfront"), Path(shutil.which("mtest")).parents[1]
    environment = os.environ | {"TFELHOME": str(prefix), "CXXFLAGS": "-O0 -std=c++20"}

    def run(*command):
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

    law = (
        prefix / "share/doc/mfront/gallery/viscoelasticity/GeneralizedMaxwell.mfront"
    ).read_bytes()
    (folder / "law.mfront").write_bytes(re.sub(rb"Nv = \d+", b"Nv = %d" % len(terms), law))
    run("mfront", "--obuild=level0", "--interface=generic", "law.mfront")
    (library,) = folder.glob("src/libBehaviour.*")

    def stress(is_confined):
        script = [
            f"@Behaviour<generic> '{library}' 'GeneralizedMaxwell';",
            *(f"@MaterialProperty<constant> '{k}' {v:.15e};" for k, v in properties.items()),
            "@ExternalStateVariable 'Temperature' 300;",
            f"@ImposedStrain 'EXX' {{0:0, {TIMES[0]:.15e}:{STRAIN}}};",
            *(f"@ImposedStrain '{name}' 0;" for name in ("EYY", "EZZ") if is_confined),
            "@StressEpsilon 1e-10;",
            "@OutputFilePrecision 14;",
            f"@Times {{0, {', '.join(f'{time:.15e}' for time in TIMES)}}};",
        ]
        (folder / "test.mtest").write_text("\n".join(script))
        run("mtest", "test.mtest")
        return 1e6 * np.loadtxt(folder / "test.res")[1:, 7] / STRAIN

    return stress


def test_uniaxial_relaxation_gives_back_the_tensile_series(solve, series):
    expected = series.relaxation(TIMES)["relaxation_Pa"]
    np.testing.assert_allclose(solve(is_confined=False), expected, rtol=1e-3)


def test_in_confined_compression_only_the_shear_part_relaxes(solve, series):
    """At both ends the material is all but elastic, so the elastic formulas hold."""
    bulk, ends = BULK_MPA * 1e6, series.relaxation(TIMES[[0, -1]])["relaxation_Pa"]
    shear = 3 * bulk * ends / (9 * bulk - ends)
    found = solve(is_confined=True)
    np.testing.assert_allclose(found[[0, -1]], bulk + 4 / 3 * shear, rtol=2e-4)
    assert np.all(np.diff(found) <= 0)
