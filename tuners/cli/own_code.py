"""A user's own methods and functions, named on the command line."""

import json
import pkgutil
import sys
from collections.abc import Callable
from functools import partial, reduce
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tuners.errors import TunerError

if TYPE_CHECKING:
    from tuners.benchmarks.functions import Function

BOUNDS_HELP = "LOW:HIGH of one parameter of your own function. Repeat it for each."


def parse_method(text: str) -> Any:
    """A method or an Optuna sampler's class, from `name key=value ...` or `module:Class`."""
    from tuners.benchmarks.rivals import is_sampler

    name, *pairs = text.split() or [""]
    settings = {key: _value(value) for key, _, value in (pair.partition("=") for pair in pairs)}
    if ":" not in name:
        return settings | {"name": name}
    found = _find(name.replace("optuna:", "optuna.samplers:", name.startswith("optuna:")))
    if not isinstance(found, type):
        return found
    try:
        return partial(found, **settings) if is_sampler(found) else found(**settings)
    except (TypeError, ValueError) as error:
        raise TunerError(f"Cannot make the method {text!r} ({error}).") from error


def parse_function(text: str, bounds: list[str] | None) -> "str | Function":
    """A built-in problem's name as it is, or a `Function` of the user's."""
    from tuners.benchmarks.functions import Function

    if ":" not in text:
        return text
    found, name = _find(text), text.rpartition(":")[2]
    if isinstance(found, Function):
        return found
    if not callable(found):
        raise TunerError(f"{text} is {found!r}; name a function that takes an array of numbers.")
    if not bounds:
        raise TunerError(f"Give the range of each parameter of {name}, as in --bounds=-5:5.")
    return Function(name, partial(_call, found, name), [*map(_ends, bounds)])


def refuse_idle_bounds(texts: list[str], bounds: list[str] | None) -> None:
    """A built-in problem has its own."""
    if bounds and not any(":" in text for text in texts):
        raise TunerError("--bounds is for a function of your own, such as my_file.py:loss.")


def _find(text: str) -> Any:
    place, _, name = text.rpartition(":")
    is_file = place.endswith(".py")
    # Last, so that no file of the user's can stand in for a library.
    sys.path.append(str(Path(place).resolve().parent if is_file else Path.cwd()))
    try:
        if not is_file:
            return pkgutil.resolve_name(text)
        return reduce(getattr, name.split("."), _load(place))
    except Exception as error:  # whatever the user's code raises as it loads
        raise TunerError(
            f"Cannot load {text!r} ({type(error).__name__}: {error}). Write file.py:name, or "
            "module:name for a module that is installed or in this folder."
        ) from error


def _load(path: str) -> Any:
    """The module does not stay imported, so its functions travel to workers by value."""
    spec = spec_from_file_location("tuners_own_code", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    finally:
        del sys.modules[spec.name]
    return module


def _call(formula: Callable[[Any], Any], name: str, point: Any) -> Any:
    import numpy as np

    try:
        value = np.asarray(formula(point.copy()), dtype=float).item()
    except Exception as error:
        raise TunerError(
            f"{name} failed at {point.tolist()} ({type(error).__name__}: {error}). It must take "
            "one array, with a value for each --bounds, and return one number."
        ) from error
    if not np.isfinite(value):
        raise TunerError(f"{name} gave {value} at {point.tolist()}. Narrow its --bounds.")
    return value


def _ends(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise TunerError(f"Cannot read the bounds {text!r}. Write LOW:HIGH, as in 0:1.") from None
    return low, high


def _value(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except (ValueError, RecursionError):
        return text
