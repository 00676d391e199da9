import subprocess
import sys

import pytest

from polytorch.cli.main import main


def test_flags_settle_a_file_and_the_output_reads_back(tmp_path, capsys):
    path = tmp_path / "a (1), é.csv"
    path.write_text("omega;Re;tan d;name\n6,283185307179586;1,5;0,5;=1+1\n1;0;1;x\n")
    flags = "--temperature -40C --column storage=Re --modulus-unit GPa --frequency-unit rad/s"
    main(["read", "dma", str(path), *flags.split(), "--mode", "g"])
    printed, notices = capsys.readouterr()
    assert printed == (
        "temperature_K,frequency_Hz,storage_Pa,loss_Pa,mode,name\n"
        "233.15,1.0,1500000000.0,750000000.0,G,'=1+1\n"
    )
    assert "storage: column 'Re', in GPa." in notices
    assert "a (1), é.csv: left out 1 row with a value that is not positive (line 3)." in notices
    path.write_text(printed)
    main(["read", "dma", str(path)])
    assert capsys.readouterr().out == printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tg a.csv --frequency 1Hz", "does not apply"),
        ("dma a.csv --column Ts", "ROLE=NAME"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(capsys, arguments, cause):
    with pytest.raises(SystemExit, match="2"):
        main(["read", *arguments.split()])
    assert cause in capsys.readouterr().err


def test_reading_loads_nothing_heavy():
    script = (
        "import sys, polytorch.cli.read; assert 'pandas' not in sys.modules;"
        "import polytorch.dma.reading.files, polytorch.tg.reading; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "scipy", "lightning", "hydra", "numba", "matplotlib"} & set(loaded)
