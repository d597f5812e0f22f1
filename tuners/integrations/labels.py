"""Other libraries allow any object as a choice, and a study stores only plain values."""

from collections.abc import Sequence
from typing import Any

from tuners.errors import TunerError
from tuners.space.parameters import Choice


class Labels:
    """A `Choice` of the values themselves if they can be stored, and otherwise of their names."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = list(values)
        try:
            self.choice = Choice(self.values)
        except TunerError:
            self.choice = Choice([f"{i}: {_name(value)}" for i, value in enumerate(self.values)])
        # By repr, since True == 1 == 1.0.
        self._by_label = dict(zip(map(repr, self.choice.choices), self.values, strict=True))

    def value(self, label: Any) -> Any:
        return self._by_label[repr(label)]


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", value))[:60]
