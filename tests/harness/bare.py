"""A machine that has tracectl and nothing else: no programs, debug files or kernel symbols."""

import re
import shutil
from pathlib import Path

from .programs import TRACECTL, run

ENTER = """
    root=$1; shift
    mount --rbind /proc "$root/proc"
    mount --bind /dev/null "$root/proc/kallsyms"
    exec chroot "$root" "$@"
"""


class BareMachine:
    def __init__(self, root):
        self.root = Path(root)
        for name in ("own", "proc", "var/tmp"):
            (self.root / name).mkdir(parents=True)
        for path in [TRACECTL, *re.findall(r"(/\S+) \(0x", run("ldd", TRACECTL).stdout)]:
            shutil.copy(path, self.root / "own")
        self.loader = next((self.root / "own").glob("ld-*")).name

    def receive(self, path):
        """Gives the name that the file has there."""
        return "/" + Path(shutil.copy(path, self.root)).name

    def tracectl(self, *words, **options):
        result = run("unshare", "--mount", "sh", "-ec", ENTER, "sh", self.root,
                     f"/own/{self.loader}", "--library-path", "/own", "/own/tracectl", *words,
                     **options)
        assert not list((self.root / "var/tmp").iterdir())
        return result
