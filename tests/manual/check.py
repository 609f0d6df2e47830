"""Checks the manual against the program: runs its examples, follows its links, and compares its references.

Usage: TASKWARD_BIN=target/debug/taskward client-python tests/manual/check.py [PAGE...]

A page's `sh` blocks run as one script, in a copy of `project/`. So do its `python` blocks, and its `js` blocks. A block
marked `sh not-run` is left out. `cargo test` runs the Rust blocks.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
DOCS = REPOSITORY / "docs"
PROGRAM = Path(os.environ["TASKWARD_BIN"]).resolve()
NODE_CLIENT = REPOSITORY / "clients/node"
HANG_SECS = 120
CODE_BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

INTERPRETERS = {
    "sh": ["bash", "-exc"],
    "python": ["env", f"PYTHONPATH={REPOSITORY}/clients/python/src", sys.executable, "-c"],
    "js": ["node", "--input-type=module", "--eval"],
}

# For each page: the lines of a configuration that open a table, and the prefix with which the page names its keys.
SETTINGS = {
    "configuration.md": [("", ""), ("[limits]", "limits."), ("[http]", "http.")],
    "deliveries.md": [("[[delivery]]", "")],
    "fleet.md": [("[fleet]", "")],
    "fusion.md": [("[fusion]", "")],
}


@contextmanager
def new_user() -> Iterator[dict[str, str]]:
    """The environment of a user with an empty home folder. Their daemon and its tasks are ended afterwards."""
    with tempfile.TemporaryDirectory(prefix="taskward-manual-") as scratch:
        programs = Path(scratch, "bin")
        programs.mkdir()
        (programs / "taskward").symlink_to(PROGRAM)
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        environment = {"HOME": scratch, "TMUX_TMPDIR": scratch, "PATH": path, "LANG": "C.UTF-8"}
        try:
            yield environment
        finally:
            subprocess.run([PROGRAM, "shutdown", "--stop-tasks"], env=environment, capture_output=True, check=False)
            if (tmux_socket := Path(scratch, f"tmux-{os.getuid()}/default")).exists():
                subprocess.run(["tmux", "-S", tmux_socket, "kill-server"], capture_output=True, check=False)


def failed_examples(page: Path, language: str) -> Iterator[str]:
    script = "".join(code for marked, code in CODE_BLOCK.findall(page.read_text()) if marked == language)
    if not script:
        return
    with new_user() as environment, tempfile.TemporaryFile("w+", errors="replace") as output:
        folder = shutil.copytree(Path(__file__).with_name("project"), Path(environment["HOME"], "project"))
        (folder / "node_modules").mkdir()
        (folder / "node_modules/taskward").symlink_to(NODE_CLIENT)
        command = ["timeout", str(HANG_SECS), *INTERPRETERS[language], script]
        ran = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False
        )
        if code := ran.returncode:
            output.seek(0)
            yield f"its {language} examples exited with {code}:\n{output.read()[-2000:]}"


def prose(page: Path) -> str:
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"its link to {link} leads nowhere"


def verbs_and_flags(*verb: str) -> set[str]:
    """All that `--help` lists for this verb, and for the verbs within it."""
    text = subprocess.run([PROGRAM, *verb, "--help"], capture_output=True, text=True, check=True).stdout
    names = set(re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
    for section in re.findall(r"^Commands:\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL):
        for inner in set(re.findall(r"^  ([\w-]+)", section, re.MULTILINE)) - {"help"}:
            names |= {inner} | verbs_and_flags(*verb, inner)
    return names


def wrong_flags(page: Path) -> Iterator[str]:
    known = verbs_and_flags()
    if "--timeout" not in known:
        yield "the program's --help could not be read"
    named = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", prose(page)))))
    yield from (f"it does not name `{name}`" for name in sorted(known - named))
    flags = {name for name in named if re.match(r"--\w", name)}
    yield from (f"it names `{flag}`, which the program lacks" for flag in sorted(flags - known))


def missing_settings(page: Path) -> Iterator[str]:
    """The program lists a table's keys when it refuses an unknown one."""
    for table, prefix in SETTINGS.get(page.name, []):
        with new_user() as environment:
            configuration = Path(environment["HOME"], ".config/taskward/config.toml")
            configuration.parent.mkdir(parents=True)
            configuration.write_text(f"{table}\nno_such_key = 1\n")
            refusal = subprocess.run([PROGRAM, "list"], env=environment, capture_output=True, text=True, check=False)
        keys = re.findall(r"`(\w+)`", refusal.stderr.partition("expected")[2])
        if not keys:
            yield f"the program listed no keys for {table!r}: {refusal.stderr}"
        for key in keys:
            if not re.search(rf"`[^`\n]*\b{re.escape(prefix + key)}\b[^`\n]*`", prose(page)):
                yield f"it does not name the setting `{prefix}{key}`"


def faults(page: Path) -> Iterator[str]:
    yield from broken_links(page)
    for language in INTERPRETERS:
        yield from failed_examples(page, language)
    yield from missing_settings(page)
    if page == DOCS / "cli.md":
        yield from wrong_flags(page)
    if page.parent == DOCS and f"(docs/{page.name})" not in (REPOSITORY / "README.md").read_text():
        yield "the README does not link to it"


def main() -> int:
    subprocess.run(["npm", "--prefix", NODE_CLIENT, "run", "--silent", "build"], check=True)
    pages = [Path(name).resolve() for name in sys.argv[1:]] or sorted([*REPOSITORY.glob("*.md"), *DOCS.glob("*.md")])
    found = [f"{page.relative_to(REPOSITORY)}: {fault}" for page in pages for fault in faults(page)]
    print("\n".join(found) or f"{len(pages)} pages agree with the program")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
