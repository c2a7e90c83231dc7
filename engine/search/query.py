"""Parsing a query. There is no syntax to get wrong: quotes mark exact strings, and the rest is text."""

import re
from collections.abc import Iterator

from msgspec import Struct

from engine.search import terms
from engine.search.language import ASKING_WORDS, STOP_WORDS

MAX_CHARS = 2000
MAX_TERMS = 48

_QUOTED = re.compile(r'"([^"]+)"|“([^“”]+)”|「([^「」]+)」|`([^`]+)`')
_PART = 0.5  # the weight of a name's part, beside the whole name
_WEAK = 0.3  # of a lone Chinese character, and of a word that only frames the question


class Query(Struct, frozen=True):
    """A query as the terms and the exact strings to look for."""

    words: list[str]  # the telling ones, folded, for text that is not indexed yet
    weights: dict[int, float]  # by term. A stop word weighs nothing, but helps to find an exact string
    labels: list[int]  # the terms that its words have when they head a text
    strings: list[str]  # exact strings, folded; an event that holds them all comes first
    strict: bool  # and no other event is a hit
    likely: set[int]  # terms of those strings
    certain: set[int]  # those that an event must have, even if a string starts or ends inside a word
    is_name: bool  # one path, identifier or Chinese word
    is_sentence: bool
    is_personal: bool  # asks about the user, in the first person

    @property
    def is_code(self) -> bool:
        """Whether it is a name with digits or punctuation, which may be a piece of a longer one."""
        return self.is_name and not self.strings[0].isalpha()


def fold(text: str) -> str:
    """Turn text to lower case, with every character staying at its offset."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def parse(text: str) -> Query:
    text = text.strip()[:MAX_CHARS]
    words = [word.casefold() for word in terms.WORD.findall(text)]
    weights: dict[int, float] = {}
    for term, weight in _weighted(text):
        weights[term] = max(weight, weights.get(term, 0))
    weights = dict(sorted(weights.items(), key=lambda item: -item[1])[:MAX_TERMS])
    if not any(weights.values()):
        weights = dict.fromkeys(weights, 1.0)

    strings, strict = _strings(text)
    is_sentence = len(terms.RUN.sub(lambda run: " 字" * (len(run[0]) // 2), text).split()) > 2
    return Query(
        words=[
            fold(word)
            for word in dict.fromkeys([*terms.WORD.findall(text), *terms.RUN.findall(text)])
            if _weight(word) == 1
        ],
        weights=weights,
        labels=[terms.label_term(word) for word in dict.fromkeys(words) if word not in STOP_WORDS][:12],
        strings=[fold(string) for string in strings],
        strict=strict or not weights,
        likely={term for string in strings for term in _whole_terms(string)} & weights.keys(),
        certain={term for string in strings for term in _inner_terms(string)} & weights.keys(),
        is_name=len(text.split()) == 1 and not is_sentence,
        is_sentence=is_sentence,
        is_personal=not {"i", "my"}.isdisjoint(words) and "you" not in words,
    )


def _strings(text: str) -> tuple[list[str], bool]:
    """Return the exact strings to look for, and whether the query is nothing else."""
    quoted = ["".join(groups) for groups in _QUOTED.findall(text)]
    rest = _QUOTED.sub("", text)
    if quoted and not rest.strip():
        return quoted, True
    if len(text) > 2 and text[0] == text[-1] == '"':  # quotes inside quotes
        return [text[1:-1]], False
    if quoted and all(word.isalnum() for word in rest.rstrip("?？").split()):
        return quoted, False
    return [text], False  # any quotes are part of a pasted message or line of code


def _weighted(text: str) -> Iterator[tuple[int, float]]:
    for word in terms.WORD.findall(text):
        for number, form in enumerate(terms.forms(word)):
            yield terms.term(form), _weight(form) * (_PART if number else 1)
    for run in terms.RUN.findall(text):
        for _, gram in terms.grams(run):
            if len(gram) == 2:
                yield terms.hashed(gram), _weight(gram) * (1 if STOP_WORDS.isdisjoint(gram) else _WEAK)
            elif len(run) != 2:
                yield terms.hashed(gram), _weight(gram) * (1 if len(run) == 1 else _WEAK)


def _weight(word: str) -> float:
    if word.isupper() and len(word) > 1:  # US, IT, WHERE
        return 1
    word = word.casefold()
    return 0 if word in STOP_WORDS else _WEAK if word in ASKING_WORDS else 1


def _whole_terms(string: str) -> Iterator[int]:
    """Yield the terms of a string's whole words. Their parts depend on capitals, which an exact string ignores."""
    for word in terms.WORD.findall(string):
        yield from terms.word_terms(word)[:1]
    yield from (terms.hashed(gram) for _, gram in terms.grams(string))


def _inner_terms(string: str) -> Iterator[int]:
    """Yield the terms that a text must have to hold this string, which may start or end inside a word."""
    if "\\" in string:  # it may be meant to match JSON as written, while the index holds what the escapes stand for
        return
    for word in terms.WORD.finditer(string):
        if word.start() and word.end() < len(string) and len(word[0]) < 40:
            yield from terms.word_terms(word[0])[:1]
    yield from (terms.hashed(gram) for _, gram in terms.grams(string) if len(gram) == 1)
