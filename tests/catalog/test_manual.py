"""docs/catalog.md says what the guard does."""

import re
import tomllib
from pathlib import Path

from catalog.test_entries import answer

from safe_exec.policy import entry_schema as schema

PAGE = (Path(__file__).parents[2] / "docs/catalog.md").read_text()
POLICY = "\n".join(re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL))


def test_its_entries_give_the_answers_shown(machine):
    machine.policy(POLICY)
    examples = [pair for entry in tomllib.loads(POLICY)["catalog"].values() for pair in entry["examples"].items()]
    assert len(examples) > 5
    for command, expected in examples:
        assert answer(machine, command) == sorted(expected), command
    [(command, output)] = re.findall(r"\$ safe-exec check --json '(.*)'\n(.*\n)", PAGE)
    assert machine.safe_exec("check", "--json", command).stdout == output


def test_it_names_every_key_and_choice():
    models = (schema.Entry, schema.When, schema.Operand, schema.Serves)
    keys = [name.rstrip("_").replace("_", "-") for model in models for name in model.model_fields]
    words = [*keys, *schema.ROLES, *schema.STYLES, *schema.TRAITS, *schema.NEEDS, *schema.READERS]
    assert [word for word in words if f"`{word}`" not in PAGE and f"{{ {word} =" not in PAGE] == []
