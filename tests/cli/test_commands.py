import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import polytorch
from polytorch.cli.main import main
from polytorch.dma.simulation import complex_modulus

AWKWARD = "a (1), é ${oc.env:HOME}"
HEADER = "temperature_K,frequency_Hz,storage_Pa,loss_Pa\n"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, runs, small_dma):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["polytorch"])
    for task in ("dma", "tg"):
        Path(f"{task}.model").write_bytes((runs / task / "model.safetensors").read_bytes())
    small_dma.iloc[::2].to_csv(f"{AWKWARD}.csv", index=False)


@pytest.fixture
def printed(capsys):
    def run(*argv):
        main(argv)
        return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"id": str})

    return run


def test_train_writes_a_run_folder_whatever_the_names(printed):
    summary = printed("train", "dma", "seed=2", "--out", AWKWARD, f"{AWKWARD}.csv")
    assert list(summary["set"]) == ["training", "validation", "test"]
    assert {path.name for path in Path(AWKWARD).glob("[!.]*")} >= {
        "model.safetensors",
        "metrics.json",
        "predictions.csv",
        "report.html",
        "figures",
        "config.yaml",
        "tensorboard",
        "checkpoints",
    }
    metrics = json.loads(Path(AWKWARD, "metrics.json").read_text())
    assert (metrics["seed"], metrics["sources"]) == (2, [f"{AWKWARD}.csv"])


def test_train_without_a_file_takes_the_example_and_says_so(capsys, small_budget, blank_reports):
    main(["train", "tg", *small_budget])
    assert "model-compiled" in capsys.readouterr().err
    assert len(list(Path("runs").glob("tg-*/model.safetensors"))) == 1


def test_the_hydra_script_trains_the_same_model(runs, small_budget, hydra_script, blank_reports):
    hydra_script("task=tg", *small_budget)
    (model,) = Path("runs").glob("*/model.safetensors")
    assert model.read_bytes() == (runs / "tg" / "model.safetensors").read_bytes()


def test_predict_takes_every_typed_temperature_at_every_frequency(printed):
    rows = printed(
        "predict", "dma.model", "--temperature", "-40C", "298K", "--frequency", "1Hz", "3Hz"
    )
    assert rows.iloc[:, :2].to_numpy().tolist() == [[233.15, 1], [233.15, 3], [298, 1], [298, 3]]
    exact = complex_modulus(rows["temperature_K"], rows["frequency_Hz"])
    assert list(rows["storage_Pa"]) == pytest.approx(list(exact.real), rel=0.03)


def test_a_dma_model_with_further_inputs_asks_for_a_file(capsys, small_dma):
    table = pd.concat(small_dma[::6].assign(filler=share) for share in (0, 10, 20))
    polytorch.fit_dma(table, overrides=["data.inputs=[filler]", "rbf.iterations=1"]).save("model")
    with pytest.raises(SystemExit, match="2"):
        main(["predict", "model", "--temperature", "25C", "--frequency", "1Hz"])
    assert "also needs filler" in capsys.readouterr().err


def test_predict_carries_the_users_columns_and_bad_rows_along(printed):
    Path("new.csv").write_text("id,smiles,note\n007,*CC(*)Cl,=1+1\n008,*CC(,\n")
    rows = printed("predict", "tg.model", "new.csv")
    assert list(rows["id"]) == ["007", "008"]
    assert rows["given_note"][0] == "'=1+1"
    assert list(rows["tg_K"].isna()) == [False, True]
    main(["predict", "tg.model", "new.csv", "--out", "results.csv"])
    assert pd.read_csv("results.csv", dtype={"id": str}).equals(rows)


def test_describe_prints_the_descriptors_beside_the_smiles(printed):
    rows = printed("describe", "--smiles", "*CC*", "*CC(*)Cl")
    assert rows.shape == (2, 22)
    assert list(rows["n_Cl"]) == [0, 1]
    rows = printed("describe", "--recipe", "default", "--smiles", "*CC(*)Cl")
    assert rows["heavy_halogen_share"][0] == pytest.approx(1 / 3)


def test_the_name_tg_is_the_shipped_model_even_beside_a_folder_of_that_name(printed):
    Path("tg").mkdir()
    (row,) = printed("predict", "tg", "--smiles", "*CC(*)c1ccccc1").itertuples()
    assert 340 < row.tg_low_K < 373 < row.tg_high_K < 410


def test_an_exported_network_runs_without_any_package(printed, capsys):
    descriptors = printed("describe", "--recipe", "default", "--smiles", "*CC(*)c1ccccc1")
    main(["export", "tg", "--network", "1"])
    call = f"print(tg_K({descriptors.to_dict('records')[0]}))"
    Path("network.py").write_text(capsys.readouterr().out + call)
    output = subprocess.check_output([sys.executable, "-I", "-S", "network.py"])
    assert float(output) == pytest.approx(373, abs=30)


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("train dma absent.csv", "", "absent.csv"),
        ("train dma given", "temperature_K,storage_Pa,loss_Pa\n300,2,1\n", "frequency"),
        ("train dma given", HEADER, "given"),
        ("train dma given", HEADER + "300,1,2e9,1e8\n310,1,hard,1e8\n320,1,1e9,1e8\n", "line 3"),
        ("train tg given", "smiles,tg_K\n*CC*,195\n*CC(,250\n", "line 3"),
        ("train table given given", "", "one file"),
        ("train tg mbfo.rnus=2", "", "mbfo.rnus"),
        ("train tg -m mbfo.rnus=1,2", "", "mbfo.rnus"),
        ("train dma --out given", "mine", "given"),
        ("train dma --out .", "", "other files"),
        ("predict given --smiles *CC*", "not a model", "damaged"),
        ("predict tg.model --smiles styrene", "", "is a monomer"),
        ("predict tg.model --smiles unobtainium", "", "not a SMILES"),
        ("predict tg.model --smiles *CC* --out given", "mine", "already exists"),
        ("predict tg.model", "", "--smiles"),
        ("predict dma.model --smiles *CC*", "", "DMA model"),
        ("predict dma.model --temperature 25 --frequency 1Hz", "", "25C"),
        ("export dma.model", "", "DMA"),
        ("export tg.model --network 3", "", "0 to 2"),
        ("describe --smiles *CC", "", "one chain end"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2_and_loses_nothing(capsys, command, content, message):
    Path("given").write_text(content)
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    output = capsys.readouterr()
    assert stop.value.code == 2
    assert output.out == ""
    assert message in output.err.splitlines()[-1]
    assert Path("given").read_text() == content
