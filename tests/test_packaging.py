import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_would_hold_every_folder_of_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    folders = [file.parent.relative_to(ROOT) for file in (ROOT / "polytorch").rglob("__init__.py")]
    expected = {"polytorch.configs", *(".".join(folder.parts) for folder in folders)}
    assert set(project["tool"]["setuptools"]["packages"]) == expected
