"""Text with lone surrogates, which agents written in JavaScript send when they cut a string inside an emoji."""


def utf8(text: str) -> bytes:
    """Encode any text without loss, to store, hash or measure it."""
    return text.encode(errors="surrogatepass")


def well_formed(text: str) -> str:
    """Put a `?` for each lone surrogate, for a reader that would refuse it."""
    return text.encode(errors="replace").decode()
