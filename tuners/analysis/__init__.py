"""The numbers behind the report and the plots. Nothing here draws."""

from tuners.analysis.arms import Arm, arms
from tuners.analysis.cost import Cost, traffic_cost
from tuners.analysis.effects import Effect, Importance, effects, importance
from tuners.analysis.launches import LaunchEffect, launches
from tuners.analysis.progress import Progress, progress
from tuners.analysis.service import Service, service
from tuners.analysis.surface import Surface, surface
from tuners.analysis.trials import Measured, measured
from tuners.analysis.validation import LeaveOneOut, leave_one_out

__all__ = [
    "Arm",
    "Cost",
    "Effect",
    "Importance",
    "LaunchEffect",
    "LeaveOneOut",
    "Measured",
    "Progress",
    "Service",
    "Surface",
    "arms",
    "effects",
    "importance",
    "launches",
    "leave_one_out",
    "measured",
    "progress",
    "service",
    "surface",
    "traffic_cost",
]
