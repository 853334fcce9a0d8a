import csv
import io
import re
import shutil
from pathlib import Path

import duckdb
import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from safe_exec.review import export
from safe_exec.review.logs import Log


def rows(machine):
    return list(csv.DictReader(io.StringIO(machine.safe_exec("log", "export").stdout)))


def test_csv_has_a_row_for_each_record(sample):
    table = rows(sample)
    assert [int(row["seq"]) for row in table] == [record["seq"] for record in sample.log()]
    assert (table[0]["categories"], table[0]["effects"]) == ("A", "[A] delete /home/dev/notes.txt")
    assert (table[3]["accepted"], table[3]["restatement"]) == ("true", "approve delete ~/notes.txt")
    assert table[5]["status"] == "0" and '"port": 50123' in table[8]["other"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1", 'a",=1', "a\n=1"])
def test_no_cell_is_a_formula(machine, text):
    machine.guard().audit.append({"event": "outcome", "command": text, "session": text, "status": -9})
    [row] = rows(machine)
    assert row.pop("status") == "-9" and "1" in row["command"]
    assert not any(cell.lstrip().startswith(tuple("=+-@\uff1d")) or not cell.isprintable() for cell in row.values())


def test_the_official_package_parses_otlp(sample):
    request = json_format.Parse(
        sample.safe_exec("log", "export", "--format", "otlp").stdout, ExportLogsServiceRequest()
    )
    [resource] = request.resource_logs
    found = resource.scope_logs[0].log_records
    assert resource.resource.attributes[0].value.string_value == "safe-exec" and len(found) == len(sample.log())
    assert (found[0].time_unix_nano, found[0].severity_text) == (1772366402_500_000_000, "WARN")
    keys = {pair.key: pair.value for pair in found[0].attributes}
    assert (keys["safe_exec.seq"].int_value, keys["safe_exec.command"].string_value) == (3, "rm ~/notes.txt")
    assert keys["safe_exec.effects"].array_value.values[0].kvlist_value.values[0].value.string_value == "A"


def test_otlp_comes_in_batches(sample, monkeypatch):
    monkeypatch.setattr(export, "BATCH", 9)
    export.write_otlp(Log.at(str(sample.state / "audit")).forwards(), out := io.StringIO())
    requests = [json_format.Parse(line, ExportLogsServiceRequest()) for line in out.getvalue().splitlines()]
    assert [len(request.resource_logs[0].scope_logs[0].log_records) for request in requests] == [9, 9]


def test_the_documented_query_runs_over_a_fleet(machine, decide, monkeypatch):
    for runner, commands in {"a": ["ls", "git fetch origin"] * 2, "b": ["git fetch origin", "rm ~/x"]}.items():
        decide(*commands)
        with next(machine.state.glob("audit/*.jsonl")).open("ab") as file:
            file.write(b'{"v":1,"seq":5,"ti')
        shutil.move(machine.state / "audit", machine.project / "runners" / runner / "audit")
    [query] = re.findall(r"(?s)```sql\n(.*?)```", (Path(__file__).parents[2] / "docs/audit.md").read_text())
    monkeypatch.chdir(machine.project)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        found = database.sql(query).fetchall()
    assert found == [("B1", "fetch", "origin", 3, 2), ("A", "delete", f"{machine.home}/x", 1, 1)]
