from pathlib import Path

import pytest

DATA = Path(__file__).parents[4] / "shared" / "data"


@pytest.fixture
def real_data():
    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not part of the project, and is not in {DATA}")
        return DATA / name

    return find
