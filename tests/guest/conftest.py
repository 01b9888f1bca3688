"""The `machine` fixture. Each kind of guest boots once, when a test first needs it."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("guest.rig")

from guest.rig.guest import Guest  # noqa: E402
from guest.rig.machine import GuestMachine, ThisMachine  # noqa: E402

PMUS = Path("/sys/bus/event_source/devices")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "guest(kind='plain', cpus=2): runs in a guest even where there is real PT")
    config.addinivalue_line("markers", "pmu(name): needs that PMU in place of intel_pt")


def wanted_guest(item):
    """The kind of guest and its CPU count, or None for this machine."""
    def choose(kind="plain", cpus=2):
        return kind, cpus

    if marker := item.get_closest_marker("guest"):
        return choose(*marker.args, **marker.kwargs)
    [pmu] = marker.args if (marker := item.get_closest_marker("pmu")) else ["intel_pt"]
    return None if (PMUS / pmu).exists() and not os.environ.get("TRACERD_STAND_IN") else choose()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With --dist loadgroup, one worker gets all the tests of one machine."""
    for item in items:
        if "machine" in item.fixturenames:
            group = "-".join(map(str, wanted_guest(item) or ["hardware"]))
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def running_guests():
    guests = {}
    yield guests
    for guest in guests.values():
        guest.close()


@pytest.fixture
def machine(request, running_guests, folder):
    if wanted := wanted_guest(request.node):
        if wanted in running_guests and not running_guests[wanted].alive():
            running_guests.pop(wanted).close()
        if wanted not in running_guests:
            running_guests[wanted] = Guest(*wanted)
        chosen = GuestMachine(running_guests[wanted])
    else:
        chosen = ThisMachine(folder / "shared", folder / "scratch")
    yield chosen
    chosen.close()
