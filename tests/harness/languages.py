"""The Python, Java and JavaScript frames of a recording, leaf first."""

from .programs import json_lines, tracectl

PYTHON = "[python]"
JAVA = "[java]"
JS = "[js]"


def record(folder, *command, options=(), **popen_options):
    """The recording, and what the command has printed."""
    path = folder / "perf.data"
    result = tracectl("record", "-o", path, *options, "--", *command, **popen_options)
    return path, result.stdout


def read_samples(*words):
    return json_lines(tracectl("--json", "script", *words).stdout)


def frames_in(sample, module):
    return [frame for frame in sample["stack"] if frame["module"] == module]


def names_in(sample, module):
    return [frame["symbol"] for frame in frames_in(sample, module)]


def is_whole(sample, module):
    """It reaches its root, and no frame of the language is unknown."""
    return not sample["truncated"] and all(name not in (None, "[unknown]")
                                           for name in names_in(sample, module))


def share(items, condition):
    assert len(items) >= 20, items
    return sum(1 for item in items if condition(item)) / len(items)
