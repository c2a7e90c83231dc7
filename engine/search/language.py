"""What search knows of English and Chinese beyond stemming."""

_STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could d did didn
    do does doesn doing don during each ever for from had has have having he her here hers herself him himself his how
    i if in into is isn it its itself just ll m many me might more most much must my myself no nor not of on once only
    or other our ours re s shall she should so some such t than that the their theirs them themselves then there these
    they this those to too until us ve very was wasn we were what when where whether which while who whom whose why
    will with would you your yours
    的 了 吗 呢 吧 啊 呀 是 在 有 和 与 或 我 你 他 她 它 们
    这 那 哪 个 些 什 么 怎 谁 就 都 也 还 把 被 给 过 着 请 得 地
    什么 怎么 么样 为什 如何 哪个 哪些 哪里 哪儿 多少 是否 是不
    不是 有没 没有 时候 我们 你们 他们 这个 那个 请问 一下 之前
"""

# How a question asks, as against what it asks about: "what kind of", "did I mention".
_ASKING_WORDS = """
    ago describe described earlier kind kinds likely mention mentioned please previous recall recently remember remind
    said say sort tell think told type types
"""

# Forms that no stemmer joins to their word, which comes first.
_IRREGULAR = """
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    child/children choose/chose/chosen come/came draw/drew/drawn drink/drank/drunk drive/drove/driven eat/ate/eaten
    fall/fell/fallen feed/fed feel/felt fight/fought find/found fly/flew/flown foot/feet forget/forgot/forgotten
    freeze/froze/frozen get/got/gotten give/gave/given go/went/gone/goes grow/grew/grown hang/hung hear/heard
    hide/hid/hidden hold/held index/indices keep/kept know/knew/known lead/led learn/learnt lend/lent lose/lost
    make/made man/men mean/meant meet/met mouse/mice pay/paid ride/rode/ridden run/ran say/said see/saw/seen
    seek/sought sell/sold send/sent shoot/shot show/shown sing/sang/sung sit/sat sleep/slept speak/spoke/spoken
    spend/spent stand/stood steal/stole/stolen swim/swam/swum take/took/taken teach/taught tell/told think/thought
    throw/threw/thrown tooth/teeth understand/understood wake/woke/woken wear/wore/worn win/won woman/women
    write/wrote/written
"""

STOP_WORDS = frozenset(_STOP_WORDS.split())
ASKING_WORDS = frozenset(_ASKING_WORDS.split())
BASE_FORMS = {form: forms.partition("/")[0] for forms in _IRREGULAR.split() for form in forms.split("/")}
