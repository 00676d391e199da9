"""The command in other shells and pipes. Those of Windows are simulated."""

import io
import os
import shlex
import subprocess
import sys

import pytest

from polytorch.cli.main import COMMANDS, main

TABLE = "T (C),f (Hz),E' (MPa),E'' (MPa)\n" + "".join(f"{t},1,9,1\n" for t in range(0, 200, 5))
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a Unix shell and its limits")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text(TABLE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def shell(line):
    # Without -B, a limit on the size of files would leave cut-off bytecode for later tests.
    line = line.replace("polytorch", f"{shlex.quote(sys.executable)} -B -u -m polytorch")
    return subprocess.run(line, shell=True, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("T,f,E',E''", {"--temperature-unit", "--frequency-unit", "--modulus-unit"}),
        ("No,Frequency (Hz),E',E''", {"--temperature", "--modulus-unit"}),
        (
            'Oven (C),Nu (Hz),Real part of the modulus in phase (MPa),$Im"',
            {"--column", "--modulus-unit"},
        ),
        ("", {"--column", "--temperature-unit", "--frequency-unit", "--modulus-unit"}),
    ],
)
def test_all_missing_options_come_as_one_command_that_runs(folder, capsys, header, flags):
    rows = "".join(f"{10 * row},{row + 1},9,1\n" for row in range(5))
    (folder / "my sweep.csv").write_text(f"{header}\n{rows}")
    with pytest.raises(SystemExit, match="2"):
        main(["read", "dma", "my sweep.csv"])
    message = capsys.readouterr().err
    assert "Real" not in header or "'Real part of the modulus in phase (MPa)'" in message
    line = message.splitlines()[-1]
    assert line.startswith('  polytorch read dma "my sweep.csv" --')
    assert {word for word in line.split() if word.startswith("--")} == flags
    main(shlex.split(line)[1:])
    assert len(capsys.readouterr().out.splitlines()) == 6


def test_wildcards_are_expanded_where_the_shell_has_not(folder, capsys):
    (folder / "b [2].csv").write_text(TABLE)
    (folder / "CC.txt").write_text("smiles,Tg (K)\n*CC*,200\n")
    for task, pattern, lines in [
        ("dma", "*.csv", 81),
        ("dma", "b [2].c?v", 41),
        ("tg", "*.txt", 2),
    ]:
        main(["read", task, pattern])
        assert len(capsys.readouterr().out.splitlines()) == lines


@pytest.mark.parametrize("command", COMMANDS)
def test_help_survives_a_pipe_in_windows_1252(monkeypatch, command):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert pipe.getvalue().startswith(b"usage")
    assert b"\\u" not in pipe.getvalue()


@posix_only
@pytest.mark.parametrize(
    "line", ["ulimit -f 1; polytorch read dma a.csv > out.csv", "polytorch read dma a.csv >&-"]
)
def test_output_that_is_cut_short_or_closed_is_a_failure(line):
    done = shell(line)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("polytorch: the command could not finish")


@posix_only
def test_notices_stay_out_of_the_table_where_stderr_is_closed():
    assert shell("polytorch read dma a.csv 2>&-").stdout.startswith("temperature_K,")


@posix_only
@pytest.mark.parametrize("module", ["polytorch.cli.read", "pandas"])
def test_ctrl_c_while_a_module_loads_leaves_no_traceback(module):
    script = f"""
import runpy, signal, sys

class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError("as a compiled library reports it")

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupter())
runpy.run_module("polytorch", run_name="__main__")
"""
    done = subprocess.run(
        [sys.executable, "-c", script, "read", "dma", "a.csv"], capture_output=True
    )
    assert (done.returncode, done.stderr) in [(130, b""), (-2, b"")]
