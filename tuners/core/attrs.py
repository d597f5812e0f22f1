"""What users keep with a trial, such as the path of its checkpoint."""

from collections.abc import Mapping
from typing import Any

import msgspec


def plain_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """As JSON holds them. Anything else becomes text, since a note must never cost a result."""
    return {str(name): _plain(value) for name, value in attrs.items()}


def _plain(value: object) -> Any:
    try:
        return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_stand_in))
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError):
        return ascii(value)


def _stand_in(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)  # arrays and tensors
