// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are shell lines

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { commandsOf } from "../src/shell-line.ts";

const programsOf = (line: string) => commandsOf(line).map(({ words }) => words.join(" "));

test("a command is found wherever bash would run it", () => {
  for (const line of [
    "true; X",
    "true && X",
    "false || X",
    "true | X",
    "true |& X",
    "true & X",
    "true\nX",
    "true # it's\nX",
    "echo a#b; X",
    "A=1 B='2 3' X",
    "2>/dev/null X </dev/null",
    "(X)",
    "((X) )",
    "{ X; }",
    "! X",
    "time X",
    "A=$(X)",
    "A=(1 $(X))",
    "echo `X`",
    "echo `echo \\`X\\``",
    'echo "a $(echo ")"; X) b"',
    'echo "it\'s $(X)"',
    "echo \\'; X; echo \\'",
    "echo $'\\''; X",
    "echo $$'\\'; X; echo '\\'",
    "echo $((1 + $(X)0))",
    "echo $((1 << 2))\nX\n2",
    'echo "${A:-$(X)}"',
    "echo ${A:- #}; X",
    "cat <(X)",
    "cat <<< $(X)",
    "cat <<END\n$(X)\nEND",
    "cat <<'END'\nit's\nEND\nX",
    "cat <<-END\n\tdata\n\tEND\nX",
    "cat <<$'END'\ndata\nEND\nX\n$END",
    "if X; then true; fi",
    "if false; then true; else X; fi",
    "for a in $(X); do true; done",
    "for a in 1; do X; done",
    "set -- 1; for a do X; done",
    "for ((a = 0; a < 1; a++)); do X; done",
    "case 1 in 1) X;; esac",
    'echo "$(case 1 in 1) X;; esac)"',
    "f() { X; }; f",
    "function f { X; }; f",
    "[[ -n $(X) ]]",
    "true &&\\\n X",
  ]) {
    const script = `mark() { echo ran >&3; }\n${line.replace("X", "mark it")}\nwait`;
    const { output } = spawnSync("bash", ["-c", script], { stdio: ["ignore", "ignore", "ignore", "pipe"] });
    assert.equal(String(output[3]), "ran\n", `bash does not run ${line}`);
    assert.ok(programsOf(line.replace("X", "mark it")).includes("mark it"), `not found in ${line}`);
  }
});

test("quoted text, comments and here-documents are no commands", () => {
  for (const [line, expected] of Object.entries({
    "git commit -m 'a; b' -m \"c && (d)\" # e; f": ["git commit -m 'a; b' -m \"c && (d)\""],
    "make 2>&1 | tee log &> /dev/null": ["make", "tee log"],
    "cat > file <<'END'\nrm $(a)\nEND\nls": ["cat", "ls"],
    "for a in b c; do echo ${a%.c} $((1 + 2)); done": ["echo ${a%.c} $((1 + 2))"],
    "find . -exec ls {} \\;": ["find . -exec ls {} \\;"],
  })) {
    assert.deepEqual(programsOf(line), expected);
  }
});

test("a line that is no shell at all, or is nested without end, is still checked", () => {
  assert.ok(programsOf("print('it's'); rm x").includes("rm x"));
  assert.ok(programsOf(`${"$(".repeat(100_000)}rm x`).includes("rm x"));
});
