"""The numbers behind the report and the plots. Nothing here draws."""

from tuners.analysis.arms import Arm, arms
from tuners.analysis.cost import Cost, traffic_cost
from tuners.analysis.effects import Effect, Importance, effects, importance
from tuners.analysis.launches import LaunchEffect, launches
from tuners.analysis.progress import Progress, progress
from tuners.analysis.validation import LeaveOneOut, leave_one_out

__all__ = [
    "Arm",
    "Cost",
    "Effect",
    "Importance",
    "LaunchEffect",
    "LeaveOneOut",
    "Progress",
    "arms",
    "effects",
    "importance",
    "launches",
    "leave_one_out",
    "progress",
    "traffic_cost",
]
