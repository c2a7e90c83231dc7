"""What a folder on this machine says of its git repository: the root, the worktree, the branch and the first commit."""

import subprocess
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

GIT_SECONDS = 2
HOMES = (Path("/home"), Path("/Users"))


def is_home(folder: Path) -> bool:
    return folder == Path.home().resolve() or folder.parent in HOMES or folder in (*HOMES, folder.parent)


def checkout_root(folder: Path) -> Path:
    """Find the root of the checkout that holds a folder, else the folder."""
    # A repository of dotfiles in the home folder does not make one project of everything below it.
    with suppress(OSError):
        for root in takewhile(lambda root: not is_home(root), (folder, *folder.parents)):
            if (root / ".git").exists():
                return root
    return folder


def repository_root(folder: Path) -> Path:
    """The same, except that worktrees share the root of their main one."""
    root = checkout_root(folder)
    if (own := _git_folder(root)).parent.name != "worktrees" or own.parent == root:
        return root
    shared = own.parents[1]
    return shared.parent if shared.name.startswith(".") else shared  # the latter is a bare repository


def branch_of(root: Path) -> str:
    with suppress(OSError):
        return (_git_folder(root) / "HEAD").read_text(errors="replace").partition("ref: refs/heads/")[2].strip()
    return ""


def first_commit(root: Path) -> str:
    """Find the commit that a repository's history starts with. Empty if there is none, or git does not say."""
    command = ["git", "--git-dir", str(_git_folder(root)), "rev-list", "--max-parents=0", "--first-parent", "HEAD"]
    with suppress(OSError, subprocess.SubprocessError):
        if (root / ".git").exists():
            return subprocess.run(
                command, capture_output=True, text=True, timeout=GIT_SECONDS, check=True
            ).stdout.strip()
    return ""


def _git_folder(root: Path) -> Path:
    """Find where git keeps a checkout's state. In a worktree or a submodule, `.git` is a file that names it."""
    with suppress(OSError, ValueError):
        return (root / (root / ".git").read_text(errors="replace").removeprefix("gitdir:").strip()).resolve()
    return root / ".git"
