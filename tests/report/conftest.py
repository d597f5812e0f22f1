import pytest
import report_studies

from tuners import report


@pytest.fixture(scope="session")
def studies():
    """Shared, so for reading only."""
    names = ("campaign", "hyperparameters", "odd_names", "untold", "training", "several_goals")
    return {name: getattr(report_studies, name)() for name in names}


@pytest.fixture(scope="session")
def pages(studies):
    return {name: report.render(study) for name, study in studies.items()}
