"""The user's compilers and runtimes, lent to the sandbox without their credentials."""

import os
import shutil
import subprocess
from pathlib import Path

# Whole folders only where they hold no login. `.cargo` and uv's data folder do hold one.
_UNDER_HOME = (
    ".pyenv",
    ".nvm",
    ".rustup",
    ".volta",
    ".cargo/bin",
    ".cargo/registry",
    ".cargo/git",
    ".bun/bin",
    ".asdf",
    ".local/bin",
    ".local/lib",
    ".local/pipx/venvs",
    ".local/share/pipx/venvs",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/fnm",
    ".local/share/mise",
    "go/pkg/mod",
)
_LOCATIONS = ("PYENV_ROOT", "NVM_DIR", "RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR")
_PASSED_ON = ("LANG", "LC_ALL", "TZ", "PYENV_VERSION", "JAVA_HOME", *_LOCATIONS)
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


def folders() -> list[Path]:
    found = [Path.home() / name for name in _UNDER_HOME]
    found += [Path(os.environ[name]) for name in _LOCATIONS if os.environ.get(name)]
    for entry in search_path():
        found += [above for above in Path(entry).parents if above.name in _UNDER_HOME]
    # uv is one file, wherever it was installed.
    for program in filter(None, (shutil.which(name) for name in ("uv", "uvx"))):
        if not any(Path(program).is_relative_to(folder) for folder in found):
            found.append(Path(program))
    usable = (path for path in found if path.is_absolute() and path.exists())
    return sorted({path for path in usable if not Path.home().is_relative_to(path)})


def search_path() -> list[str]:
    """A service starts with a bare PATH, so the usual places are added."""
    home = Path.home()
    nodes = sorted(home.glob(".nvm/versions/node/v*/bin"), key=lambda path: path.stat().st_mtime)
    usual = [home / ".local/bin", home / ".cargo/bin", home / ".pyenv/shims", *nodes[-1:]]
    entries = [*os.get_exec_path(), *map(str, usual), *_SYSTEM_PATH]
    return [entry for entry in dict.fromkeys(entries) if os.path.isabs(entry)]


def environment(project: Path, cache: Path, *, network: bool) -> dict[str, str]:
    """Built from nothing, so that no secret can be in it."""
    name, email = _git_author(project)
    variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    variables |= {
        "HOME": str(Path.home()),
        "PATH": os.pathsep.join(search_path()),
        "TERM": "dumb",
        "CI": "1",
        "XDG_CACHE_HOME": str(cache),
        "npm_config_cache": str(cache / "npm"),
        "npm_config_update_notifier": "false",
        "UV_LINK_MODE": "copy",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_EDITOR": "true",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "commit.gpgSign",
        "GIT_CONFIG_VALUE_0": "false",
    }
    for role in ("AUTHOR", "COMMITTER"):
        variables |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email}
    if network:
        return variables | {"CARGO_HOME": str(cache / "cargo"), "GOMODCACHE": str(cache / "go")}
    return variables | {
        "UV_OFFLINE": "1",
        "CARGO_NET_OFFLINE": "true",
        "npm_config_offline": "true",
    }


def _git_author(project: Path) -> tuple[str, str]:
    # Reading settings runs nothing, and asking in the project finds a per-folder identity.
    command = ["git", "config", "--get-regexp", r"^user\.(name|email)$"]
    found = subprocess.run(command, cwd=project, capture_output=True, text=True, errors="replace")
    values = dict(line.partition(" ")[::2] for line in found.stdout.splitlines())
    return (
        os.environ.get("GIT_AUTHOR_NAME") or values.get("user.name") or "memcode",
        os.environ.get("GIT_AUTHOR_EMAIL") or values.get("user.email") or "memcode@localhost",
    )
