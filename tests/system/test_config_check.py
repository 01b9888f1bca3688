"""`tracerd --check`, and the configuration that is shipped."""

import re

import pytest

from harness.programs import ROOT, TRACERD, run

SHIPPED = ROOT / "conf/tracerd.conf"


def check(path, **options):
    return run(TRACERD, "--check", "--config", path, **options)


def test_the_shipped_file_is_valid_with_and_without_its_examples(folder):
    check(SHIPPED)
    uncommented, count = re.subn(r"(?m)^#(?=[\w\[])", "", SHIPPED.read_text())
    assert count > 20
    (folder / "all.conf").write_text(uncommented)
    check(folder / "all.conf")


def test_a_wrong_drop_in_gives_its_place_and_the_nearest_key(folder):
    (folder / "t.conf").write_text("[session web]\nunit = web.service\n")
    (folder / "t.conf.d").mkdir()
    (folder / "t.conf.d/more.conf").write_text("# More\n[session web]\nkeep-sise = 1G\n")
    message = check(folder / "t.conf", status=1).stderr
    assert f"{folder}/t.conf.d/more.conf:3: " in message and "'keep-size'" in message


@pytest.mark.parametrize("line, place, cause", [
    ("trigger = crush", "t.conf:3: ", "crush"),
    ("event = page-fualts", "t.conf:3: ", "page-faults"),
])
def test_a_wrong_trigger_or_event_is_found_before_it_is_needed(folder, line, place, cause):
    (folder / "t.conf").write_text(f"[session web]\nunit = web.service\n{line}\n")
    message = check(folder / "t.conf", status=1).stderr
    assert place in message and cause in message


def test_it_names_what_it_read_and_the_paths_that_will_not_work(folder):
    (folder / "t.conf").write_text(
        f"[daemon]\non-file = /bin/cp -t {folder}\nmetrics-file = {folder}/absent/m.prom\n")
    result = check(folder / "t.conf")
    assert f"Read {folder}/t.conf.\n" in result.stdout
    assert "no arguments" in result.stderr and "absent/m.prom: No such file" in result.stderr


def test_escape_codes_in_a_file_do_not_reach_the_terminal(folder):
    (folder / "t.conf").write_text("[daemon]\n\x1b[2J = 1\n")
    assert r"\x1b[2J" in check(folder / "t.conf", status=1).stderr
