"""tiktoken's vocabulary, kept in the data folder. Until it is loaded, tokens are estimated."""

import hashlib
import logging
import os
from pathlib import Path

from django.conf import settings

from engine.context import tokens

log = logging.getLogger(__name__)
ADDRESS = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"


def path_in(home: Path) -> Path:
    """Return where tiktoken keeps its copy in a data folder: under the hash of the address."""
    return home / "tiktoken" / hashlib.sha1(ADDRESS.encode(), usedforsecurity=False).hexdigest()


def load(*, download: bool) -> None:
    """Load the vocabulary. Its download has no time-out, so a server calls this from a thread of its own."""
    path = path_in(settings.HOME)
    if tokens.has_vocabulary() or not (path.exists() or download):
        return
    from tiktoken import Encoding
    from tiktoken_ext.openai_public import cl100k_base

    os.environ["TIKTOKEN_CACHE_DIR"] = str(path.parent)
    try:
        vocabulary = cl100k_base()
        tokens.use_vocabulary(Encoding(**vocabulary).encode_ordinary)
        vocabulary["mergeable_ranks"].clear()  # the encoder has its own copy, and this one takes 15 MB
    except (OSError, ValueError) as problem:
        log.warning("Tokens are estimated, since tiktoken's vocabulary could not be had (%s).", type(problem).__name__)
