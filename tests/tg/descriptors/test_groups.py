import pytest

from polytorch import InputError
from polytorch.tg.descriptors.groups import cohesive_energy, find_groups, vdw_volume
from polytorch.tg.repeat_unit import parse


@pytest.mark.parametrize(
    ("smiles", "volume"),
    [
        ("*CC*", 20.46),
        ("*CC(*)C", 30.68),
        ("*CC(*)c1ccccc1", 62.85),
        ("*CC(*)(C)C(=O)OC", 56.1),
        ("*OCCOC(=O)c1ccc(cc1)C(*)=O", 94.2),
        ("*Oc1ccc(cc1)C(C)(C)c1ccc(cc1)OC(*)=O", 136.2),
    ],
)
def test_van_krevelens_van_der_waals_volumes(smiles, volume):
    assert vdw_volume(find_groups(parse(smiles).chain())) == pytest.approx(volume, rel=1e-3)


@pytest.mark.parametrize(
    ("smiles", "fedors_groups"),
    [
        pytest.param("*CC(*)c1ccccc1", [4940, 3430, 31940], id="phenyl, built from its atoms"),
        pytest.param("*CC(*)C1CC1", [4940, 3430, 3430, 4940, 4940, 3140], id="small ring"),
        pytest.param("*NCCCCCC(*)=O", [33490] + 5 * [4940], id="amide across the ends"),
        pytest.param("*OCCCOC(*)=O", [17580] + 3 * [4940], id="carbonate"),
        pytest.param("*OCCNC(*)=O", [26370, 4940, 4940], id="urethane"),
        pytest.param("*NC(*)=O", [33490], id="no urea from one nitrogen"),
        pytest.param("*CC(*)(F)F", [4940, 1470, 3560, 3560], id="two fluorines on a carbon"),
        pytest.param("*C(F)(F)*", [4270, 4270], id="perfluorinated"),
        pytest.param("*O[Si](*)(C)C", [3350, 3390, 4710, 4710], id="siloxane"),
    ],
)
def test_cohesive_energy_is_the_sum_of_fedors_groups(smiles, fedors_groups):
    chain = parse(smiles).chain()
    assert cohesive_energy(find_groups(chain), chain) == pytest.approx(sum(fedors_groups), abs=25)


@pytest.mark.parametrize(
    ("smiles", "message"),
    [
        ("*CC(*)[Sn](C)(C)C", "element Sn"),
        ("*CC(*)C(=O)[O-]", "charged O"),
        ("*CC(*)c1cc[n+](C)cc1", "charged N"),
        ("*C[CH]*", "radical C"),
        ("*CC[N]*", "radical N"),
        ("*CC(*)N(C)[O]", "radical O"),
        ("*CC(*)S(F)(F)(F)(F)F", r"S in the group CS\(F\)"),
    ],
)
def test_chemistry_outside_the_tables_is_named(smiles, message):
    with pytest.raises(InputError, match=message):
        find_groups(parse(smiles).chain())
