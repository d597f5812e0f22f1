"""Nothing acknowledged is lost: under kills, crowds of writers, restarts and a full disk.

    python benchmarks/durability.py kills crowd slow-asks costs
    .ci/postgres python benchmarks/durability.py --postgres kills crowd slow-asks restarts costs
    python benchmarks/durability.py --folder /a/small/filesystem full-disk

Each check prints one line, or fails. The tests run them with --short.
"""

import argparse
import multiprocessing
import os
import random
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

import tuners.storage.database  # noqa: F401  (loaded once, before the forks)
from tuners import Float, Study, TunerError

FORK = multiprocessing.get_context("fork")
SPACE = {f"x{i}": Float(0, 1) for i in range(4)}


def loss(params):
    return sum((x - 0.3) ** 2 for x in params.values())


@dataclass
class Place:
    """A study's location, and a file of receipts that is written only after a call returns."""

    path: str
    name: str
    receipts: Path

    def study(self, method="random"):
        return Study(SPACE, minimize="loss", method=method, seed=0, path=self.path, name=self.name)

    def step(self, study):
        trial = study.ask()
        self.sign(f"asked {trial.id} {loss(trial.params)!r}")
        study.tell(trial.id, loss(trial.params))
        self.sign(f"told {trial.id} {loss(trial.params)!r}")

    def sign(self, line):
        with self.receipts.open("ab", buffering=0) as file:
            file.write(f"{line}\n".encode())

    def audit(self):
        """The stored trials and the number of results acknowledged, all of which must be there."""
        trials = Study.open(self.path, self.name).trials
        receipts = [line.split() for line in self.receipts.read_text().splitlines()]
        asked = [number for verb, number, _ in receipts if verb == "asked"]
        assert len(asked) == len(set(asked)), "an id was handed out twice"
        for verb, number, value in receipts:
            trial = trials[int(number) - 1]
            assert loss(trial.params) == float(value), f"trial {number} has other parameters"
            assert verb == "asked" or trial.readings == {"loss": float(value)}, f"{number} is lost"
        return trials, len(receipts) - len(asked)


def fork(work):
    process = FORK.Process(target=work, daemon=True)
    process.start()
    return process


def together(count, work):
    """Seconds until `count` processes, let go at the same moment, have all succeeded."""
    gate = FORK.Barrier(count + 1)
    processes = [fork(lambda: (gate.wait(), work())) for _ in range(count)]
    gate.wait()
    start = time.perf_counter()
    for process in processes:
        process.join()
    assert not any(process.exitcode for process in processes), "a process met an error"
    return time.perf_counter() - start


def kills(place, short):
    """Two writers at a time, so that one meets the lock and half-made commit of the other."""
    count, study, rng = 20 if short else 1000, place.study(), random.Random(0)

    def work():
        while True:
            place.step(study)

    writers = [fork(work)]
    for number in range(count):
        writers += [fork(work)] if number < count - 1 else []
        signed = place.receipts.stat().st_size
        while place.receipts.stat().st_size == signed and all(w.is_alive() for w in writers):
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.04))
        victim = writers.pop(rng.randrange(len(writers)))
        victim.kill()
        victim.join()
        assert victim.exitcode == -9, "a writer met an error"
        if number % 100 == 99:
            study.history  # noqa: B018  (catches up, so that the next forks start warm)
    place.step(study)
    trials, told = place.audit()
    orphans = sum(trial.state == "pending" for trial in trials)
    return f"{count} kills, {told} results acknowledged, none lost; {orphans} trials left pending"


def crowd(place, short):
    """The processes also race to create the study."""
    processes, steps = (8, 5) if short else (32, 50)
    longest = FORK.Value("d", 0)

    def work():
        study = place.study()
        for _ in range(steps):
            start = time.perf_counter()
            place.step(study)
            with longest.get_lock():
                longest.value = max(longest.value, time.perf_counter() - start)

    seconds = together(processes, work)
    trials, told = place.audit()
    assert len(trials) == told == processes * steps
    assert len({loss(trial.params) for trial in trials}) == told, "a point was handed out twice"
    return (
        f"{processes} processes, {told} results in {seconds:.1f} s, none lost, no error; "
        f"the longest step took {longest.value:.1f} s"
    )


def slow_asks(place, short):
    """Every process fits a GP to the same results, so nearly every proposal is outdated."""
    processes, study = 8 if short else 32, place.study("ei")
    study.optimize(loss, 12 if short else 40)

    def work():
        trial = study.ask()
        place.sign(f"asked {trial.id} {loss(trial.params)!r}")

    seconds = together(processes, work)
    trials, _ = place.audit()
    points = np.array([list(t.params.values()) for t in trials if t.state == "pending"])
    gaps = pdist(points)
    assert len(points) == processes
    assert gaps.min() > 0.005, f"two points are {gaps.min():.2g} apart"
    return (
        f"{processes} GP asks at once took {seconds:.1f} s; in the unit cube the closest two "
        f"points are {gaps.min():.3f} apart, and the median pair {np.median(gaps):.2f}"
    )


def restarts(place, short):
    """The server is crashed under a writer, who may see TunerError and nothing else."""
    count, study = 1 if short else 20, place.study()
    finish, errors = FORK.Event(), FORK.Value("i", 0)

    def work():
        while not finish.is_set():
            try:
                place.step(study)
            except TunerError as error:
                assert "Check the server" in str(error)
                errors.value += 1
        place.step(study)

    writer = fork(work)
    for _ in range(count):
        time.sleep(0.4)
        subprocess.run(os.environ["TUNERS_TEST_POSTGRES_RESTART"], shell=True, check=True)
    finish.set()
    writer.join()
    assert writer.exitcode == 0
    _, told = place.audit()
    return f"{count} crashes, {told} results acknowledged, none lost; {errors.value} calls refused"


def full_disk(place, short):
    """Fills --folder, which must be a small filesystem of its own."""
    folder = Path(place.path).parent
    if os.statvfs(folder).f_blocks * os.statvfs(folder).f_frsize > 2**24:
        raise SystemExit("full-disk needs a --folder on a filesystem of at most 16 MB.")
    study, ballast = place.study(), folder / "ballast"
    ballast.write_bytes(bytes(2**16))
    try:
        while True:
            place.step(study)
    except TunerError as error:
        message = str(error)
    _, told = place.audit()
    ballast.unlink()
    place.step(study)
    return f"{told} results acknowledged, none lost, and it resumed after: {message}"


def costs(place, short):
    def seconds_per_step(study):
        start = time.perf_counter()
        study.optimize(loss, 300)
        return (time.perf_counter() - start) / 300

    in_memory = Study(SPACE, minimize="loss", method="random", seed=0)
    extra = seconds_per_step(place.study()) - seconds_per_step(in_memory)
    lines = [f"a stored step costs {1000 * extra:.1f} ms more"]
    for size in (1000,) if short else (10_000, 100_000):
        in_memory.optimize(loss, size - len(in_memory.history.trials))
        name = f"{place.name}-{size}"
        Study.from_events(in_memory.events, place.path, name)
        start = time.perf_counter()
        study = Study.open(place.path, name)
        opening, step = time.perf_counter() - start, 1000 * seconds_per_step(study)
        lines.append(f"{size:,} trials open in {opening:.2f} s and then step in {step:.1f} ms")
    return "; ".join(lines)


CHECKS = {
    check.__name__.replace("_", "-"): check
    for check in (kills, crowd, slow_asks, restarts, full_disk, costs)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    parser.add_argument("--postgres", action="store_true", help="use TUNERS_TEST_POSTGRES")
    parser.add_argument("--folder", help="where the SQLite files go")
    parser.add_argument("--short", action="store_true")
    options = parser.parse_args()
    for title in options.checks:
        with (
            tempfile.TemporaryDirectory(dir=options.folder) as folder,
            tempfile.NamedTemporaryFile() as receipts,
        ):
            path = os.environ["TUNERS_TEST_POSTGRES"] if options.postgres else f"{folder}/study.db"
            place = Place(path, uuid.uuid4().hex[:8], Path(receipts.name))
            print(f"{title}: {CHECKS[title](place, options.short)}", flush=True)
