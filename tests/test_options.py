"""config.toml, as people write it."""

import subprocess

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import load_command_class

from config.cli import COMMANDS
from config.options import read_options
from config.sections import Config
from tests.rig import Server
from tests.rig.server import TURNLEAF

pytestmark = pytest.mark.quick


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "config.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_options(tmp_path / "config.toml")

    return read


def test_no_file_and_an_empty_one_give_the_defaults(read, tmp_path):
    assert read_options(tmp_path / "missing.toml") == read("") == Config()


def test_a_file_saved_on_windows_reads_the_same(read):
    text = '[rollover]\n\nauto = false\n[windows]\n"qwen3*" = 131072\n'
    assert read("\ufeff" + text.replace("\n", "\r\n")) == read(text) != Config()


def test_camel_case_works_without_a_warning(read, capsys):
    camel = read("[rollover]\nthresholdRatio = 0.7\n[rescue]\nzeroModelOnly = true\nextraPatterns = ['too big']")
    assert camel == read(
        "[rollover]\nthreshold_ratio = 0.7\n[rescue]\nzero_model_only = true\nextra_patterns = ['too big']"
    )
    assert camel.rollover.threshold_ratio == 0.7 and not capsys.readouterr().err


def test_an_upstream_is_added_to_the_built_in_ones_or_replaces_one(read):
    upstreams = read('[upstreams]\nmine = "https://llm.example.com/"\nollama = "http://127.0.0.1:9"').upstreams
    assert (upstreams["mine"], upstreams["ollama"]) == ("https://llm.example.com", "http://127.0.0.1:9")
    assert {"deepseek", "anthropic", "openai", "openrouter", "llamacpp"} < upstreams.keys()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[rollover]\nthreshold_ratio = 1.5", ["rollover.threshold_ratio", "above 0", "below 1"]),
        ("[rollover]\nthresholdRatio = nan", ["rollover.thresholdRatio", "above 0", "below 1"]),
        ("[rollover]\nthreshold_ratio = 0.1", ["retain_ratio is 0.16", "below threshold_ratio"]),
        ("[rollover]\nreminder_tiers = [0.5, 75]", ["rollover.reminder_tiers", "above 0", "below 1"]),
        ("[rollover]\nenabled = 'perhaps'", ["rollover.enabled", "boolean"]),
        ("[rescue]\nretain_ratio = 0.61", ["rescue.retain_ratio", "at least 0", "at most 0.6"]),
        ("[rescue]\ntarget_ratio = 0.95", ["target_ratio is 0.95", "below fit_ratio"]),
        ("[rescue]\nmax_attempts_per_turn = -1", ["rescue.max_attempts_per_turn", "at least 0"]),
        ("[rescue]\nwindow_fallback = 1.5", ["rescue.window_fallback", "at least 512"]),
        ("[rescue]\nmode = 'fast'", ["rescue.mode", "'auto', 'fold' or 'diagnose'"]),
        ("[rescue]\nextra_patterns = ['(']", ["rescue.extra_patterns", "regular expression"]),
        ("[windows]\n'qwen*' = 0", ["windows.qwen*", "at least 512", "at most 100000000"]),
        ("[windows]\nqwen3.5 = 32000", ["windows.qwen3", "quote"]),
        ("[upstreams]\nmine = 'llm.example.com'", ["upstreams.mine", "http"]),
        ("[upstreams]\nmine = 'https://me:secret@llm.example.com'", ["upstreams.mine", "no credentials"]),
        ("[upstreams]\n'a/b' = 'https://llm.example.com'", ["upstreams.a/b"]),
        ("rollover = 3", ["rollover"]),
        ("[rescue\n", ["must be TOML", "line 1"]),
        ("[rescue]".encode("utf-16"), ["UTF-8"]),
        pytest.param("a = " + "[" * 100_000, ["must be TOML"], id="nested"),
    ],
)
def test_a_bad_value_is_refused_with_its_key_and_bounds(read, text, words):
    with pytest.raises(ImproperlyConfigured) as refusal:
        read(text)
    assert [word for word in ["config.toml", *words] if word not in str(refusal.value)] == [], refusal.value
    assert "secret" not in str(refusal.value) and "pydantic" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("[rollover]\ntreshold_ratio = 0.5", "Did you mean rollover.threshold_ratio?"),
        ("preflight = false", "Did you mean rescue.preflight?"),
        ("[rollover]\npreflight = false", "Did you mean rescue.preflight?"),
        ("[rollover]\nthreshold-ratio = 0.5", "Did you mean rollover.threshold_ratio?"),
        ("[Rescue]\npreflight = false", "Did you mean rescue?"),
        ("[rollover]\nnotesDir = 'notes'", "notice: rollover.notesDir is not needed"),
        ("[rescue]\nrepairTransactions = true", "notice: rescue.repairTransactions is not needed"),
    ],
)
def test_a_key_that_has_no_effect_gets_a_remark(read, capsys, text, remark):
    assert read(text) == Config()
    assert remark in capsys.readouterr().err


def test_a_bad_value_stops_the_start_without_a_traceback(provider):
    with (
        pytest.raises(AssertionError, match=r"cannot start\.\n.*rescue\.fit_ratio") as ended,
        Server(provider, "[rescue]\nfit_ratio = 2"),
    ):
        pass
    assert "Traceback" not in str(ended.value)


@pytest.mark.parametrize("name", ["TURNLEAF_UPSTREAMS", "TURNLEAF_OFFLINE"])
def test_a_bad_variable_is_named_and_its_value_is_not(name, tmp_path):
    env = {"TURNLEAF_HOME": str(tmp_path), name: "{https://me:hunter2@host"}
    done = subprocess.run([TURNLEAF, "status"], env=env, capture_output=True, text=True, check=False)
    assert done.returncode and done.stderr.startswith("Turnleaf cannot start.")
    assert name in done.stderr and "hunter2" not in done.stderr


def test_a_typo_stops_neither_status_nor_stop(provider):
    with Server(provider) as server:
        server.configure("[memory]\nprojects = False")
        status = server.run("status")
        assert f"running at {server.url}" in status.stdout and "config.toml must be TOML" in status.stderr
        assert "has stopped" in server.run("stop").stdout and server.process.wait(5) is not None
        assert "not running" in server.run("status").stdout
        assert "cannot start" in server.run("search", "anything").stderr


def test_help_gives_each_commands_own_summary():
    usage = subprocess.check_output([TURNLEAF, "--help"], text=True)
    for name in (path.stem for path in COMMANDS.glob("[!_]*.py")):
        assert f"  {name:<12}{load_command_class('config', name).help}\n" in usage
