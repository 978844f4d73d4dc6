"""Ways to list the names that the installed taorun makes public."""

import json
import shlex
import sys

from tests.released.machine import ROOT, job, lines_of, plan_faults, python, taorun, taorun_json

_PYTHON_NAMES = """
import inspect, json, taorun, taorun.api

def describe(thing):
    if inspect.isclass(thing):
        own = [each for each in thing.__mro__ if each.__module__ != "builtins"]
        names = {name for each in own for name in [*inspect.get_annotations(each), *vars(each)]}
        return sorted(name for name in names if not name.startswith("_"))
    described = []
    for place, each in enumerate(inspect.signature(thing).parameters.values()):
        is_positional = each.kind is each.POSITIONAL_OR_KEYWORD
        where = f"at {place}" if is_positional else each.kind.description
        described.append(f"{each.replace(annotation=each.empty)} {where}")
    return described

modules = taorun, taorun.api
print(json.dumps({f"{m.__name__}.{name}": describe(getattr(m, name)) for m in modules for name in m.__all__}))
"""
_PYTHON_RESULTS = """
import contextlib, io, json, sys, taorun

events = {}
hear = lambda event: events.update({event.event: event})
with contextlib.redirect_stdout(io.StringIO()):
    results = {
        "run": taorun.run(sys.argv[1], on_event=hear, retry_delay=0),
        "sweep": taorun.sweep({"command": sys.argv[1], "grid": {"batch_size": [2]}}, on_event=hear),
        "explain": taorun.explain("CUDA out of memory"),
    }
fields = {name: result.to_json() for name, result in (results | events).items()}
for name, result in (results | events).items():
    assert all(hasattr(result, field) for field in fields[name]), name
run, trial = results["run"], results["sweep"].trials[0]
assert (run.attempts[1].changes[0].remedy, run.metric.name, trial.number) == ("batch", "mAP", 1)
print(json.dumps(fields))
"""
_SWEEP_OF_MAPPING = """
import json, sys, taorun
print(json.dumps(taorun.sweep(json.loads(sys.argv[1])).to_json()))
"""
_APPEND = "import sys; open('events.jsonl', 'a').write(sys.stdin.read().replace(chr(10), '') + chr(10))"


def first_words(line):
    return [each.split()[0] for each in taorun(line).stdout.splitlines() if each.strip()]


def python_names():
    """Returns each public class's attributes, and each function's parameters with their defaults."""
    return json.loads(python(_PYTHON_NAMES))


def python_fields():
    """Returns the fields of the results and events that Python is given."""
    plan_faults("2 oom")
    return fields_of(without_repeats(json.loads(python(_PYTHON_RESULTS, job("new")))))


def sweep_of_mapping(batches):
    mapping = {"name": "mapping", "command": job("mapping"), "grid": {"batch_size": batches}}
    return json.loads(python(_SWEEP_OF_MAPPING, json.dumps(mapping)).splitlines()[-1])


def json_fields():
    """Returns the fields that the commands print, of a new run and a new sweep."""
    plan_faults("2 oom")
    listener = shlex.join([sys.executable, "-IS", "-c", _APPEND])
    taorun(f"--name new --retry-delay 0 --on-event {shlex.quote(listener)} {job('new')}")
    plan_faults("1 disk")
    taorun(f"--on-event {shlex.quote(listener)} {job('new')}", 1)
    run = taorun_json("show --json new")
    (ROOT / "new.toml").write_text(f'command = "{job("new")}"\ngrid.batch_size = [2]\n')
    printed = {
        "show": run,
        "runs": taorun_json("runs --json --outcome succeeded"),
        "explain": taorun_json(f"explain --json {run['attempts'][0]['log']}"),
        "doctor": taorun_json(f"doctor --json {job('missing')}", 1),
        "sweep": taorun_json("sweep --json new.toml"),
        "csv": dict.fromkeys(taorun("sweep --csv new.toml").stdout.splitlines()[0].split(",")),
        "on-event": without_repeats({event["event"]: event for event in lines_of("events")}),
    }
    return fields_of(printed)


def without_repeats(events):
    """Returns the events with their run's fields left out, except in `success`."""
    return events | {name: events[name] | {"run": None} for name in ("retry", "stop") if name in events}


def fields_of(value, path=""):
    """Returns the dotted paths of all its keys, at any depth."""
    if isinstance(value, list):
        return sorted({field for item in value for field in fields_of(item, path)})
    items = value.items() if isinstance(value, dict) else ()
    return sorted(field for key, item in items for field in [path + key, *fields_of(item, f"{path}{key}.")])
