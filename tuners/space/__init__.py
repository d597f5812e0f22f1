"""Named parameters, and their place in the unit cube where methods work."""

from tuners.space.space import Params, Space, flatten, tabulate

__all__ = ["Params", "Space", "flatten", "tabulate"]
