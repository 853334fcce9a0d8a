"""The shape that every test Compose file must have."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from safe_exec.stack.lint.credentials import credentials
from safe_exec.stack.lint.findings import Edit, Finding
from safe_exec.stack.lint.interpolation import HIDDEN, masked
from safe_exec.stack.lint.model import TEST_NAME, Mount, Project
from safe_exec.stack.lint.stores import holds_data, is_build_cache, store_kind
from safe_exec.stack.lint.tree import Node
from safe_exec.stack.starter import slug

_CATEGORY_CLUES = {
    "stress": "stress",
    "load": "load|perf|performance|k6",
    "e2e-ui": "e2e.ui|ui.e2e|cypress|playwright|selenium",
    "e2e-api": "e2e",
    "integration": "integration",
}


def category_of(path: Path) -> str:
    """As the file's name or else its nearest folders tell it."""
    for part in path.parts[:-4:-1]:
        for category, clue in _CATEGORY_CLUES.items():
            if re.search(rf"(?<![a-z])(?:{clue})(?![a-z])", part.lower()):
                return category
    return ""


def _variable(*words: str) -> str:
    name = "_".join(re.findall("[A-Z0-9]+", "_".join(words).upper())).removeprefix("TEST_")
    return f"${{TEST_{name}:?missing}}"


class Shape:
    def __init__(self, project: Project, repository: Path) -> None:
        self._project = project
        path = Path(os.path.relpath(project.source.path.absolute(), repository))
        self._category = project.category or category_of(path) or category_of(Path(project.name)) or "integration"
        self._is_named = bool(TEST_NAME.search(project.name))
        self._name = project.name if self._is_named else f"{slug(repository.name)}-test-{self._category}"
        self._origins = Counter(mount.origin for _, each in project.services() for mount in project.mounts(each))
        self._words = Counter(word for node in project.root.scalars() for word in re.findall(r"[\w.-]+", node.text))

    def findings(self) -> Iterator[Finding]:
        yield from self._project_name()
        for name, service in self._project.services():
            yield from self._container_name(name, service["container_name"])
            yield from self._storage(name, service)
        yield from self._networks()
        yield from self._ports()
        yield from self._credentials()

    def _project_name(self) -> Iterator[Finding]:
        project, node, fix = self._project, self._project.root["name"], f"write name: {self._name}"
        if "name" not in (project.root.fields or {}):
            root = project.root
            start = project.source.text.rfind("\n", 0, root.span[0]) + 1
            indent, newline = project.source.text[start : root.span[0]], "\r\n" if "\r" in root.source.text else "\n"
            is_block = not indent.strip() and project.source.text[root.span[0]] not in "{&!"
            edits = (Edit(start, start, f"{indent}name: {self._name}{newline}"),) * is_block
            message = "with no name, the project is named after its folder, as the dev stack is"
            yield root.finding("project-name", message, fix, edits)
        elif not self._is_named:
            message = f"the name {project.name!r} is not <project>-test-<category>"
            yield node.finding("project-name", message, fix, node.edit(0, len(node.text), self._name))

    def _container_name(self, service: str, node: Node) -> Iterator[Finding]:
        name, wanted = self._project.value(node), f"{self._name}-{service}"
        if not name or "COMPOSE_PROJECT_NAME" in node.text:
            return
        found, stem = TEST_NAME.search(name), TEST_NAME.search(self._project.name)
        if not found or (stem and not _same_words(name[: found.end(1)], self._project.name[: stem.end(1)])):
            is_called = name != service and self._words[name] > 1  # as a host, by another service
            edits = () if is_called else node.edit(0, len(node.text), wanted)
            message = f"the container name {name!r} does not begin with the project and the category"
            yield node.finding("container-name", message, f"remove it, or write container_name: {wanted}", edits)

    def _storage(self, name: str, service: Node) -> Iterator[Finding]:
        project = self._project
        is_store = bool(store_kind(name, project.value(service["image"])))
        named = [project.value(v) for k, v in service["environment"].pairs() if re.search("PGDATA|DATA_?DIR", k)]
        for mount in project.mounts(service):
            if (
                mount.read_only
                or not mount.origin
                or mount.kind not in ("volume", "bind")
                or "TEST_TMP" in mount.node.text
            ):
                continue
            if mount.kind == "volume":
                in_memory = project.root["volumes"][mount.origin]["driver_opts"]["type"].text == "tmpfs"
                lasts = not in_memory and (is_store or not is_build_cache(mount.target))
            else:
                lasts = holds_data(mount.target, is_store, named)
            if lasts:
                what = "the named volume" if mount.kind == "volume" else "the host's"
                message = f"{name} keeps {mount.target} in {what} {mount.origin}, which outlives the run"
                fix = f"use tmpfs: [{mount.target}], or an anonymous volume"
                # What another service reads from it would be lost by an edit.
                is_shared = self._origins[mount.origin] > 1
                yield mount.node.finding("persistent-storage", message, fix, () if is_shared else _anonymous(mount))
        for origin in service["volumes_from"].each():
            if origin.text.startswith("container:") and not origin.text.endswith(":ro"):
                message = f"{name} writes to the volumes of a container outside the stack"
                yield origin.finding("persistent-storage", message, "use tmpfs, or an anonymous volume")

    def _networks(self) -> Iterator[Finding]:
        project, used = self._project, set[str]()
        for name, service in project.services():
            mode = project.value(service["network_mode"])
            if mode in ("host", "bridge") or mode.startswith("container:"):
                message = f"with network_mode {mode}, {name} can reach what is outside the stack"
                yield service["network_mode"].finding("shared-network", message, "remove it, and publish ports")
            for link in service["external_links"].each():
                yield link.finding(
                    "shared-network", f"{name} links to a container outside the stack", "remove the link"
                )
            used |= set() if mode else set(service["networks"].fields or ["default"])
        for key, network in project.root["networks"].pairs():
            external, name = network["external"], project.value(network["name"])
            if key not in used and project.services():
                continue
            if external.fields is not None or project.value(external).lower() in ("true", "yes", "on"):
                message = f"the network {key} is external, so other stacks are on it"
                yield external.finding("shared-network", message, "remove external, so that the stack makes its own")
            elif (
                name
                and not TEST_NAME.search(name)
                and not re.search("COMPOSE_PROJECT_NAME|TEST_RUN_ID", network["name"].text)
            ):
                wanted = f"{self._name}_{key}".replace("-", "_")
                message, node = f"any stack that names the network {name!r} joins it", network["name"]
                yield node.finding(
                    "network-name", message, f"write name: {wanted}", node.edit(0, len(node.text), wanted)
                )

    def _ports(self) -> Iterator[Finding]:
        ports = list(self._project.ports())
        counts = Counter(port.service for port in ports)
        for port in ports:
            if port.published.strip("0") and HIDDEN not in masked(port.published):
                has_others = counts[port.service] > 1
                variable = _variable(self._category, port.service, port.published * has_others, "port")
                edits = port.node.edit(port.start, port.end, variable) if port.published.isdecimal() else ()
                message = f"{port.service} takes the fixed host port {port.published}"
                yield port.node.finding("fixed-port", message, f"publish {variable} in its place", edits)

    def _credentials(self) -> Iterator[Finding]:
        variables: dict[str, str] = {}  # one for each value, so that a store and its clients still agree
        literals = [each for each in credentials(self._project) if each.is_literal]
        for each in sorted(literals, key=lambda each: each.text != each.node.text):
            if each.text not in variables:
                words = [each.label, "password" * (each.text != each.node.text and "password" not in each.label)]
                is_taken = _variable(*words) in variables.values()
                variables[each.text] = _variable(*words, str(len(variables) + 1) * is_taken)
        edits = {each: each.node.edit(each.start, each.end, variables[each.text]) for each in literals}
        stuck = {each.text for each in literals if not edits[each] or each.node.source is not self._project.source}
        for each in literals:
            message, fix = f"{each.label} holds a literal credential", f"write {variables[each.text]} in its place"
            yield each.node.finding("literal-credential", message, fix, () if each.text in stuck else edits[each])


def _same_words(one: str, other: str) -> bool:
    return one.replace("_", "-") == other.replace("_", "-")


def _anonymous(mount: Mount) -> tuple[Edit, ...]:
    """Only the short form, which has the source and the target in one value."""
    text = mount.node.text
    return mount.node.edit(0, len(text), mount.target) if text.startswith(f"{mount.origin}:{mount.target}") else ()
