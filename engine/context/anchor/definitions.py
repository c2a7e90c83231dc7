"""Which lines of code define something, in any language: by their shape, with no parser."""

import re

_MODIFIERS = (
    r"(?:(?:export|default|declare|pub(?:\([\w ]+\))?|public|private|protected|internal|static|abstract|final|override"
    r"|open|async|unsafe|extern|inline|virtual|sealed|data|suspend|readonly|local|partial) )*"
)
_KEYWORD = re.compile(
    rf"{_MODIFIERS}(?:def\w{{0,9}}|fn|fun|func|function\*?|sub|proc|class|struct|enum|union|trait|impl|interface|protocol"
    r"|extension|object|record|module|mod|namespace|type|typedef|newtype|instance|message|service|rpc|resource"
    r"|macro_rules!|#define)[ <]+(?!:=)[\w(\"'$@:*]"
    r"|(?:export|pub) (?:const|let|var|static) |\(def|(?i:create|alter) (?i:table|index|unique|view|type|or replace)\b"
    r"""|(?:test|it|describe|context|scenario)(?:\.\w+)?[ (]+["'`]"""
)
_CONTROL = re.compile(
    r"(?:if|else|elif|elsif|for|foreach|while|until|switch|case|match|when|with|try|catch|except|return|await|throw"
    r"|raise|unless|do|cond|select|using|new|assert\w*|expect)\b"
)
# `Type name(arguments) {`, `name = (arguments) =>`, `name :: Type`, and the blocks of a DSL: `attribute :state do`.
_SIGNATURE = re.compile(
    r"(?=.*\{$)[\w<>\[\]*&:,?~ -]{1,120}+\([^;]{0,300}\)[^;=(){}]{0,80}(?:\{.{0,40}\}>?)? ?\{$"
    r"|(?:private|public|protected|static|async) [\w<>\[\], ]{1,80}\("
    r"|(?:const|let|var|val) \w+(?:: [^=]{1,80})? = (?:async )?(?:function|\([^)]*\)[^=]{0,60}=>)"
    r"|[\w.]+ (?:<-|=) function|\w+ :: |\w+ [:\"][^=]{1,120} do$"
)
_CONSTANT = re.compile(
    rf"{_MODIFIERS}(?:const |let |val |#define )?(?:[A-Z_][A-Z0-9_]{{2,}}\b[^=(]{{0,40}}=|@\w+ [\d\"])"
)
_RECEIVER = re.compile(r"^(?:func |pub)\([^)]*\) ")
_NAME = re.compile(
    r"""^[\w.]+[ (]+("[^"]+"|'[^']+'|`[^`]+`)|^(\w+ :\w+)"""
    r"|\b(?:class|struct|enum|trait|interface|type|\w*module|const|let|var|val|define|TABLE|INDEX|VIEW) ([\w.$]+)"
    r"|([\w.$?!]+)(?:<[^(]*>)?(?:\(| ::| do$| <-)"
)


def is_definition(line: str) -> bool:
    """Whether a line opens a function, a type, a test or the like."""
    code = line.strip()[:400]
    return bool(_KEYWORD.match(code) or (not _CONTROL.match(code) and _SIGNATURE.match(code)))


def is_constant(line: str) -> bool:
    return bool(_CONSTANT.match(line))


def defined_name(line: str) -> str:
    """Return the name that a line defines, or the title of a test. Nothing for any other line."""
    found = _NAME.search(_RECEIVER.sub("", line)) if is_definition(line) else None
    return next(filter(None, found.groups()), "") if found else ""
