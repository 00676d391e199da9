import runpy
from pathlib import Path

from polytorch.tg.measured import MEASURED, measured_table
from polytorch.tg.repeat_unit import parse


def test_every_value_has_a_source_that_is_credited():
    text = MEASURED.with_name("measured-credits.txt").read_text(encoding="utf-8")
    assert all(f"\n{source} " in text for source in set(measured_table()["source"]))


def test_a_mended_row_has_the_structure_of_its_name_and_says_so():
    (row,) = measured_table().query("name == 'poly(1-heptene)'").itertuples()
    assert parse(row.smiles) == parse("*CC(*)CCCCC")
    assert (row.tg_K, row.curated) == (220, "model-curated: structure")


def test_the_script_gives_the_table_that_ships(reference_data):
    script = runpy.run_path(Path(__file__).parents[2] / "scripts" / "merge_tg_tables.py")
    merged, shipped = script["merged"](reference_data), measured_table()
    for column in ("tg_K", "weight", "source", "name"):
        assert sorted(merged[column]) == sorted(shipped[column])
