"""Whether a process may change a path: categories A, C, D and E."""

from __future__ import annotations

import os
import stat

from safe_exec.host import proc
from safe_exec.host.databases import may_be_one, record_as_disposable
from safe_exec.host.paths import PathSet, exists, status_of, upwards, within
from safe_exec.host.places import change_of
from safe_exec.host.repository import is_harmless_key, parse_config, read_text
from safe_exec.lean import TYPE_CHECKING, StrEnum
from safe_exec.model.effects import Category, Effect, Extent, Place
from safe_exec.model.invocations import Need
from safe_exec.policy.tables import matches_any
from safe_exec.sandbox.boundary import own_folders

if TYPE_CHECKING:
    from safe_exec.sandbox.linux.calls import SystemCall
    from safe_exec.sandbox.linux.warden import Warden
    from safe_exec.sandbox.standing import Standing

_MAX_DATABASES = 5_000
_MAX_MADE = 200_000


class Way(StrEnum):
    """How a call changes a path, where that matters."""

    BY_NAME = "by name"
    IN_PLACE = "in place"  # it opens or truncates the file
    TENTATIVE = "tentative"  # the same, but it may only be going to read
    NEW_FOLDER = "new folder"
    ANY_OBJECT = "any object"  # what gets the name may be a link


class PathRules:
    def __init__(self, warden: Warden) -> None:
        self._warden = warden
        self._places = warden.places
        self._cache_set: PathSet | None = None
        self._devices = PathSet([*warden.boundary.devices, "/memfd:*"])
        self._suffixes = tuple(self._places.table.database_suffixes)
        self._databases: set[str] = set()  # that this command made, or an earlier contained one
        self._made: set[str] = set()  # outside the project, by processes that belong to no judged program
        self._belongings: dict[tuple[str, bool], PathSet] = {}
        self._script_marks = warden.succession.script_marks
        warden.at_conclusion.append(self._record_databases)

    @property
    def _caches(self) -> PathSet:
        if self._cache_set is None:
            self._cache_set = PathSet(self._warden.boundary.caches)
        return self._cache_set

    def is_a_device(self, path: str) -> bool:
        """Or a pipe, or anything else that may be written without changing a file."""
        return not path.startswith("/") or path in self._devices

    def is_plain(self, path: str, status: os.stat_result | None) -> bool:
        """Whether `refuses` would surely find no effect in changing it, whoever does that and in whatever way."""
        if self._script_marks or self._warden.is_unit:
            return False
        return self._places.is_plain(path) and not may_be_one(path, status, self._suffixes)

    def is_private_device(self, path: str, action: str) -> bool:
        is_own = not path.startswith("/") or path.startswith(("/dev/pts/", "/memfd:"))
        return is_own or (action == "write" and path in self._devices)

    def is_out_of_reach(self, call: SystemCall, path: str) -> bool:
        """Whether it is an ordinary file outside the project that this process may not change."""
        effect = self._effect(call, "write", path, Way.BY_NAME)
        if effect is None or effect.place is not Place.OUTSIDE or self._is_incidental(call, effect, Way.BY_NAME):
            return False
        return not self._warden.permits(call.pid, effect, Need.INSTALL)

    def refuses(self, call: SystemCall, action: str, path: str, way: Way = Way.BY_NAME) -> bool:
        if self._script_marks and matches_any(self._script_marks, path):
            self._warden.standing(call.pid).note_change(path)
        effect = self._effect(call, action, path, way)
        if effect is None:
            if way is Way.NEW_FOLDER and (path.endswith("/.git") or "/.git/modules/" in path) and is_git(call.pid):
                self._made_by(self._warden.standing(call.pid)).add(path)
            return False
        is_new = not exists(path)
        if not self._is_incidental(call, effect, way) and self._refuses_effect(call, effect, way, is_new):
            return True
        made = self._made_by(self._warden.standing(call.pid))
        if is_new and effect.place is Place.OUTSIDE and len(made) < _MAX_MADE:
            made.add(path)
        return False

    def refuses_move(self, call: SystemCall, old: str, new: str) -> bool:
        status = status_of(old)
        kind = stat.S_IFMT(status.st_mode) if status else None
        if kind == stat.S_IFREG and self.is_plain(old, status) and self.is_plain(new, status_of(new)):
            return False
        if kind in (stat.S_IFDIR, stat.S_IFLNK):
            if self._refuses_tree(call, old) or self._refuses_any(call, self._places.judge_arrival(old, new)):
                return True
        if self.refuses(call, "delete", old) or (_is_a_socket(new) and self.refuses(call, "delete", new)):
            return True
        return not self._is_harmless_config(old, new) and self.refuses(call, "write", new, Way.ANY_OBJECT)

    def refuses_symlink(self, call: SystemCall, path: str) -> bool:
        arriving = self._places.judge_arrival("", path)
        return self._refuses_any(call, arriving) or self.refuses(call, "write", path, Way.ANY_OBJECT)

    def _effect(self, call: SystemCall, action: str, path: str, way: Way) -> Effect | None:
        places = self._places
        if path.startswith("/proc/") and (pid := path.split("/")[2]).isdecimal():
            if self._warden.in_session(int(pid)) and self._warden.may_inspect(call.pid, int(pid)):
                return None
        if effect := places.judge_change(action, path):
            return None if effect.place is Place.OUTSIDE and self._is_cache(path, way) else effect
        if places.is_history(path) and _loses_history(call, action, path, way):
            return change_of(Place.HISTORY, action, places.git_folder_of(path) or path)
        if not places.tree_of(path):
            is_a_root = way is Way.ANY_OBJECT and path in places.notes and not self._is_cache(path, way)
            return change_of(Place.OUTSIDE, action, path) if is_a_root else None
        if self._warden.is_unit and not places.is_project_cache(path):
            return Effect(Category.A, action, path, "a unit test writes only to temporary folders")
        return self._database_effect(action, path)

    def _is_cache(self, path: str, way: Way) -> bool:
        """A link in the place of a cache would lead the next command's boundary somewhere else."""
        if way is Way.ANY_OBJECT and not self._warden.ruleset.lets_write(os.path.dirname(path)):
            return os.path.dirname(path) in self._caches
        return path in self._caches

    def _refuses_effect(self, call: SystemCall, effect: Effect, way: Way, is_new: bool) -> bool:
        warden = self._warden
        if effect.category is Category.E:
            return warden.refuses_login(call.pid, effect, self._places.credentials.login_of(effect.target))
        if warden.permits(call.pid, effect, *self._needs_that_permit(call, effect)):
            return False
        if is_new and effect.place is Place.OUTSIDE and self._looks_like_a_draft(effect.target):
            effect = self._as_what_it_saves(effect)
        warden.block(call.pid, effect, if_failed=way is Way.TENTATIVE and effect.category is Category.D)
        return True

    def _needs_that_permit(self, call: SystemCall, effect: Effect) -> tuple[Need, ...]:
        if effect.category is Category.D:
            return Need.DATABASE, Need.TRACKED
        if effect.place is Place.PROTECTED:
            return (Need.TRACKED,) if self._places.in_git_folder(effect.target) is None else ()
        if effect.place is Place.START_UP:  # no installer of packages needs those
            return () if Need.REGISTRY in self._warden.standing(call.pid).own.needs else (Need.INSTALL,)
        return (Need.INSTALL,) if effect.place is Place.OUTSIDE else ()

    def _is_incidental(self, call: SystemCall, effect: Effect, way: Way) -> bool:
        """Whether it is only a step of something that is permitted: a folder on the way, a draft, a tool's state."""
        path, standing = effect.target, self._warden.standing(call.pid)
        if Need.TRACKED in standing.own.needs and self._is_gits_own_work(effect, standing):
            return True
        is_outside = effect.place is Place.OUTSIDE
        if not (is_outside or way is Way.NEW_FOLDER) or self._warden.forbids(call.pid, effect):
            return False
        permitted = self._permitted_paths(standing)
        if way is Way.NEW_FOLDER and any(each.startswith(path + "/") for each in (*permitted, *self._caches.paths)):
            return True
        if not is_outside:
            return False
        made = self._made_by(standing)
        if path in made or (standing.is_install_script and not made.isdisjoint(upwards(path))):
            return True
        if standing.is_trusted and path in self._own_folders(standing):
            return True
        is_beside_one = any(os.path.dirname(each) == os.path.dirname(path) for each in permitted)
        return is_beside_one and not exists(path) and self._looks_like_a_draft(path, permitted)

    def _is_gits_own_work(self, effect: Effect, standing: Standing) -> bool:
        """git checks out agents' settings where no session loads them, and sets up or removes a folder of its own."""
        path = effect.target
        if effect.scope is Extent.GUARD:
            return self._places.is_dormant_setting(path)
        inside = self._places.in_git_folder(path)
        if effect.place is not Place.PROTECTED or inside is None:
            return False
        if effect.action == "chmod":  # `git init` tries one, to learn whether the file system keeps modes
            return inside == "config"
        is_removed = effect.action == "delete" and inside.startswith("worktrees/")
        return is_removed or not self._made_by(standing).isdisjoint(upwards(path))

    def _permitted_paths(self, standing: Standing) -> list[str]:
        effects = (*self._warden.permitted, *standing.own.effects)
        paths = [effect.target for effect in effects if effect.target.startswith("/") and effect.action != "read"]
        paths += [rule.target for rule in self._warden.plan.decision.setting.rules if self._allows_writing(rule.target)]
        if standing.may_use_its_login(for_writing=True):
            paths += [*self._places.credentials.stores_of(standing.program), *self._own_folders(standing).paths]
        return paths

    def _allows_writing(self, target: str) -> bool:
        return any(target == opening.path and opening.for_writing for opening in self._warden.boundary.openings)

    def _own_folders(self, standing: Standing) -> PathSet:
        only_changes_files = all(effect.category is Category.A for effect in standing.own.effects)
        with_settings = standing.may_use_its_login(for_writing=True) and (standing.is_helper or not only_changes_files)
        key = (standing.program, with_settings)
        if key not in self._belongings:
            self._belongings[key] = PathSet(own_folders(standing.program, self._warden.plan.context, with_settings))
        return self._belongings[key]

    def _made_by(self, standing: Standing) -> set[str]:
        return standing.trail.made if standing.trail else self._made

    def _looks_like_a_draft(self, path: str, finals: list[str] | None = None) -> bool:
        """Whether it has the kind of name that a program writes to first, and then renames or removes."""
        name = os.path.basename(path).lower()
        stems = tuple(os.path.basename(final).lower().lstrip(".") for final in finals or ())
        return matches_any(self._warden.plan.table.drafts, name) or name.lstrip(".").startswith(stems)

    def _as_what_it_saves(self, effect: Effect) -> Effect:
        """A draft's name is often random, so that a permission for it would be of no use to the retry."""
        folder, name = os.path.split(effect.target)
        finals = [each for each in proc.entries(folder) if name.lstrip(".").startswith(each.lstrip(".") + ".")]
        if finals:
            return effect._replace(target=f"{folder}/{max(finals, key=len)}")
        if within(self._places.home, folder):
            return effect._replace(target=f"{folder}/{name[:3]}*")
        return effect._replace(target=folder, note=f"{effect.note}; it saves a file there under a temporary name")

    def _database_effect(self, action: str, path: str) -> Effect | None:
        main = path.removesuffix("-journal").removesuffix("-wal")
        if main in self._databases:
            return None
        effect = self._places.judge_database(action, path)
        if effect:
            return effect._replace(target=main, action=action if main == path else "write")
        # A new database shows by its name or, failing that, by its journal.
        is_database = main != path or path.lower().endswith(self._suffixes)
        if is_database and len(self._databases) < _MAX_DATABASES and not self._places.judge_database("write", main):
            self._databases.add(main)
        return None

    def _record_databases(self) -> None:
        # A database that the user approved writing is theirs, even if this command made it.
        approved = (*self._warden.plan.decision.effects, *self._warden.permitted)
        if self._databases and not any(effect.category is Category.D for effect in approved):
            for path in filter(os.path.isfile, self._databases):
                try:
                    record_as_disposable(path, self._places.folders.make("databases"))
                except OSError:
                    continue  # it will count as the developer's, which is the safe side

    def _refuses_tree(self, call: SystemCall, folder: str) -> bool:
        """Moving a folder moves all that is protected in it."""
        if folder in self._caches or os.path.islink(folder):
            return False
        effects = [each for each in self._places.judge_tree("delete", folder) if each.target not in self._databases]
        if is_git(call.pid):  # it renames its own folders, as for a branch with a slash in its name
            effects = [each for each in effects if each.place is not Place.HISTORY]
        return self._refuses_any(call, effects)

    def _refuses_any(self, call: SystemCall, effects: list[Effect]) -> bool:
        """Each is judged, so that one request can list them all."""
        effects = [effect for effect in effects if not self._is_incidental(call, effect, Way.BY_NAME)]
        return any([self._refuses_effect(call, effect, Way.BY_NAME, is_new=False) for effect in effects])

    def _is_harmless_config(self, draft: str, path: str) -> bool:
        """git rewrites its settings to track a branch or name a remote. What changes is what counts."""
        inside = self._places.in_git_folder(path)
        if not inside or os.path.basename(inside) not in ("config", "config.worktree") or os.path.islink(draft):
            return False
        changed = set(parse_config(read_text(draft))) ^ set(parse_config(read_text(path)))
        harmless = self._warden.plan.context.policy.shipped.variables.harmless_git_keys
        return os.stat(draft).st_nlink == 1 and all(is_harmless_key(key, harmless) for key, _ in changed)


def _loses_history(call: SystemCall, action: str, path: str, way: Way) -> bool:
    """Libraries replace git's files by renaming a lock, and only git itself prunes them."""
    overwrites = way in (Way.IN_PLACE, Way.TENTATIVE) and "/logs/" not in path
    return (action == "delete" or overwrites) and os.path.isfile(path) and not is_git(call.pid)


def _is_a_socket(path: str) -> bool:
    return exists(path) and stat.S_ISSOCK(os.lstat(path).st_mode)


def is_git(pid: int) -> bool:
    name = os.path.basename(proc.link(f"/proc/{pid}/exe"))
    return name == "git" or name.startswith("git-")
