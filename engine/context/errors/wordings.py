"""The words in which providers name a defect, a rule about thinking, or whose fault an error is.

They only say where to look first. A request whose error matches none is looked through all the same.
"""

import re

from engine.context.errors.error import ThinkingRule
from engine.context.errors.figures import OVER
from engine.context.errors.terms import Wording
from engine.context.mends import Defect


def _any_of(*shapes: str) -> Wording:
    """One pattern, in which `~` stands for a few more words, and a word in capitals for any of its `_TERMS`."""
    pattern = re.sub("|".join(_TERMS), lambda term: f"(?:{_TERMS[term[0]]})", "|".join(shapes))
    return Wording("(?i)" + pattern.replace("~", ".{0,100}?"))


_TERMS = {
    "IMAGE": r"image|picture|screenshot|vision\b|multi-?modal|图片|图像",
    "FILE": r"pdf|documents?\b|\bfiles?\b|file[_ ](?:data|id)|input_file|attachment|audio|video|文件|文档",
    "OVER": OVER,
    "REFUSED": r"(?:not|n['’]t|never) (?:\w+ ){0,2}(?:support|accept|allow|enabled|available|permit)|unsupported"
    r"|unknown variant|only (?:supported|allowed|available)|不支持",
    "BROKEN": r"invalid|not (?:a )?valid|malformed|corrupt|not match|mismatch"
    r"|(?:could not|cannot|can't|unable to|failed to|error while) \w+|无效|不合法|解析|失败",
    "RESULT": r"tool[_ ]?(?:result|response|output|message)|(?:function|tool)[_ ]call[_ ]output|function response"
    r"|role\W{1,3}tool",
    "CALL": r"tool[_ ]?(?:use|call)|function[_ ]?call|\bcall[_ ]id",
    "THINKING": r"thinking|reasoning",
    "THOUGHT": r"thinking|reasoning|thought|encrypted[_ ]content",
}

# OpenAI's codes, which outweigh the prose.
CODES = {
    "string_above_max_length": Defect.LONG_FIELD,
    "invalid_encrypted_content": Defect.STALE_REASONING,
    "image_parse_error": Defect.BAD_IMAGE,
    "invalid_image_format": Defect.BAD_IMAGE,
    "invalid_image_url": Defect.BAD_IMAGE,
}
# The first row that fits is tried first.
DEFECTS = {
    # Anthropic: "The request body is not valid JSON: no low surrogate in string"
    Defect.HALF_CHARACTER: _any_of(
        r"surrogate|(?:end of|invalid) (?:hex|unicode) escape|invalid (?:utf-?8|unicode)|not valid (?:utf-?8|unicode)"
    ),
    # Anthropic: "Tool reference 'mcp__docs__search' not found in available tools"
    Defect.MISSING_TOOL: _any_of(r"tool[_ ]reference|referenced tool"),
    # Anthropic: "A maximum of 100 PDF pages may be provided"
    Defect.LONG_FILE: _any_of(r"\bpages?\b(?! \+)~OVER|OVER~\bpages\b(?! \+)|页数"),
    # Anthropic: "At least one of the image dimensions exceed max allowed size: 8000 pixels"
    Defect.WIDE_IMAGE: _any_of(
        r"IMAGE~(?:dimension|pixel|resolution|width|height|too wide|\d ?px\b|\d ?[x×] ?\d{3}|分辨率|像素|尺寸)",
        r"(?:dimension|pixel|resolution|width|height)~IMAGE|decompression bomb",
    ),
    # Anthropic: "image exceeds 5 MB maximum: 5316852 bytes > 5242880 bytes"
    Defect.HEAVY_IMAGE: _any_of(
        r"IMAGE~(?:OVER|below|under)~(?:bytes|\d ?[km]i?b\b)|IMAGE~(?:bytes|\d ?[km]i?b\b|size|大小)~OVER",
        r"IMAGE\S*(?: \w+){0,3} (?:is )?too (?:large|big|long)|IMAGE\S*: string too long|IMAGE过大|OVER IMAGE size",
    ),
    # vLLM: "At most 5 image(s) may be provided in one request". Anthropic: "Too much media"
    Defect.TOO_MANY_IMAGES: _any_of(
        r"too (?:many|much) (?:\w+ )?(?:IMAGE|media)|(?:number|num|count) of (?:\w+ )?(?:IMAGE|media)~OVER",
        r"OVER~\b(?:\d+|one) (?:\w+ )?IMAGE|\b\d+ (?:\w+ )?IMAGE~OVER|IMAGE(?:s| count| limit|数量?) ?OVER",
        r"OVER (?:\w+ ){0,3}(?:number of (?:\w+ )?IMAGE|images\b)|only (?:\w+ ){0,2}(?:one|1|a single) IMAGE",
        r"OVER~\d+ ?张|IMAGE过多",
    ),
    # OpenAI: "Image URLs are only allowed for messages with role 'user'"
    Defect.IMAGE_IN_RESULT: _any_of(r"IMAGE~(?:RESULT|only allowed for)|RESULT~(?:REFUSED|must be a string)~IMAGE"),
    # Anthropic: "Could not process image", "Image does not match the provided media type"
    Defect.BAD_IMAGE: _any_of(
        r"IMAGE~(?:BROKEN|too small|format|media[_ ]type|mime|empty)|(?:BROKEN|download\w*|fetch\w*)~IMAGE",
        r"unsupported (?:IMAGE(?![_ ](?:input|url|content))|mime|media)",
    ),
    # OpenRouter: "No endpoints found that support image input". DeepSeek: "unknown variant `image_url`"
    Defect.NO_IMAGES: _any_of(
        r"REFUSED~IMAGE|IMAGE~REFUSED|no endpoints~IMAGE|(?:not|n't) an? (?:IMAGE|vlm)|text[- ]only|mmproj",
        r"only (?:supports?|accepts?) text|missing data required for IMAGE",
    ),
    # Anthropic: "The PDF specified is password protected"
    Defect.BAD_FILE: _any_of(r"FILE~(?:BROKEN|REFUSED|OVER|password|encrypted|no pages)|(?:BROKEN|REFUSED)~FILE"),
    # Anthropic: "Invalid `signature` in `thinking` block". OpenAI: "Item with id 'rs_0c38' not found"
    Defect.STALE_REASONING: _any_of(
        r"signature~THOUGHT|THOUGHT~(?:signature|verif|decrypt|modified|expired|bound to|following item)",
        r"BROKEN~(?:signature|encrypted[_ ]content|redacted_thinking)|\brs_\w+~not found|required\W+reasoning\W+item",
        r"thinking block must contain",
    ),
    # OpenAI: "Invalid 'input[5].output': string too long"
    Defect.LONG_FIELD: _any_of(
        r"string~(?:too long|above_max)|too long~(?:string|field)|max(?:imum)?[_ ]?length|OVER~\d ?(?:char|字符)",
        r"length (?:less than|must be|should be)|field~OVER",
    ),
    # Anthropic: "`tool_use` ids must be unique". Mistral: "Tool call id was call_1 but must be a-z, A-Z, 0-9"
    Defect.BAD_CALL: _any_of(
        r"CALL~(?:\bids?\b|_id|name)~(?:unique|duplicate|pattern|must be a-z|too long|empty|at least 1|at most)",
        r"duplicate~(?:CALL|\bid\b)|(?:\.name|call_id|\.id)\W~(?:pattern|too long|empty)",
    ),
    # Anthropic: "`tool_use` ids were found without `tool_result` blocks immediately after"
    Defect.BROKEN_PAIR: _any_of(r"RESULT~CALL|CALL~RESULT|CALL~(?:not found|responses)|RESULT~(?:not found|orphan)"),
    # vLLM, from Python's JSON parser: "Unterminated string starting at: line 1 column 12"
    Defect.BAD_ARGUMENTS: _any_of(
        r"arguments~(?:json|BROKEN|object)|(?:BROKEN|json)~arguments|tool_?use\.input~(?:dictionary|object)",
        r"unterminated string|expecting (?:value|property name|\W+ delimiter)|extra data: line",
    ),
    # Anthropic: "text content blocks must contain non-whitespace text"
    Defect.EMPTY_TEXT: _any_of(
        r"non-?(?:empty|whitespace)|(?:content|text|message|part)~(?:\bempty|\bblank|at least 1 char)",
        r"empty (?:\w+ )?(?:content|text|message|string)|either content or|不能为空",
    ),
}
THINKING_RULES = {
    # Anthropic, with a thinking budget: "Expected `thinking` or `redacted_thinking`, but found `text`"
    ThinkingRule.MUST_LEAD: _any_of(r"expected .?thinking|must start with a THINKING"),
    # Anthropic: "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified"
    ThinkingRule.BOUND: _any_of(r"THINKING~(?:bound to|cannot be modified)"),
    # DeepSeek: "The reasoning_content in the thinking mode must be passed back". Kimi: "reasoning_content is missing"
    ThinkingRule.REQUIRED: _any_of(r"THINKING~(?:passed back|is missing|is required)"),
    # Cerebras, Groq: "property 'reasoning_content' is unsupported"
    ThinkingRule.UNWANTED: _any_of(r"THINKING~(?:unsupported|not permitted|not allowed)"),
    # Anthropic: "Invalid `signature` in `thinking` block"
    ThinkingRule.BAD_SIGNATURE: _any_of(r"signature.{0,40}thinking|thinking~signature"),
}
NO_TOOLS = _any_of(
    # Ollama: "gemma3 does not support tools". OpenRouter: "No endpoints found that support tool use"
    r"(?:not|n['’]t|no endpoints found that) support (?:\w+ )?['\"`]?(?:tools?|function[ _-]?call(?:s|ing)?)\b"
    r"(?![\[.]\w|[ -](?:choice|of|with|type|role|result|message))(?<!parallel tool)(?<!parallel function calling)",
    r"(?<!parallel )(?<!built-in )\b(?:tools|(?:tool|function)[ _-](?:use|call(?:s|ing)?))\W{0,2} "
    r"(?:is |are )?(?:currently )?(?:not |un)(?:currently |yet )?(?:supported|enabled|available)"
    r"(?! (?:with|when|in combination))",
    r"(?:unsupported|unrecognized|unknown|not support)(?: request)? (?:param(?:eter)?|argument|field)s?(?: supplied)?"
    r"\W{1,4}(?:\w+\W{2,4}){0,4}tools\b(?![\[.]\w)",
    # vLLM, then llama.cpp, started without these flags
    r"--enable-auto-tool-choice|requires --jinja|不支持 ?(?:工具|函数|tool(?!_choice)|function)",
)

TOO_MANY_ITEMS = _any_of(
    # OpenAI: "Invalid 'input': array too long. Expected an array with maximum length 16384"
    r"\b(?:input|messages)\W{1,4}(?:array|list) (?:is )?(?:too long|should have at most)",
    r"too many (?:input )?(?:messages|items|turns)(?! (?:per|in \d|sent))",
    r"number of (?:input )?(?:messages|items|turns)~OVER",
    r"OVER (?:\w+ ){0,3}(?:number of|\d+) (?:input )?(?:messages|items)\b|\d+-message limit",
    r"messages\W+OVER number of items",
)
# Anthropic, with a 429: "Extra usage is required for long context requests"
UNPAID_SIZE = _any_of(
    r"(?:usage|credits?|upgrade|plan|tier|subscription)~(?:long|extended|1m)[ -]context",
    r"(?:long|extended|1m)[ -]context~(?:usage|credits?|upgrade|plan|tier|subscription)",
)

# The special cases for which a limit may be stated.
MANY_IMAGES = _any_of(
    r"(?:for|in|with) (?:many|multi(?:ple)?)[- ]images? \w+",  # Anthropic: "max allowed size for many-image requests"
    r"(?:when|if|for|in|with) (?:[a-z]+ ){0,4}(?:(?:more than|over) (?P<count>\d{1,4})|many|multiple) images",
)
OTHER_CASE = _any_of(
    r"for (?:requests|prompts|messages) (?:with|that|containing|using) \w+",
    r"when (?:using \w+|(?:\w+ ){1,3}(?:is|are) (?:enabled|used|set|present))",
    r"for (?:animated|inline|base64|gif|png|jpeg|webp) \w+|(?:in|inside) (?:a )?RESULT",
)

# Whose fault an error is.
SERVICE = _any_of(
    r"rate[ _-]?limit|too many requests|throttl|quota|\bcredits?\b|\bbalance|billing|afford|\b[tr]p[mdh]\b",
    r"per (?:min|sec|hour|day)|(?:usage|spend(?:ing)?) limit|please wait|(?:retry|try again) (?:later|in \d|after)",
    r"api[ _-]?key|unauthori[sz]ed|authenticat|overloaded|at capacity|temporarily|timed? ?out\b|deadline",
    r"(?:account|organi[sz]ation)~(?:disabled|suspended|deactivated)|arrearage|频率|限流|余额|额度|配额|欠费|繁忙",
)
OUTAGE = _any_of(
    r"bad gateway|unavailable|connection|empty (?:response|reply)|(?:returned|received)~empty|(?:this|the) page\b",
    r"open files|no such file",
)
# Anthropic: "Output blocked by content filtering policy". DashScope: "data may contain inappropriate content"
CONTENT = _any_of(
    r"content[ _](?:management|policy|filter|moderation)|usage polic|moderation|inappropriate|flagged|safety|敏感|违规",
    r"content exists risk|prohibited[_ ]content|(?:output|response|prompt|content) (?:was |is )?(?:blocked|filtered)",
)
# OpenAI: "max_tokens is too large: 6000. This model supports at most 4096 completion tokens"
SETTING = _any_of(
    r"max[_ ](?:completion_|output_|new_)?tokens|(?:output|completion) tokens|maximum tokens|temperature|top_[pk]\b",
    r"_penalty|logprobs|service_tier|anthropic-beta|model_not_found|(?:invalid|unknown|no such) model",
    r"model\b[^.]{0,80}(?:not found|not exist|deprecated|decommissioned)",
)
PROMPT = _any_of(r"\btools?\b|tool[_ -]|function|system|\brole|template|jinja|alternate")
# What may make an error a refusal of the request, though its status does not say so.
# llama.cpp, with a 500: "Jinja Exception: Conversation roles must alternate"
TOOLS_OR_TEMPLATE = _any_of(
    r"REFUSED~(?:tools|tool use|function call)|(?:tools|tool use|function call)~REFUSED|support tool use",
    r"jinja|chat[ _]template|must alternate|system message must|unexpected role",
)
BAD_REQUEST = _any_of(r"invalid[_ ]?(?:request|argument|param|prompt)|bad[_ ]?request|validation|\b400\b")
# A subscription can answer so to a request with tools that its own agent does not have.
# Anthropic: "You're out of extra usage"
PLAN = _any_of(r"extra usage|third-party apps|only authorized for use with")
