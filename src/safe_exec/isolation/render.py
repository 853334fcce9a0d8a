"""The text of a test file. What comes from the scanned code enters it only as a string or as a one-line comment."""

import json
import re
from pathlib import Path

from safe_exec.display import printable, shorten
from safe_exec.isolation.frameworks import PSEUDOCODE, Suite, plain_words
from safe_exec.isolation.plan import Plan
from safe_exec.isolation.writes import Write

_TEMPLATES = Path(__file__).parent / "templates"
_FIXES = {
    "cache": "Put the tenant's id in the key, or give each tenant a namespace of its own.",
    "database": "Store the tenant's id in the row, and select by it in every query.",
    "queue": "Put the tenant's id in the message or its topic, and have consumers act for that tenant only.",
}
_EXPLANATIONS = {
    "round_trip": (
        "TEST 1: Same-tenant round trip",
        "FAILURE MEANS: A tenant cannot read what it wrote, so the other tests show nothing.",
        "WHAT TO FIX: Make the writer and the reader agree on where it goes.",
    ),
    "cross_tenant": (
        "TEST 2: Cross-tenant isolation",
        "FAILURE MEANS: A tenant can read another tenant's data.",
        "WHAT TO FIX: {fix}",
    ),
    "collision": (
        "TEST 3: Key collision under identical inputs",
        "FAILURE MEANS: Two tenants that do the same thing share one entry.",
        "WHAT TO FIX: {fix}",
    ),
    "missing": (
        "TEST 4: Missing tenant",
        "FAILURE MEANS: Calls that have no tenant are accepted, and all share one entry.",
        "WHAT TO FIX: Refuse the call, or skip the write, when the tenant is missing.",
    ),
}


def test_count(write: Write) -> int:
    return 4 if write.judgement.posture == "scoped" else 3


def render(write: Write, suite: Suite, path: Path, plan: Plan | str) -> str:
    """`plan` is how to run the code, or else the reason for a scaffold."""
    is_script = suite.framework in ("jest", "vitest", "mocha")
    mark = "#" if suite.framework in ("pytest", "rspec", PSEUDOCODE) else "//"
    comments = {
        name: [line.format(fix=_FIXES[write.resource]) for line in lines] for name, lines in _EXPLANATIONS.items()
    }
    comments["header"] = _header(write, suite, plan)
    # Java reads \u escapes even in comments, unless the backslash is doubled.
    values = {
        name: "\n".join(f"{mark} {printable(line)}".replace("\\u", "\\\\u").rstrip() for line in lines)
        for name, lines in comments.items()
    }
    name = plain_words(path.name.split(".")[0].removesuffix("_test").removesuffix("_spec").removesuffix("Test"))
    values |= {"name": "".join(map(str.title, name)), "title": " ".join(name), "class": path.stem}
    flags = {"scoped": test_count(write) == 4, "runnable": isinstance(plan, Plan), suite.framework: True}
    flags["junit4"] = suite.says(r"<artifactId>junit<|junit:junit", "pom.xml", "build.gradle*") and not suite.says(
        "jupiter", "pom.xml", "build.gradle*"
    )
    flags["typescript"] = path.suffix == ".ts"
    is_module = suite.says(r'"type"\s*:\s*"module"', "package.json")
    is_module &= suite.framework != "jest" or suite.says("experimental-vm-modules", "package.json")
    flags["imports"] = is_module or flags["typescript"] or suite.framework == "vitest"
    if isinstance(plan, Plan):
        values["plan"] = _script_plan(plan) if is_script else _python_plan(plan)
    template = (_TEMPLATES / f"{'javascript' if is_script else suite.framework}.txt").read_text(encoding="utf-8")
    return _fill(template, flags, values)


def _fill(template: str, flags: dict[str, bool], values: dict[str, str]) -> str:
    """`@if flag`, `@else` and `@end` lines choose text, and `{{name}}` is replaced, at its line's indentation."""
    lines, open_ = [], list[bool]()
    for line in template.splitlines():
        if line.startswith("@if "):
            open_.append(flags.get(line[4:], False))
        elif line == "@else":
            open_[-1] = not open_[-1]
        elif line == "@end":
            open_.pop()
        elif all(open_):
            indent = line[: len(line) - len(line.lstrip())]
            lines.append(re.sub(r"\{\{(\w+)\}\}", lambda found: values[found[1]], line).replace("\n", f"\n{indent}"))
    return "\n".join(lines) + "\n"


def _header(write: Write, suite: Suite, plan: Plan | str) -> list[str]:
    judgement, site = write.judgement, write.site
    if suite.framework == PSEUDOCODE:
        lines = ["PSEUDOCODE from `safe-exec isolation generate`. No test framework was found: adapt it to yours."]
    elif isinstance(plan, Plan):
        lines = ["From `safe-exec isolation generate`. It calls the real code as two tenants, on an in-memory store."]
    else:
        lines = [
            "SCAFFOLD from `safe-exec isolation generate`. Its tests fail until each TODO is filled in,",
            f"because {plan}.",
        ]
    lines += [
        "Run it with `safe-exec isolation verify`. Once it is edited, it is never overwritten.",
        "",
        f"Write:   {write.resource}, in {site.function.qualified or 'the top level'}",
        f"File:    {site.scope.file.path.relative_to(suite.root).as_posix()}",
        f"Key:     {shorten(write.key, 100)}",
        f"Value:   {shorten(write.value, 100)}",
        f"Posture: {judgement.posture}, when this was generated: {shorten(judgement.reason, 200)}",
    ]
    if judgement.posture == "unclear":
        lines.append("NEEDS JUDGEMENT: isolation depends on values that only the running program has.")
    if judgement.from_request:
        lines.append(f"WARNING: {judgement.scope} comes from request input, so a client can name any tenant.")
        lines.append("Take it from authentication. These tests cannot catch that.")
    return lines


def _python_plan(plan: Plan) -> str:
    fields = ["writer", "reader", "tenants", "stores", "stand_ins", "other_keys"]
    lines = [f"{name}={_literal(getattr(plan, name), 'None', '    ')}," for name in fields]
    return "\n".join([*lines, "inputs={},", *["memoized=True,"] * plan.memoized])


def _script_plan(plan: Plan) -> str:
    fields = {"writer": plan.writer, "reader": plan.reader, "tenants": plan.tenants, "stores": plan.stores}
    fields |= {"standIns": plan.stand_ins, "packages": plan.packages, "otherKeys": plan.other_keys}
    lines = [f"{name}: {_literal(value, 'null', '  ')}," for name, value in fields.items()]
    lines += ["inputs: {},", *["awaited: true,"] * plan.awaited, *["miss: null,"] * plan.miss_is_null]
    return "\n".join([*lines, *["subscripted: true,"] * plan.subscripted])


def _literal(value: object, nothing: str, indent: str) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, list) or len(text) < 90:
        return nothing if value is None else text
    lines = [""]
    for item in value:
        lines += [""] * (len(lines[-1]) > 70)
        lines[-1] += f"{json.dumps(item, ensure_ascii=False)}, "
    return "\n".join(["[", *(indent + line.rstrip() for line in lines), "]"])
