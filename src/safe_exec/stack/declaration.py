"""The file in which a project says which services its tests need."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from safe_exec.errors import PolicyError
from safe_exec.policy.fields import Strict, choice, read_toml
from safe_exec.stack.names import CATEGORIES, BadInput, services_named


def _supported(version: int) -> int:
    if version != 1:
        raise ValueError(f"this safe-exec reads version 1, not {version}")
    return version


_Category = Annotated[str, choice("default", *CATEGORIES)]
_Services = Annotated[
    list[str],
    BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
    AfterValidator(services_named),
]


class _Declaration(Strict):
    version: Annotated[int, AfterValidator(_supported)] = 1
    services: dict[_Category, _Services] = {}


def declared_services(path: Path, category: str) -> list[str]:
    try:
        services = read_toml(str(path), path.read_bytes(), _Declaration).services
    except PolicyError as error:
        raise BadInput(str(error)) from None
    return services.get(category, services.get("default", []))
