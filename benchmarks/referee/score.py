"""Score the installed product: `python score.py SUITE...`. Exits 1 where a target is missed."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import campaigns
import field
import field_match
import functions
import latency
import match
import numpy as np
import populations
import tuning
import tuning_players
from field_teams import Product
from ours import Ours, minimiser
from worlds import Setting

Line = tuple[str, float, str, float]  # what, its figure, "<=" or ">=", its target
TUNING = {"plain": 0.5, "conditional": 0.5, "stopping": 0.35, "pareto": 0.7}


def campaign_ratios(book: Path, settings: dict, method: str) -> np.ndarray:
    """Regret and traffic cost over the best peer's in each campaign, then over the expert's."""
    ratios = []
    for name, (setting, _) in settings.items():
        table = match.judge(book, name, setting, partial(Ours, method=method))
        for who, scores in table.items():
            print(f"{name:11}{who:11}", *(f"{k} {v:6.2f}" for k, v in scores.items()), sep="  ")
        ours, expert = table.pop("ours"), table.pop("expert")
        best = {key: min(peer[key] for peer in table.values()) for key in ours}
        ratios.append(
            [ours[k] / rival[k] for rival in (best, expert) for k in ("regret", "traffic")]
        )
    return np.exp(np.log(ratios).mean(axis=0))


def score_campaigns(
    book: Path = campaigns.BOOK, settings: dict = campaigns.CAMPAIGNS
) -> Iterator[Line]:
    regret, traffic, expert_regret, expert_traffic = campaign_ratios(book, settings, "auto")
    yield "regret / best peer", regret, "<=", 0.5
    yield "traffic / best peer", traffic, "<=", 0.6
    yield "regret / expert", expert_regret, "<=", 0.75
    yield "traffic / expert", expert_traffic, "<=", 0.9


def score_acquisitions() -> Iterator[Line]:
    for method, target in (("thompson", 0.6), ("ei", 0.75), ("ucb", 0.75)):
        regret = campaign_ratios(campaigns.BOOK, campaigns.CAMPAIGNS, method)[0]
        yield f"{method} regret / best peer", regret, "<=", target


def score_field(named: bool) -> Iterator[Line]:
    team = partial(Product, named=named)
    played = field_match.play(team, field_match.feeds())
    ours = field_match.show("ours", played)
    barren = field_match.show("barren", field_match.play(team, field.barren(Setting(), range(120))))
    yield "ships where nothing is to gain", barren.shipped, "<=", 0.05
    yield "ships past a bound", ours.past, "<=", 0.1
    yield "breaches", ours.breach, "<=", 0.03
    yield "90% interval coverage", ours.covered, ">=", 0.85
    yield "changed next day", ours.fickle, "<=", 0.05
    regret, cost = field_match.over_best_peer(field_match.BOOK, played)
    yield "ships", ours.shipped, ">=", 0.9 if named else 0.85
    yield "days to ship", ours.days, "<=", 12 if named else 14
    yield "regret / best peer", regret, "<=", 0.5 if named else 0.6
    yield "cost / best peer", cost, "<=", 0.5 if named else 0.6


def score_tuning(suite: str) -> Iterator[Line]:
    gap, halfway = tuning.judge(tuning.BOOK, suite, tuning.suites()[suite], tuning_players.product)
    yield f"{suite}: gap / best peer", gap, "<=", TUNING[suite]
    yield "at half the budget", halfway, "<=", 0.7


def score_functions() -> Iterator[Line]:
    ratios = functions.judge(functions.BOOK, list(functions.bbob()), minimiser())
    for peer, target in (("optuna-gp", 0.2), ("botorch", 0.2), ("hebo", 0.5)):
        yield f"gap / {peer}", ratios[peer], "<=", target


def score_populations() -> Iterator[Line]:
    rivals = (("cem", "cma-es", 1.5), ("ga", "pymoo-ga", 0.5), ("pso", "pymoo-pso", 0.5))
    for method, peer, target in rivals:
        ratios = functions.judge(populations.BOOK, populations.tasks(), minimiser(method))
        yield f"{method} gap / {peer}", ratios[peer], "<=", target


def score_latency() -> Iterator[Line]:
    for size, dims in ((50, 6), (200, 10), (500, 20)):
        yield f"speed-up on Optuna GP, n={size}", latency.gp_speedup(size, dims), ">=", 5
    for method in ("cem", "ga", "pso"):
        yield f"{method} speed-up on cmaes", latency.population_speedup(method), ">=", 2


def report(lines: Iterator[Line]) -> bool:
    cells, passed = [], True
    for what, figure, relation, target in lines:
        met = figure <= target if relation == "<=" else figure >= target
        cells.append(f"{what} {figure:.3g}" + ("" if met else f" (MISSES {relation} {target})"))
        passed &= bool(met)
    print("; ".join(cells))
    return passed


SUITES = {
    "campaigns": score_campaigns,
    "acquisitions": score_acquisitions,
    "field": partial(score_field, named=True),
    "field-unnamed": partial(score_field, named=False),
    **{name: partial(score_tuning, name) for name in TUNING},
    "functions": score_functions,
    "populations": score_populations,
    "latency": score_latency,
}

if __name__ == "__main__":
    results = [report(SUITES[name]()) for name in sys.argv[1:] or SUITES]
    sys.exit(not all(results))
