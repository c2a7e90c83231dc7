"""Turning words into terms. A term is a 32-bit hash, so the index holds no text."""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import Stemmer
import xxhash

from engine.context.unicode import utf8
from engine.search.language import BASE_FORMS

# Thai, kana, Hangul and Han do not set words apart, so each character and each pair of them is a term.
_UNSPACED = "\u0e01-\u0e4e\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
RUN = re.compile(f"[{_UNSPACED}]+")
WORD = re.compile(rf"[^\W{_UNSPACED}]{{1,80}}(?:[\u0300-\u036f]{{1,4}}[^\W{_UNSPACED}]{{0,80}}){{0,20}}")

_ACCENT = re.compile("[\u0300-\u036f]")
_JOINT = re.compile(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
_DIGITS = re.compile(r"\d+")
_DIGEST = re.compile("[0-9a-f]{8,}")
_HEX = re.compile("[0-9a-f]+|[0-9A-F]+")
_LABEL = re.compile(r"(?<![\w/])([^\W\d]\w{0,30})[\]*]{0,2}(?::\s|：)")


class _English(threading.local):
    """Holds an English stemmer for each thread, since threads cannot share one."""

    def __init__(self) -> None:
        self.stem = Stemmer.Stemmer("english", 0).stemWord


_english = _English()


def hashed(text: str) -> int:
    return xxhash.xxh32_intdigest(utf8(text))


def term(word: str) -> int:
    word = word.casefold()
    return hashed(_english.stem(BASE_FORMS.get(word, word)))


def label_term(word: str) -> int:
    """Return the term of a word that heads a text, as a speaker's name or `TypeError:` does."""
    return hashed(word.casefold() + ":")


def forms(word: str) -> list[str]:
    """List the word without underscores and accents, then its parts: `userId` and `user_id` give the same."""
    if not word.isascii():
        word = _ACCENT.sub("", unicodedata.normalize("NFKD", word))
    whole = word.replace("_", "")
    if _DIGEST.fullmatch(whole) and not whole.isdigit():
        return [whole, whole[:7]]  # as git abbreviates it
    if len(_DIGITS.findall(word)) > 2 or _HEX.fullmatch(word):
        parts = [part for part in word.split("_") if part]  # a key, a UUID's group or base64: its parts mean nothing
    else:
        parts = [part for part in _JOINT.split(word) if part]
    return [whole, *parts] if len(parts) > 1 else parts


@lru_cache(maxsize=16_384)
def word_terms(word: str) -> tuple[int, ...]:
    return tuple(map(term, forms(word)))


def grams(text: str) -> Iterator[tuple[int, str]]:
    """Yield each character of an unspaced script and each pair of them, with its place."""
    for run in RUN.finditer(text):
        for at in range(run.start(), run.end()):
            yield at, text[at]
            if at + 1 < run.end():
                yield at, text[at : at + 2]


def count(text: str) -> dict[int, int]:
    """Count how often each term occurs."""
    counts: dict[int, int] = {}
    for word, times in Counter(WORD.findall(text)).items():
        for key in word_terms(word):
            counts[key] = counts.get(key, 0) + times
    if not text.isascii():
        counts |= Counter(hashed(gram) for _, gram in grams(text))
    return counts


def label(text: str) -> dict[int, int]:
    """Count the term of the first `Name:` near the text's start, if there is one."""
    found = _LABEL.search(text, 0, 80)
    return {label_term(found[1]): 1} if found else {}


def places(text: str) -> Iterator[tuple[int, int]]:
    """Yield the offset and the term of each word of the text."""
    for word in WORD.finditer(text):
        for key in word_terms(word[0]):
            yield word.start(), key
    for at, gram in grams(text):
        yield at, hashed(gram)
