"""Choose a model and its settings together. A setting exists only for the models that have it."""

from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tuners import Choice, Float, Int, Study

MODELS = {"linear": LogisticRegression, "svc": SVC, "tree": DecisionTreeClassifier}
wines, growers = load_wine(return_X_y=True)


def accuracy(params):
    settings = {name: value for name, value in params.items() if name != "model"}
    pipeline = make_pipeline(StandardScaler(), MODELS[params["model"]](random_state=0, **settings))
    return cross_val_score(pipeline, wines, growers, cv=3).mean()


space = {
    "model": Choice(list(MODELS)),
    "C": Float(1e-3, 1e2, log=True, when={"model": ["linear", "svc"]}),
    "kernel": Choice(["linear", "rbf"], when={"model": ["svc"]}),
    "gamma": Float(1e-4, 1, log=True, when={"kernel": ["rbf"]}),
    "max_depth": Int(1, 8, when={"model": ["tree"]}),
}
study = Study(space, maximize="accuracy", seed=0)
study.enqueue({"model": "linear", "C": 1.0})  # the one to beat
study.optimize(accuracy, 20)

for title, trial in [("First", study.trials[0]), ("Best", study.best_trial)]:
    print(f"{title}: {trial.readings['accuracy']:.3f} with {trial.params}")
