"""Fusion formulas, ranking measures, and tuning on a scored log."""

from tuners.fusion.formulas import (
    Formula,
    click_gated,
    custom,
    expression,
    power_product,
    rank_fusion,
    shifted_product,
    weighted_sum,
)
from tuners.fusion.log import Log, read_log
from tuners.fusion.measures import auc, gauc, ndcg, pairwise
from tuners.fusion.offline import Offline, tune_offline
from tuners.fusion.scorer import Change, Scorer

__all__ = [
    "Change",
    "Formula",
    "Log",
    "Offline",
    "Scorer",
    "auc",
    "click_gated",
    "custom",
    "expression",
    "gauc",
    "ndcg",
    "pairwise",
    "power_product",
    "rank_fusion",
    "read_log",
    "shifted_product",
    "tune_offline",
    "weighted_sum",
]
