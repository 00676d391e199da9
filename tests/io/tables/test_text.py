"""Text as instruments leave it: late tables, mixed separators and other code pages."""

import numpy as np
import pytest

from polytorch import InputError
from polytorch.dma.reading.files import read_dma

TABLE = "T (C),f (Hz),E' (MPa),E'' (MPa)\n-20,1,2000,100\n25,10,1500,300\n"
JAPANESE = "メモ,みほん、しけん\n温度,周波数,貯蔵弾性率,損失弾性率\n℃,Hz,MPa,MPa\n" + TABLE[32:]


@pytest.fixture
def check(tmp_path):
    def check(content, **options):
        (tmp_path / "export").write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_dma(tmp_path / "export", **options)
        np.testing.assert_allclose(
            table.iloc[:, :4], [[253.15, 1, 2e9, 1e8], [298.15, 10, 1.5e9, 3e8]]
        )

    return check


@pytest.mark.parametrize("separator", [",", ";", "\t", "   "])
@pytest.mark.parametrize(
    "above",
    [
        "".join(f"Setting {number},on\n" for number in range(700)),
        "".join(f"Gain {number},{number}\nNote,none\n" for number in range(700)),
        "Time,Force,Gap\n" + "1,2,3\n" * 700,
        "Time (s),T (C),f (Hz)\n" + "1,2,3\n" * 700,
    ],
    ids=["words", "settings", "another table", "one with conditions"],
)
def test_a_table_may_start_late(check, above, separator):
    check((above + TABLE).replace(",", separator))


@pytest.mark.parametrize(
    "header",
    [
        "Sample temperature (°C) Frequency (Hz) Storage modulus (MPa) Loss modulus (MPa) Step time",
        "Temp Freq Storage Modulus Loss Modulus Axial force\nC Hz MPa MPa N",
    ],
)
def test_names_with_spaces_between_single_spaces(check, header):
    check(f"{header}\n-20 1 2000 100 5\n25 10 1500 300 6\n")


def test_a_header_with_tabs_over_rows_with_spaces(check):
    header = "Temp\tFreq\tStorage modulus\tLoss modulus\tTorque\nC\tHz\tMPa\tMPa\tN m\n"
    check(header + "  -20    1   2000   100\n   25   10   1500   300\n")
    check(header + "-20 1 2000 100 5\n25 10 1500 300 5\n")
    with pytest.raises(InputError, match="line 3: 4 cells"):
        check(header + "-20 2000 100 5\n25 10 1500 300 5\n")


@pytest.mark.parametrize("between", ["Interval:,2", "Interval,2\nResult,sweep", "Points:,1,2"])
def test_settings_between_two_intervals(check, between):
    header, first, second = TABLE.splitlines()
    check("\n".join([between, header, first, between, header, second]))


@pytest.mark.parametrize("dash", "−–—‑")
def test_a_dash_for_a_minus(check, dash):
    check(TABLE.replace("-", dash).replace(",100", f",1000e{dash}1"))


def test_digits_in_full_width(check):
    check(TABLE.replace("-20", "－２０．０"))


@pytest.mark.parametrize("stray", [b"\n", b"\x1a", b"\0"])
def test_a_stray_byte_after_utf_16(check, stray):
    check(TABLE.encode("utf-16") + stray)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(JAPANESE, "cp932"), ("温度,频率,储能模量,损耗模量\n℃,Hz,MPa,MPa\n" + TABLE[32:], "gbk")],
)
def test_another_code_page_needs_the_option_that_the_refusal_names(check, text, encoding):
    with pytest.raises(InputError, match="--encoding"):
        check(text.encode(encoding))
    check(text.encode(encoding), encoding=encoding)


@pytest.mark.parametrize("encoding", ["klingon", "ascii", "hex"])
def test_a_wrong_encoding_is_a_message(check, encoding):
    with pytest.raises(InputError, match=encoding):
        check(JAPANESE.encode("cp932"), encoding=encoding)
