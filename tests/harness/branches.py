"""What stock perf finds in a recording's branch stacks."""

import re

from .perfdata import samples
from .programs import perf

PREDICTIONS = {"P": "hit", "M": "miss", "-": None}


def assert_branches_are_perfs(path):
    """Gives their number. perf also prints the empty entries."""
    script = perf("script", "-i", path, "-F", "brstack", "-G").stdout
    printed = [(int(start, 16), int(end, 16), PREDICTIONS[prediction], int(cycles))
               for start, end, prediction, cycles
               in re.findall(r"(0x\w+)/(0x\w+)/([PM-])N?/././(\d+)/", script)]
    ours = [(int(sample["stack"][0]["ip"], 16), int(sample["operation"].get("target", "0"), 16),
             sample["operation"].get("prediction"), sample["operation"].get("cycles", 0))
            for sample in samples(path, "--branches")]
    assert ours == [branch for branch in printed if any(branch[:2])]
    return len(ours)
