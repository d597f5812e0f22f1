"""Tune a support vector classifier on the wine data that scikit-learn ships."""

from scipy.stats import loguniform
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tuners.integrations.sklearn import SearchCV

X_train, X_test, y_train, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
search = SearchCV(
    make_pipeline(StandardScaler(), SVC()),
    {
        "svc__C": loguniform(1e-3, 1e3),
        "svc__gamma": loguniform(1e-4, 1e2),
        "svc__kernel": ["rbf", "sigmoid"],
    },
    n_trials=25,
    cv=3,
    random_state=0,
)
search.fit(X_train, y_train)

print("best parameters:", search.best_params_)
print(f"cross-validated accuracy: {search.best_score_:.3f}")
print(f"held-out accuracy: {search.score(X_test, y_test):.3f}")
