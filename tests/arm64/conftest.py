"""The `machine` fixture: one arm64 guest, which boots when a test first needs it."""

import contextlib

import pytest

pytest.register_assert_rewrite("guest.rig")

from guest.rig.arm64 import Arm64Guest  # noqa: E402
from guest.rig.machine import GuestMachine  # noqa: E402
from harness.arm64 import Sampler  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With --dist loadgroup, one worker gets all the tests of the guest."""
    for item in items:
        if "arm64_machines" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("arm64"))


@pytest.fixture(scope="session")
def arm64_machines():
    guests = []

    def make():
        if not guests or not guests[-1].alive():
            guests.append(Arm64Guest())
        return contextlib.closing(GuestMachine(guests[-1]))

    yield make
    for guest in guests:
        guest.close()


@pytest.fixture
def machine(arm64_machines):
    with arm64_machines() as made:
        yield made


@pytest.fixture(scope="module")
def module_machine(arm64_machines):
    """For a recording that several tests read."""
    with arm64_machines() as made:
        yield made


@pytest.fixture(scope="session")
def sampler(arm64_machines):
    """One daemon for many tests, since storing binaries is slow under emulation."""
    with arm64_machines() as made:
        yield Sampler(made)
