"""Which lines of code tell the most about it, in any language: by their shape, with no parser."""

import re

OUTLINE = 1  # the rank up to which lines make a file's outline
USES = "(uses "  # opens the line that stands for a file's imports

_MODIFIERS = (
    r"(?:(?:export|default|declare|pub(?:\([\w ]+\))?|public|private|protected|internal|static|abstract|final|override"
    r"|open|async|unsafe|extern|inline|virtual|sealed|data|suspend|readonly|local|partial) )*"
)
_KEYWORD = re.compile(
    rf"{_MODIFIERS}(?:def\w{{0,9}}|fn|fun|func|function\*?|sub|proc|class|struct|enum|union|trait|impl|interface|protocol"
    r"|extension|object|record|module|mod|namespace|type|typedef|newtype|instance|message|service|rpc|resource"
    r"|macro_rules!|#define)[ <]+[\w(\"'$@:*]"
    r"|(?:export|pub) (?:const|let|var|static) |\(def|(?i:create|alter) (?i:table|index|unique|view|type|or replace)\b"
    r"""|(?:test|it|describe|context|scenario)(?:\.\w+)?[ (]+["'`]"""
)
_CONTROL = re.compile(
    r"(?:if|else|elif|elsif|for|foreach|while|until|switch|case|match|when|with|try|catch|except|return|await|throw"
    r"|raise|unless|do|cond|select|using|new|assert\w*|expect)\b"
)
# `Type name(arguments) {`, `name = (arguments) =>`, `name :: Type`, and the blocks of a DSL: `attribute :state do`.
_SIGNATURE = re.compile(
    r"[\w<>\[\]*&:,?~ -]{1,120}\([^;]{0,300}\)[^;=(){}]{0,80}(?:\{.{0,40}\}>?)? ?\{$"
    r"|(?:private|public|protected|static|async) [\w<>\[\], ]{1,80}\("
    r"|(?:const|let|var|val) \w+(?:: [^=]{1,80})? = (?:async )?(?:function|\([^)]*\)[^=]{0,60}=>)"
    r"|[\w.]+ (?:<-|=) function|\w+ :: |\w+ [:\"][^=]{1,120} do$"
)
_CONSTANT = re.compile(
    rf"{_MODIFIERS}(?:const |let |val |#define )?(?:[A-Z_][A-Z0-9_]{{2,}}\b[^=(]{{0,40}}=|@\w+ [\d\"])"
)
_COMMENT = re.compile(r"""#|//|/?\*|--|;;|\"\"\"|@\w*doc""")
_IMPORT = re.compile(r"(?:import|from|use|using|require|alias|include|package|#include)\b|\} from ")
_LOCAL_PATH = re.compile(r"""["'](\.\.?/[\w./@-]{1,200})["']""")
_LITERAL = re.compile(r"""["'`][^"'`]{3,}["'`]|\b\d{2,}|[ (\[]:[a-z_]{3,}""")


def is_definition(line: str) -> bool:
    """Whether a line opens a function, a type, a test or the like."""
    code = line.strip()[:400]
    return bool(_KEYWORD.match(code) or (not _CONTROL.match(code) and _SIGNATURE.match(code)))


def local_imports(line: str) -> list[str]:
    """List the project's own files that a line imports by their paths."""
    return _LOCAL_PATH.findall(line) if _IMPORT.match(line) else []


def line_rank(line: str) -> int:
    """Rank a line of code: definitions, constants, lines with values in them, comments, the rest, and imports."""
    code = line.strip()[:400]
    if is_definition(code):
        return 0
    if _CONSTANT.match(code) or code.startswith(USES):
        return OUTLINE
    if _IMPORT.match(code):
        return 5
    if _COMMENT.match(code):
        return 3
    return 2 if _LITERAL.search(code) and not code.startswith(("<", "style=", "class=")) else 4
