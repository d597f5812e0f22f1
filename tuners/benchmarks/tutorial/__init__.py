"""The experiments of Russo, Van Roy, Kazerouni, Osband and Wen, "A Tutorial on Thompson Sampling"
(2018), played with the samplers that drive our studies.
"""

from tuners.benchmarks.tutorial.experiments import AGENTS, EXPERIMENTS, Curve, Experiment, simulate

__all__ = ["AGENTS", "EXPERIMENTS", "Curve", "Experiment", "simulate"]
