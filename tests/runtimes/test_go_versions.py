"""Go from conda-forge: each version that changed its table or its runtime's assembly."""

import pytest

from harness import go_checks
from harness.conda import conda_environment

VERSIONS = ["1.18", "1.20", "1.22", "1.24", "1.25", "1.26"]


def go_of(version):
    return conda_environment(f"go-nocgo={version}") / "bin" / "go"


@pytest.mark.parametrize("kind", go_checks.BUILDS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_program_that_splits_its_time_3_to_1_reads_so(folder, version, kind):
    go_checks.check_shares(go_of(version), folder, kind)


@pytest.mark.parametrize("check", [go_checks.check_system_stack, go_checks.check_the_compiler,
                                   go_checks.check_beside_gos_profiler,
                                   go_checks.check_perfs_recording])
@pytest.mark.parametrize("version", VERSIONS)
def test_what_holds_for_debians_go_holds(folder, version, check):
    check(go_of(version), folder)


@pytest.mark.parametrize("version", VERSIONS[2:])
def test_the_pprof_export_guides_the_compiler(folder, version):
    go_checks.check_profile_guided_build(go_of(version), folder)
