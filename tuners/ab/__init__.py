"""A/B results as platforms export them, and checks on what they say."""

from tuners.ab.checks import Finding, findings
from tuners.ab.telling import Told, tell_table

__all__ = ["Finding", "Told", "findings", "tell_table"]
