"""Captions are plain text, in which $`...`$ marks a formula in LaTeX, as it does on GitHub."""

import re
from collections.abc import Callable


def write_caption(caption: str, text: Callable[[str], str], formula: Callable[[str], str]) -> str:
    """A caption on one line, with each part written by the function for its kind."""
    parts = re.split(r"\$`([^`]+)`\$", " ".join(caption.split()))
    return "".join(formula(part) if index % 2 else text(part) for index, part in enumerate(parts))
