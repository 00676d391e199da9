import pytest

import polytorch


@pytest.fixture(scope="package")
def shipped():
    return polytorch.pretrained_tg()
