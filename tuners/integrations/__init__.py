"""Our search inside other libraries: `sklearn.SearchCV` and `optuna.Sampler`."""
