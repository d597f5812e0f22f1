"""The only ask and tell."""

from tuners.study.study import Study

__all__ = ["Study"]
