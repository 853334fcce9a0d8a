"""Where ordinary work happens: the project, the workspace and the temporary folders."""

from __future__ import annotations

import os

from safe_exec.host.paths import Patterns, as_prefixes, exists, within
from safe_exec.host.repository import Repository
from safe_exec.lean import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from safe_exec.policy.folders import Folders
    from safe_exec.policy.model import Policy


def find_project(start: str, home: str) -> str | None:
    """The work tree around the starting folder, or else that folder. Never the home folder, or one above it."""
    repository = Repository.around(start)
    if repository and not within(home, repository.root):
        return repository.root
    return None if within(home, start) else start


def main_checkout(project: str | None, home: str) -> str | None:
    """If the project is a linked worktree, the work tree that holds its repository."""
    repository = Repository.around(project) if project else None
    if repository is None or repository.root != project:
        return None
    main = os.path.dirname(repository.common_folder)
    return main if main in repository.work_trees()[1:] and not within(home, main) else None


def surviving_project(project: str | None, main: str | None) -> str | None:
    """A session's project: the one in which it began or, once that worktree has been removed, the main checkout."""
    return main if project and main and not exists(project + "/.git") else project


class Layout:
    """The folders of one project on one machine. Every path that it takes or gives is absolute and free of links."""

    def __init__(self, project: str | None, folders: Folders, policy: Policy, environment: Mapping[str, str]) -> None:
        self.project = project
        self.folders = folders
        self.home = folders.home
        self.environment = environment
        self.table = policy.shipped.places
        self.workspace = policy.paths.workspace
        self.repository: Repository | None = None  # the one whose work tree the project is
        self.trees: list[str] = []  # the project, and then its other worktrees
        if project:
            repository = Repository.around(project)
            if repository and repository.root == project:
                self.repository = repository
            trees = self.repository.work_trees() if self.repository else [project]
            self.trees = [tree for tree in trees if not within(self.home, tree)]
        self._innermost_first = sorted(self.trees, key=len, reverse=True)
        self.temporary = list(dict.fromkeys(map(os.path.realpath, self.expand(self.table.temporary))))
        self._runtime_folder = self.expand(["$XDG_RUNTIME_DIR"])  # empty if there is none
        self.not_temporary = [f"{root}/{name}" for root in self._runtime_folder for name in self.table.runtime_services]
        self._temporary_prefixes = as_prefixes(self.temporary)
        self._not_temporary_prefixes = as_prefixes(self.not_temporary)
        self.cache_names = Patterns(self.table.project_caches)
        self._build_names = Patterns(self.table.project_caches + self.table.build_folders)

    def assume_tree(self, tree: str) -> None:
        """For a replay: the project had this worktree, which is gone by now."""
        if tree not in self.trees and not within(self.home, tree):
            self.trees.append(tree)
            self._innermost_first = sorted(self.trees, key=len, reverse=True)

    def expand(self, entries: Iterable[str]) -> list[str]:
        """Entries of a shipped list as paths. A variable never makes the home folder ordinary."""
        paths = []
        for entry in entries:
            if entry.startswith("~"):
                paths.append(self.home + entry[1:])
            elif entry.startswith("$"):
                variable, slash, rest = entry[1:].partition("/")
                value = self.environment.get(variable, "")
                if value.startswith("/"):
                    path = os.path.realpath(value + slash + rest)
                    if not within(self.home, path):
                        paths.append(path)
            else:
                paths.append(entry)
        return paths

    def tree_of(self, path: str) -> str | None:
        """The project's work tree in which the path lies."""
        for tree in self._innermost_first:
            if within(path, tree):
                return tree
        return None

    def root_of(self, path: str) -> str | None:
        """The work tree or the workspace folder in which the path lies."""
        return self.tree_of(path) or next((folder for folder in self.workspace if within(path, folder)), None)

    def is_temporary(self, path: str) -> bool:
        """A scratch HOME or a project inside a temporary folder is still a home or a project."""
        as_folder = path + "/"
        if not as_folder.startswith(self._temporary_prefixes) or as_folder.startswith(self._not_temporary_prefixes):
            return False
        if self.tree_of(path):
            return False
        if not within(path, self.home):
            return True
        return any(within(path, root) and within(root, self.home) for root in self.temporary)

    def is_ordinary(self, path: str) -> bool:
        """Whether it lies where a command may write without asking."""
        return self.root_of(path) is not None or self.is_temporary(path)

    def is_throwaway(self, path: str) -> bool:
        """Whether a store that a variable puts here is a test's. The runtime folder holds real logins."""
        if any(within(path, folder) for folder in self._runtime_folder):
            return False
        return self.tree_of(path) is not None or self.is_temporary(path)

    def is_project_cache(self, path: str) -> bool:
        """Whether it is a tool's cache inside the project, or lies in one."""
        return any(map(self.cache_names.__contains__, _names_below(self.tree_of(path), path)))

    def is_built(self, path: str) -> bool:
        """Whether it is, or lies in, a folder that a build or an install fills."""
        return any(map(self._build_names.__contains__, _names_below(self.root_of(path), path)))

    def holds_samples(self, folder: str) -> bool:
        """Whether it is, or lies in, a folder of the project whose settings nothing runs on, such as `tests`."""
        return any(name.lower() in self.table.not_runtime for name in _names_below(self.tree_of(folder), folder))


def _names_below(root: str | None, path: str) -> list[str]:
    return path[len(root) :].split("/") if root else []
