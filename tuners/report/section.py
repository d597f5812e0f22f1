"""One part of the page. A function that builds one raises, or gives None, if it cannot apply."""

from collections.abc import Sequence
from typing import NamedTuple

from tuners.advice.wording import Listing
from tuners.report.pictures import Picture


class Section(NamedTuple):
    """A heading, a paragraph, and what is shown below them."""

    title: str
    text: str
    pictures: Sequence[Picture] = ()
    thumbnails: Sequence[Picture] = ()
    tables: Sequence[tuple[str, Listing]] = ()  # under their captions
    beside: Listing | None = None  # a small table, next to the picture
    wide: Picture | None = None  # across the page
