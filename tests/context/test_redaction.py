import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.context.redaction import mask_credentials, redact

# Keys are put together here so that no secret scanner mistakes this file for a leak.
RANDOM = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
PEM = "-----{} RSA PRIVATE" + " KEY-----"

PRIVATE = {
    "phone": [
        "13912345678",
        "139 1234 5678",
        "139-1234-5678",
        "+8613912345678",
        "+86 139 1234 5678",
        "+86-139-1234-5678",
        "(+86) 13912345678",
        "0086 13912345678",
        "１３９１２３４５６７８",
        "010-62345678",
        "0755-8765 4321",
        "（021）62345678",
        "400-820-8820",
        "+1 (415) 555-0132",
        "+1-415-555-0132",
        "+1.415.555.0132",
        "+14155550132",
        "+1 555 123 4567",
        "(415) 555-0132",
        "415-555-0132",
        "+44 20 7946 0958",
        "+44 (0)20 7946 0958",
        "020 7946 0958",
        "+33 6 12 34 56 78",
        "+49 30 901820",
        "+852 2123 4567",
        "090-1234-5678",
    ],
    "email": [
        "li.si@example.com",
        "a+tag@mail.example.co.uk",
        "o'neil@example.ie",
        "13912345678@163.com",
        "li＠example.cn",
    ],
    "id": ["440304199003071234", "44030419900307123x", "440304 19900307 123X"],
    "company": [
        "北京星河科技有限公司",
        "星河（上海）贸易有限责任公司",
        "北京协和医药股份有限公司",
        "华为技术有限公司",
        "美的集团",
        "星河控股集团有限公司",
        "TCL科技集团股份有限公司",
        "星河律师事务所",
        "Acme Widgets, Inc",
        "Example Co., Ltd",
        "Smith & Sons LLC",
        "Müller Maschinenbau GmbH",
        "Bank of Example Corporation",
        "Star River (Shenzhen) Trading Limited",
        "eWidget Inc",
        "3M Corp",
    ],
    "key": [
        f"sk-{RANDOM}",
        f"sk-ant-api03-{RANDOM}_x-Y",
        "sk-proj-" + "abcdefghijklmnopqrstuvwxyz",
        f"ghp_{RANDOM}",
        f"AIza{RANDOM}",
        "AKIA" + "IOSFODNN7EXAMPLE",
        f"xoxb-1234567890-{RANDOM}",
        f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
        f"{'0f' * 16}.{RANDOM[:16]}",
        f"{PEM.format('BEGIN')}\n{RANDOM}\n{RANDOM}==\n{PEM.format('END')}",
    ],
}
DETAILS = [(kind, detail) for kind, details in PRIVATE.items() for detail in details]

KEPT = [
    "/srv/exports/13912345678/report.csv",
    "/srv/sk-learn-pipeline-example/task-a1b2c3d4e5f6a7b8c9d0.py",
    r"C:\new\reports\13912345678.txt",
    "/home/dev/Acme Corp/notes.md",
    "backup_13912345678.tar.gz",
    "9fceb02d0ae598e95dc970b74767f19372d61af8 a13912345678f",
    "123e4567-e89b-12d3-a456-139123456789",
    "2026-03-07T12:30:45+08:00 2026-03-07 12:30:45 +0800 1772857845 1772857845123 1772857845123456789",
    "20260319101530 202603191015301234",
    "pkg@1.2.3 @scope/pkg@2.0.0-beta.1 react@latest actions/checkout@v4 pkg@1.2.x tool@v1.2.3-rc.final",
    "git@github.com:owner/repo.git deploy@build.example.com:/srv ssh://git@example.com/repo ssh root@db.example.com",
    "icon@2x.png getty@tty1.service",
    "192.168.100.200:8080 10.0.19041.1234 v1.139.1234.5678",
    "lines 139-1234, @@ -139,12 +1391,15 @@, 100 200 3000",
    "+1234567 +3.14159265 +1 2 3 4 5 6 7 8 9 0 1",
    'size: 13912345678, 13912345678 bytes, 17179869184, {"runId": 13912345678}, 0.13912345678',
    'api_key = os.environ["OPENAI_API_KEY"]; token = lexer.next_token2(); password: string',
    "API_KEY=$OPENAI_API_KEY Bearer ${token} Bearer authentication max_tokens=12345678",
    "cache_key = 9fceb02d0ae598e9 npm_config_registry_url hf_hub_download_timeout",
    "Co-Authored-By: Bot <noreply@example.com>, 1+ann@users.noreply.example.com",
    'bypass = "all of it"; <input type="password" name="login">; password: "Password"; DB_PASS=$SECRET',
    "@@ -1 +1,2 @@\n+44 2079 460 958\n+33612345678,0.5",
    "+12.5 13.75 14.25 +123 4567 890",
    "Rate Limited. The Corporation counter.Inc() Access Is Limited",
    "我们公司的系统，这家公司，该公司是有限公司，上市公司，收集团队的意见，请问公司地址，帮我写一份公司介绍",
]


@pytest.mark.parametrize(("kind", "detail"), DETAILS)
@pytest.mark.parametrize("frame", ["{}", "write to {}, today", "请联系{}确认", "见：{}。", "({})"])
def test_detail_goes_and_its_sentence_stays(kind, detail, frame):
    assert redact(frame.format(detail)) == (frame.format(f"[{kind}]"), {kind: 1})


@pytest.mark.parametrize(
    ("kind", "detail"), [*(pair for pair in DETAILS if pair[1].isascii()), ("company", "星河（上海）有限公司")]
)
@pytest.mark.parametrize("escaped", [True, False])
def test_json_text_stays_json(kind, detail, escaped):
    text, _ = redact(json.dumps({"note": f"请联系\n{detail}\n谢谢"}, ensure_ascii=escaped))
    assert json.loads(text) == {"note": f"请联系\n[{kind}]\n谢谢"}


@pytest.mark.parametrize("text", KEPT)
def test_what_the_work_needs_stays(text):
    assert redact(text) == (text, {})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("明天把合同发给星河科技有限公司的王经理", "明天把合同发给[company]的王经理"),
        ("星河科技有限公司和远山贸易有限公司签约", "[company]和[company-2]签约"),
        ("帮我核对深圳市星河电子有限公司的发票", "帮我核对[company]的发票"),
        ("下周去腾讯公司开会", "下周去[company]开会"),
        ("Please Email Acme Widgets, Inc. about it.", "Please Email [company] about it."),
        ("We billed Acme Ltd. Then we left.", "We billed [company]. Then we left."),
        ("13912345678/13812345678 13712345678", "[phone]/[phone-2] [phone-3]"),
        ("+44 20 7946 0958 12 times", "[phone] 12 times"),
        ("tel13912345678, 电话：62345678, phone: 4155550132", "tel[phone], 电话：[phone-2], phone: [phone-3]"),
        ("1.13912345678 is a float; Wang-13912345678 is not", "1.13912345678 is a float; Wang-[phone] is not"),
        ("身份证号 123456789012345678", "身份证号 [id]"),
        ("mailto:li@example.com.", "mailto:[email]."),
        (f"Authorization: Bearer {RANDOM}", "Authorization: Bearer [key]"),
        (f"export STRIPE_KEY='{RANDOM}'", "export STRIPE_KEY='[key]'"),
        ("API_KEY=" + "abcdefghijklmnopqrstuvwx", "API_KEY=[key]"),
        (f'{{\\"apiKey\\": \\"{RANDOM}\\"}}', '{\\"apiKey\\": \\"[key]\\"}'),
        (f"GET /v1?api_key={RANDOM}&page=2", "GET /v1?api_key=[key]&page=2"),
        (f"run --token {RANDOM} now", "run --token [key] now"),
        (f"密钥是{RANDOM}。", "密钥是[key]。"),
        ('#define WIFI_PASS "sun flower"', '#define WIFI_PASS "[key]"'),
        ("const char dbPwd[] = 'sunflower';", "const char dbPwd[] = '[key]';"),
        ('{"passphrase": "sunflower"}', '{"passphrase": "[key]"}'),
        ("DB_PASS=sunflower make", "DB_PASS=[key] make"),
        ("postgres://app:hunter2@db.example.com/shop", "postgres://app:[key]@db.example.com/shop"),
        (f"{PEM.format('BEGIN')}\n{RANDOM}\nand the rest was cut", "[key]\nand the rest was cut"),
    ],
)
def test_only_the_detail_goes(text, expected):
    assert redact(text)[0] == expected


def test_credentials_can_be_masked_alone():
    text = f"ann@example.com has sk-{RANDOM}"
    assert mask_credentials(text) == "ann@example.com has [key]".ljust(len(text), "*")  # so that offsets hold


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(DETAILS), max_size=6), st.sampled_from(["\n", "; ", "，", "\0", "\ud800"]))
def test_neighbours_are_counted_apart_and_a_second_pass_changes_nothing(details, separator):
    text, counts = redact(separator.join(detail for _, detail in details))
    assert re.sub(r"-\d]", "]", text) == separator.join(f"[{kind}]" for kind, _ in details)
    assert len(set(re.findall(r"\[.+?]", text))) == len(set(details))
    assert counts.total() == len(details)
    assert redact(text) == (text, {})


@pytest.mark.parametrize("unit", [" ", "1", "a", "A ", "a.", "@", "+1 ", "(", "公", "eyJ", "\\", "-", "key="])
def test_long_monotonous_text_comes_back_whole(unit):
    assert redact(unit * 50_000) == (unit * 50_000, {})
