import pytest

from tuners import Float, Study
from tuners.ab import tell_table


@pytest.fixture
def new_study():
    def make(**settings):
        defaults = {"maximize": "watch_time", "control": {"w": 1}, "method": "random", "seed": 0}
        study = Study({"w": Float(0, 3)}, **defaults | settings)
        study.ask(4)
        return study

    return make


@pytest.fixture
def study(new_study):
    return new_study()


@pytest.fixture
def tell(study, tmp_path):
    """Tell the study some text as a file, and give what was recorded, by round and bucket."""

    def tell_text(text, name="results.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        told = tell_table(study, tmp_path / name, **options)
        return {period.label: period.readings for period in told.rounds}

    return tell_text
