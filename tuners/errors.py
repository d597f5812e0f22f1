"""The one error that users see, and help with wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class TunerError(ValueError):
    """Something the user can mend. The message names the field and the remedy."""


def unknown(kind: str, name: object, known: Iterable[str]) -> TunerError:
    """The error for a name that is not among the known ones, with the likeliest fix."""
    names = list(known)
    close = get_close_matches(str(name).lower(), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    listing = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return TunerError(f"Unknown {kind} {name!r}.{guess} Use one of: {listing}.")


def missing_extra(feature: str, extra: str) -> TunerError:
    return TunerError(
        f"{feature} needs the {extra!r} extra. In a checkout of bayesopt-tuners, run: "
        f'pip install ".[{extra}]"'
    )
