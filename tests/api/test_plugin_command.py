"""`turnleaf plugin` edits a file that is the user's."""

import pytest
import yaml
from django.core.management import CommandError, call_command

THEIRS = "- id: theirs  # mine\n  disabled: true\n"


@pytest.fixture
def patch(tmp_path, monkeypatch):
    home = tmp_path / 'a "dsh" #主目录'
    home.mkdir()
    monkeypatch.setenv("DSH_HOME", str(home))
    return home / "cordis.patch.yml"


@pytest.mark.parametrize(
    "before",
    [
        "# Patches.\n[]\n",
        THEIRS,
        f"---\n{THEIRS}".replace("\n", "\r\n"),
        "\n  # Indented.\n  - id: theirs",
        "\ufeff" + THEIRS,
        "[]",
        "# Patches.\r\n# None yet.",
        "# Patches.\n\n",
        "",
    ],
    ids=["empty", "entries", "crlf", "indented", "bom", "brackets", "comments", "comments-and-blank", "nothing"],
)
def test_installing_twice_and_removing_leaves_the_users_lines(patch, before):
    patch.write_bytes(before.encode())
    call_command("plugin", "install")
    call_command("plugin", "install")
    ours, *theirs = yaml.safe_load(patch.read_bytes())
    assert theirs == (yaml.safe_load(before.encode()) or [])
    assert ours["insert"][0]["name"] == str(patch.parent / "turnleaf-dsh" / "index.js")

    call_command("plugin", "remove")
    assert patch.read_bytes() == before.encode()
    assert list(patch.parent.iterdir()) == [patch]


def test_nothing_is_left_in_a_folder_that_had_no_patch(patch):
    call_command("plugin", "install")
    assert (patch.parent / "turnleaf-dsh" / "client.js").exists()
    call_command("plugin", "remove")
    assert "not installed" in call_command("plugin", "remove")
    assert not list(patch.parent.iterdir())


def test_a_plugin_that_another_data_folder_installed_is_removed(patch, settings, tmp_path):
    patch.write_text(THEIRS)
    call_command("plugin", "install")
    settings.HOME = tmp_path / "other"
    call_command("plugin", "install")
    call_command("plugin", "remove")
    assert (patch.read_text(), list(patch.parent.iterdir())) == (THEIRS, [patch])


@pytest.mark.parametrize("before", [b"[{id: theirs}]", b"id: theirs", THEIRS.encode("utf-16")])
def test_a_file_that_cannot_be_edited_safely_is_left_alone(patch, before):
    patch.write_bytes(before)
    with pytest.raises(CommandError, match=r"cordis\.patch\.yml"):
        call_command("plugin", "install")
    assert (patch.read_bytes(), list(patch.parent.iterdir())) == (before, [patch])
