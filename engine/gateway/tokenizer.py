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
    if not path.exists() and not download:
        return
    import tiktoken

    os.environ["TIKTOKEN_CACHE_DIR"] = str(path.parent)
    try:
        tokens.use_vocabulary(tiktoken.get_encoding("cl100k_base").encode_ordinary)
    except (OSError, ValueError) as problem:
        log.warning("Tokens are estimated, since tiktoken's vocabulary could not be had (%s).", type(problem).__name__)
