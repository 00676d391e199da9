"""Install the lowest version that pyproject.toml allows of each dependency, and run each command.

    python scripts/check_lowest_versions.py [--venv DIR]

It needs uv (`pip install uv`). On Linux, torch is a CUDA build, which takes about 7 GB. With
`POLYTORCH_DATA` set, it also reads the real workbooks there.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
STYRENE = "*CC(*)c1ccccc1"
SMALL_SEARCH = "mbfo.runs=2 mbfo.evaluations=500"

WRITE_INPUTS = f"""
from polytorch.dma.simulation import simulate
from polytorch.tg.example import example_table

sweeps = simulate(noise=0.01).iloc[::6]
sweeps.to_csv("sweeps.csv", index=False)
sweeps.to_excel("sweeps.xlsx", index=False)
example_table().to_csv("polymers.csv", index=False)
open("units.csv", "w").write("smiles\\n{STYRENE}\\n*CC(*)C(=O)OCCCC\\n")
"""
COMMANDS = [
    "polytorch read dma sweeps.xlsx",
    "polytorch read tg polymers.csv",
    f"polytorch describe --smiles {STYRENE}",
    f"polytorch predict tg --smiles {STYRENE}",
    "polytorch design units.csv --target 20C",
    "polytorch train dma sweeps.csv --out runs/dma",
    "polytorch predict runs/dma --temperature 25C --frequency 1Hz",
    "polytorch analyze sweeps.csv --out analysis",
    "polytorch prony sweeps.csv --mode E --poisson 0.45 --out prony",
    f"polytorch train tg polymers.csv {SMALL_SEARCH} --out runs/tg",
    f"polytorch train table polymers.csv data.target=tg_K {SMALL_SEARCH} --out runs/table",
    "polytorch export runs/tg",
    "polytorch summary runs",
    "tensorboard --inspect --logdir runs",
]


def install(venv: Path) -> Path:
    """Returns the folder of the environment's programs."""
    uv = shutil.which("uv") or sys.exit("This script needs uv. Install it with: pip install uv")
    subprocess.run([uv, "venv", "--allow-existing", "--python", sys.executable, venv], check=True)
    pip = [uv, "pip", "install", "--python", str(venv)]
    lowest = ["--resolution", "lowest-direct", "--only-binary", ":all:"]
    unbuilt = ["--no-binary", "antlr4-python3-runtime"]  # Hydra's parser has no wheel
    subprocess.run([*pip, *lowest, *unbuilt, "-r", ROOT / "pyproject.toml"], check=True)
    subprocess.run([*pip, "--no-deps", "--reinstall", ROOT], check=True)
    subprocess.run([*pip, "openpyxl"], check=True)  # only to write a workbook
    return venv / ("Scripts" if os.name == "nt" else "bin")


def failures(programs: Path, folder: Path) -> list[str]:
    """Runs every command in the folder, and returns those that fail or have no check."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program: str, *words: str) -> subprocess.CompletedProcess[str]:
        command = [str(programs / program), *words]
        return subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
        )

    if (written := run("python", "-c", WRITE_INPUTS)).returncode:
        sys.exit(written.stderr)
    commands = [command.split() for command in COMMANDS]
    if data := os.environ.get("POLYTORCH_DATA"):
        commands.append(["polytorch", "read", "dma", str(Path(data, "exports", "eplexor.xls"))])
    offered = re.findall(r"^    (\w+) ", run("polytorch", "--help").stdout, re.M)
    checked = {command[1] for command in commands}
    failed = [f"polytorch {name} has no check here" for name in offered if name not in checked]
    for command in commands:
        done = run(*command)
        print("FAILED" if done.returncode else "passed", *command, flush=True)
        if done.returncode:
            print(done.stderr[-2000:])
            failed.append(" ".join(command))
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--venv", type=Path, help="keep the environment here, for the next run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        programs = install((args.venv or Path(folder, "venv")).absolute())
        if failed := failures(programs, Path(folder)):
            sys.exit("\n".join(["These fail with the lowest versions:", *failed]))


if __name__ == "__main__":
    main()
