"""What doctor and the event syntax make of a machine with Intel PT and stock Debian's settings."""

import json
import re

import pytest

from guest.rig.steps import branches_program
from harness.programs import perf

pytestmark = pytest.mark.guest


def doctor(machine, **options):
    reply = json.loads(machine.tracectl("doctor", "--local", "--json", **options).stdout)
    return {check["name"]: check for check in reply["checks"]}


def test_root_can_trace_everything_but_counters(machine):
    checks = doctor(machine)
    assert {name for name, check in checks.items() if check["status"] != "ok"} == {"counters"}
    assert re.search(r"Terms:.* cyc .*lacks.* notnt", checks["intel_pt"]["detail"])


def test_a_plain_user_is_told_of_the_paranoid_level(machine):
    checks = doctor(machine, user=1000)
    for name in ("sampling", "intel_pt"):
        assert checks[name]["status"] == "unavailable"
        assert "perf_event_paranoid is 3" in checks[name]["detail"]
    assert checks["kernel-code"]["status"] == "unavailable"


def test_a_pmu_in_use_is_reported(machine):
    machine.daemon().start("holder", all=True, event=["intel_pt//u"])
    check = doctor(machine)["intel_pt"]
    assert check["status"] == "limited"
    assert "in use" in check["detail"]


@pytest.mark.guest("unstable_tsc")
def test_an_unstable_tsc_is_reported(machine):
    check = doctor(machine)["intel_pt"]
    assert check["status"] == "limited"
    assert "TSC is unstable" in check["detail"]


def test_record_sets_pt_up_as_perf_does_and_names_its_command_in_the_filter(machine):
    def settings(path):
        config = re.search(r"intel_pt.*? config: (\w+)", perf("evlist", "-v", "-i", path).stdout)
        header = perf("report", "-D", "-i", path).stdout
        info = dict(re.findall(r"(?m)^  ([A-Z][\w :/-]+?)  +(\S.*)$",
                               header[header.index("AUXTRACE_INFO"):].split("\n\n")[0]))
        # perf records every switch on the machine when it may; tracerd, only the target's.
        del info["Have sched_switch"]
        return {"config": config[1], **info}

    program = branches_program()
    machine.tracectl("record", "-o", "ours", "-e", "intel_pt/cyc/u if filter marker", program)
    theirs = machine.perf_record("-e", "intel_pt/cyc/u", "--filter", f"filter marker @ {program}",
                                 program)
    assert len(settings(theirs)) > 14
    assert settings(machine.scratch / "ours") == settings(theirs)
