"""strace's log, as a judge of the calls that tracectl shows for the same run."""

import codecs
import errno
import re
from collections import defaultdict

LINE = re.compile(r"(\d+) +(\w+)\((.*)\) += (\S+)(?: (E\w+))?")
STRACE = ("strace", "-f", "-qq", "-e", "signal=none", "-o")
RESTARTS = {"ERESTARTSYS": 512, "ERESTARTNOINTR": 513, "ERESTARTNOHAND": 514,
            "ERESTART_RESTARTBLOCK": 516}
# strace orders these calls' arguments in its own way, or leaves out those that don't count.
RESHAPED = {"clone", "clone3", "rt_sigreturn", "sigreturn", "_llseek"}
OPTIONAL_ARGUMENTS = {"fcntl", "fcntl64", "futex", "ioctl", "prctl", "mremap"}


def split_arguments(text):
    parts, depth, start = [], 0, 0
    for match in re.finditer(r'"(?:\\.|[^"\\])*"|[][(){}]|, ', text):
        depth += (match[0] in "[({") - (match[0] in "])}")
        if match[0] == ", " and not depth:
            parts.append(text[start:match.start()])
            start = match.end()
    return parts + [text[start:]] if text else []


def read_log(path):
    """For each thread, its calls: (name, arguments as text, result)."""
    threads, unfinished = defaultdict(list), {}
    for line in path.read_text().splitlines():
        tid = line.split()[0]
        if line.endswith(" <unfinished ...>"):
            unfinished[tid] = line.removesuffix(" <unfinished ...>")
            continue
        if " resumed>" in line:
            line = unfinished.pop(tid) + line.split(" resumed>", 1)[1]
        _, name, arguments, result, error = LINE.match(line).groups()
        value = -(RESTARTS.get(error) or getattr(errno, error)) if error else number_of(result)
        threads[int(tid)].append((name, split_arguments(arguments), value))
    return threads


def number_of(text):
    if re.fullmatch(r"0[0-7]+", text):
        return int(text, 8)
    return int(text, 0) if re.fullmatch(r"-?(0x[0-9a-f]+|\d+)", text) else None


def text_of(quoted):
    """As tracectl's JSON has bytes."""
    return codecs.escape_decode(quoted[1:quoted.rindex('"')])[0].decode(errors="backslashreplace")


def agrees(theirs, ours):
    """None where strace has decoded something that tracectl leaves as an address or a number."""
    theirs = re.sub(r" /\* .* \*/$", "", theirs)
    if isinstance(ours, dict) and "unread" in ours:
        return theirs == ours["unread"]
    if isinstance(ours, dict) and "start" in ours:
        return theirs.endswith('"...') and text_of(theirs) == ours["start"]
    if isinstance(ours, dict):
        return theirs == "{tv_sec=%(tv_sec)d, tv_nsec=%(tv_nsec)d}" % ours
    if isinstance(ours, list):
        items = split_arguments(theirs[1:-1])
        return len(items) == len(ours) and all(map(agrees, items, ours))
    if ours is None:
        return theirs == "NULL"

    value = ours if isinstance(ours, int) else number_of(ours)
    if number_of(theirs) is not None or theirs == "NULL":
        return (number_of(theirs) or 0) == value
    if value is not None:
        return None
    if theirs.startswith('"'):
        return ours.startswith(text_of(theirs)) if theirs.endswith("...") \
            else ours == text_of(theirs)
    if theirs.startswith("{sa_family="):
        return f'"{ours}"' in theirs
    return set(theirs.split(" or ")[-1].split("|")) == set(ours.split("|"))


def compare(log, calls):
    """Asserts that the two agree. Gives how many calls, and arguments, were compared."""
    total, verdicts = 0, []
    for tid, theirs in read_log(log).items():
        ours = [call for call in calls if call["tid"] == tid]
        # strace's child makes calls of its own before it is traced.
        ours = ours[-len(theirs):] if theirs[0][0] == "execve" else ours
        assert [call["name"] for call in ours] == [name for name, _, _ in theirs]
        total += len(ours)
        for call, (name, arguments, result) in zip(ours, theirs):
            assert call["result"] == result, (call, result)
            if name in RESHAPED:
                continue
            assert len(arguments) == len(call["arguments"]) or name in OPTIONAL_ARGUMENTS, call
            verdicts += map(agrees, arguments, call["arguments"])
            assert False not in verdicts, (call, arguments)
    return total, verdicts.count(True)
