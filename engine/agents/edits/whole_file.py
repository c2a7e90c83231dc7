"""A file that is Turnleaf's from its first byte to its last."""

EMPTY: str | None = None


def get(text: str, keys: tuple[str, ...]) -> str | None:
    return text


def put(text: str, keys: tuple[str, ...], spelled: str | None) -> str:
    return spelled or ""


def meaning(spelled: str) -> object:
    return spelled.split()
