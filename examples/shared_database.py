"""Scheduled jobs that share nothing but a database.

    python examples/shared_database.py postgresql://user@host/database

Without a URL it uses a temporary SQLite file, through the same code.
"""

import sys
import tempfile

from tuners import Float, Study


def job(path):
    """Creates the study the first time and resumes it after that, on any host."""
    space = {"w_like": Float(0, 3), "w_share": Float(0, 3)}
    study = Study(space, maximize="score", path=path, name="example", seed=0)
    trial = study.ask()
    study.tell(trial.id, -((trial.params["w_like"] - 1) ** 2) - (trial.params["w_share"] - 2) ** 2)


with tempfile.TemporaryDirectory() as folder:
    path = sys.argv[1] if len(sys.argv) > 1 else f"{folder}/studies.db"
    for _ in range(15):
        job(path)
    study = Study.open(path, "example")
    print(f"{len(study.trials)} trials; the best is {study.best_trial.params}")

    copy = Study.from_events(study.events, f"{folder}/copy.db")
    print(f"copied {len(copy.trials)} trials to a file")
