"""Choose and tune a classifier on the wine data that scikit-learn ships."""

from scipy.stats import loguniform
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tuners.integrations.sklearn import SearchCV

X_train, X_test, y_train, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
search = SearchCV(
    Pipeline([("scale", StandardScaler()), ("model", SVC())]),
    [
        {"model__C": loguniform(1e-3, 1e3), "model__gamma": loguniform(1e-4, 1e2)},
        {"model": [LogisticRegression()], "model__C": loguniform(1e-4, 1e2)},
    ],
    n_trials=25,
    cv=4,
    stop_early=True,  # and path="search.db" would let an interrupted search resume
    random_state=0,
)
search.fit(X_train, y_train)

print(search.study_)
print("best parameters:", search.best_params_)
print(f"cross-validated accuracy: {search.best_score_:.3f}")
print(f"held-out accuracy: {search.score(X_test, y_test):.3f}")
