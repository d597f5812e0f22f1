"""The tutorial's problems are the published ones, and Thompson sampling earns its figures."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.optimize import approx_fprime

from bayesopt.samplers import bootstrap, exact, langevin
from bayesopt.samplers.cooling import cooled
from bayesopt.samplers.mode import find_mode
from bayesopt.targets import Normal
from tuners.benchmarks.tutorial import AGENTS, EXPERIMENTS, bridge, simulate
from tuners.benchmarks.tutorial.binary import BinaryPaths
from tuners.benchmarks.tutorial.paths import CorrelatedPaths
from tuners.cli.tutorial import tutorial
from tuners.errors import TunerError


def played(kind, runs, periods):
    rng = np.random.default_rng(0)
    problem = kind(runs, rng)
    for _ in range(periods):
        assert (problem.play(rng.random((runs, bridge.EDGES)), rng) >= 0).all()
    return problem


def test_shortest_paths_agree_with_dijkstra():
    lengths = np.random.default_rng(0).exponential(size=(5, 220))
    first = np.cumsum([0, *bridge.WIDTHS])
    tails, heads = np.empty((2, bridge.EDGES), dtype=int)
    for stage, exits in enumerate(bridge.EXITS):
        tails[exits] = first[stage] + np.arange(len(exits))[:, None]
        heads[exits] = first[stage + 1] + bridge.END[exits]
    graphs = [sparse.csr_matrix((row, (tails, heads)), shape=(121, 121)) for row in lengths]
    expected = [sparse.csgraph.dijkstra(graph, indices=0)[-1] for graph in graphs]
    assert bridge.path_lengths(lengths, bridge.shortest_paths(lengths)) == pytest.approx(expected)


@pytest.mark.parametrize("agent", ["exact", "greedy"])
@pytest.mark.parametrize(("name", "runs"), [("fixed-arms", 2000), ("independent-paths", 300)])
def test_regret_agrees_with_the_paper(name, runs, agent):
    experiment = EXPERIMENTS[name]
    mean, error = simulate(experiment, AGENTS[agent], runs=runs, until=100).at(100)
    assert mean == pytest.approx(experiment.published[agent][0], abs=3 * error)


def test_the_correlated_posterior_is_calibrated():
    problem = played(CorrelatedPaths, runs=10, periods=30)
    errors = np.log(problem.lengths)[..., None] - np.linalg.solve(
        problem.precision, problem.shift[..., None]
    )
    assert (errors.mT @ problem.precision @ errors).mean() == pytest.approx(220, rel=0.08)


def test_the_binary_posterior_has_the_right_derivatives():
    target = played(BinaryPaths, runs=1, periods=20).posteriors[0]
    assert target.counts.successes.sum() + target.counts.failures.sum() == 20
    x = np.linspace(-1, 0.5, 220)
    assert target.gradient(x) == pytest.approx(approx_fprime(x, target.log_density), abs=1e-3)
    mode = find_mode(target).point
    assert target.curvature(mode) == pytest.approx(-approx_fprime(mode, target.gradient), abs=1e-2)


@pytest.mark.parametrize("sampler", [bootstrap, langevin])
def test_without_ratings_the_draws_follow_the_gamma_prior(sampler):
    prior = played(BinaryPaths, runs=1, periods=0).posteriors[0]
    lengths = np.exp(sampler(prior, 20, np.random.default_rng(0))).ravel()
    assert stats.kstest(lengths, "gamma", (2, 0, 0.5)).statistic < 0.03


def test_cooling_scales_the_spread_about_the_mode():
    target = Normal(np.array([3.0]), np.eye(1))
    draws = cooled(exact, 0.5)(target, 4000, np.random.default_rng(0))
    assert (draws.mean(), draws.std()) == pytest.approx((3, 0.5), abs=0.03)


def test_the_command_prints_the_table_and_draws_the_curves(tmp_path, capsys):
    tutorial(tmp_path / "curves.svg", ["fixed-arms"], quick=True, runs=50)
    assert "(0.028)" in capsys.readouterr().out
    assert "epsilon-greedy" in (tmp_path / "curves.svg").read_text()


def test_the_command_refuses_before_it_plays(tmp_path):
    with pytest.raises(TunerError, match="Did you mean 'binary-paths'"):
        tutorial(tmp_path / "curves.png", ["binary-path"])
    with pytest.raises(TunerError, match="existing folder"):
        tutorial(tmp_path / "absent" / "curves.png")
