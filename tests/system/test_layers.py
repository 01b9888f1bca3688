"""The linter's check of who includes whom."""

import pytest

from harness.programs import ROOT, run

SOUND = {"daemon/a/top.c": "daemon/a/low.h", "daemon/a/low.c": "daemon/a/low.h",
         "daemon/a/low.h": "daemon/b/leaf.h", "client/c/x.c": "common/base/y.h",
         "common/base/y.c": "common/base/y.h"}


def check(tree, status):
    result = run("bash", "-c", '. "$0"; lint_layers', ROOT / "tools/lint.sh", cwd=tree,
                 status=status)
    return result.stdout + result.stderr


@pytest.mark.parametrize("fault, named", [
    ({}, ""),
    ({"daemon/a/low.c": "daemon/a/top.h"}, "daemon/a/top"),
    ({"daemon/b/other.c": "daemon/a/top.h"}, "daemon/b"),
    ({"client/c/x.h": "daemon/b/leaf.h"}, "client/c daemon/b"),
])
def test_a_cycle_of_files_or_folders_is_refused_and_named(folder, fault, named):
    for name, included in {**SOUND, **fault}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f'#include "{included}"\n')
    assert named in check(folder, 1 if fault else 0)
