"""Tables of earlier trials, as other tuners really write them."""

import optuna
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from tuners import Choice, Float, Int, Study, TunerError, cli

SPACE = {"model": Choice(["a", "b"]), "depth": Int(1, 9, when={"model": ["b"]}), "x": Float(0, 1)}


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("goals", [["loss"], ["loss", "size"]])
@pytest.mark.filterwarnings("ignore")
def test_a_study_of_optuna_moves_in_once(goals, named, tmp_path, capsys):
    def objective(trial):
        if trial.suggest_categorical("model", ["a", "b"]) == "b":
            trial.suggest_int("depth", 1, 9)
        if trial.number == 0:
            raise RuntimeError
        x = trial.suggest_float("x", 0, 1)
        if trial.number in (1, 2):
            raise (RuntimeError, optuna.TrialPruned)[trial.number - 1]
        return [x, 1 - x][: len(goals)]

    sampler = optuna.samplers.RandomSampler(0)
    theirs = optuna.create_study(directions=["minimize"] * len(goals), sampler=sampler)
    if named:
        theirs.set_metric_names(goals)
    theirs.optimize(objective, 10, catch=RuntimeError)
    theirs.trials_dataframe().to_csv(tmp_path / "t.csv")
    study = Study(SPACE, minimize=goals, path=tmp_path / "s.db")
    for _ in range(2):
        assert cli.run(["import", str(tmp_path / "t.csv"), str(tmp_path / "s.db")]) == 0
    assert "1 unfinished, left out, 9 there already" in capsys.readouterr().out
    assert [trial.state for trial in study.trials] == ["failed", "stopped", *["done"] * 7]
    assert [(t.params, list(t.readings.values())) for t in study.trials] == [
        (t.params, t.values or []) for t in theirs.trials[1:]
    ]


def test_a_search_of_scikit_learn_moves_in_with_the_right_sign(tmp_path):
    grid = {"max_depth": [None, 1], "criterion": ["gini", "entropy"]}
    search = GridSearchCV(DecisionTreeClassifier(), grid, cv=2).fit(*load_iris(return_X_y=True))
    pd.DataFrame(search.cv_results_).to_csv(file := tmp_path / "t.csv")
    space = {name: Choice(values) for name, values in grid.items()}
    study = Study(space, maximize="accuracy")
    assert study.add_table(file) == {"done": 4}
    assert [trial.params for trial in study.trials] == search.cv_results_["params"]
    study = Study(space, minimize="loss")
    with pytest.raises(TunerError, match="turn its sign"):
        study.add_table(file)
    study.add_table(file, {"loss": "-mean_test_score"})
    assert study.best_trial.readings == {"loss": -search.best_score_}


def test_runs_of_weights_and_biases_move_in_whole_or_not_at_all(tmp_path):
    rows = '"Name","State","model","depth","x","val/loss"\n"r1","finished","b","3","0.5","0.2"\n'
    rows += '"r2","killed","a","","0.1","0.1"\n"r3","running","a","","0.2","0.3"\n'
    study, file = Study(SPACE, minimize="val/loss"), tmp_path / "t.csv"
    file.write_text(rows + '"r4","finished","c","","0.2","0.3"\n')
    with pytest.raises(TunerError, match=r"line 5.*'c'"):
        study.add_table(file)
    file.write_text(rows)
    assert study.add_table(file) == {"done": 1, "stopped": 1, "unfinished, left out": 1}
    assert study.best_trial.params == {"model": "b", "depth": 3, "x": 0.5}
