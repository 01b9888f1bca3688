"""The cache of digests never changes an answer, and stays within its size."""

import os
import resource
import shutil

import pytest
from harness import cache
from harness.binutils import build_id, symbol_addresses
from harness.composed import BASE, Composed, read_folded, store_item
from harness.programs import TRACECTL, run, tracectl, workload

PROGRAM = "inlined.c"


def record(path, program=None, counts=(400, 200)):
    """Samples at two places of one function and in another, whose binary is not where it was."""
    program = program or workload(PROGRAM)
    recording, addresses = Composed(path), symbol_addresses(workload(PROGRAM))
    recording.load(program, "/gone/app")
    for address in range(0, 40, 8):
        recording.sample(BASE + addresses["hidden_work"] + address, count=counts[0] // 5)
    recording.sample(BASE + addresses["main"], count=counts[1])
    cache.settle(recording.write())
    return path


def folded(*words, **options):
    result = tracectl("export", *words, **options)
    return read_folded(result.stdout), result.stderr


@pytest.fixture
def recording(folder):
    return record(folder / "a.data")


def test_a_second_reading_uses_the_digest_and_no_cache_leaves_it_alone(recording):
    expected = folded(recording, "--no-cache")
    assert not cache.directory().exists() and "/gone/app" in expected[1]
    assert folded(recording) == expected
    assert cache.uses(lambda: folded(recording)) == (expected, 1)
    assert cache.uses(lambda: folded(recording, "--no-cache")) == (expected, 0)
    [entry] = cache.entries()
    assert (entry.stat().st_mode | cache.directory().stat().st_mode) & 0o077 == 0


def test_binaries_and_debug_files_that_come_and_go_are_noticed(recording, folder):
    program, store = workload(PROGRAM), folder / "home/.debug"
    other = record(folder / "b.data", counts=(500, 100))
    run("objcopy", "--strip-debug", program, folder / "stripped")
    run("objcopy", "--only-keep-debug", program, folder / "debug")
    seen = []
    for change in (lambda: None,
                   lambda: store_item(store, build_id(program), "elf",
                                      (folder / "stripped").read_bytes()),
                   lambda: store_item(store, build_id(program), "debug",
                                      (folder / "debug").read_bytes()),
                   lambda: shutil.rmtree(store)):
        change()
        seen.append(folded(recording, other, "--no-cache"))
        assert folded(recording, other) == seen[-1]
        assert cache.uses(lambda: folded(recording, other)) == (seen[-1], 2)
    assert seen[1][0] == {"app;hidden_work": 900, "app;main": 300}
    assert any("middle" in stack for stack in seen[2][0])
    assert seen[3] == seen[0] and len(seen[0][0]) == 6


def test_a_perf_map_that_grows_is_noticed(folder):
    recording, names = Composed(folder / "a.data"), folder / "root/tmp/perf-1.map"
    recording.map("//anon", BASE, 4096)
    recording.sample(BASE + 1, count=300)
    recording.sample(BASE + 17, count=300)
    cache.settle(recording.write())
    names.parent.mkdir(parents=True)
    for text, expected in ((f"{BASE:x} 20 both\n", {"app;both": 600}),
                           (f"{BASE:x} 10 one\n{BASE + 16:x} 10 two\n",
                            {"app;one": 300, "app;two": 300})):
        names.write_text(text)
        assert folded(recording.path, "--symfs", folder / "root")[0] == expected
        assert len(cache.entries()) == 1


def test_a_pipe_beside_a_digest_that_is_out_of_date_is_read_once(recording, folder):
    piped = record(folder / "b.data", counts=(500, 100))
    folded(recording)
    store_item(folder / "home/.debug", build_id(workload(PROGRAM)), "elf",
               workload(PROGRAM).read_bytes())
    result = tracectl("export", "--no-inline", recording, "-", input=piped.read_bytes(), text=False)
    assert read_folded(result.stdout.decode()) == {"app;hidden_work": 900, "app;main": 300}


def test_a_file_that_is_rewritten_in_place_is_read_again(recording):
    folded(recording)
    before = recording.stat()
    record(recording, counts=(100, 500))
    os.utime(recording, ns=(before.st_atime_ns, before.st_mtime_ns))
    cache.settle(recording)
    assert recording.stat().st_size == before.st_size
    assert max(folded(recording)[0].values()) == 500


def test_another_version_of_the_program_has_digests_of_its_own(recording, folder):
    expected = folded(recording)[0]
    other = shutil.copy(TRACECTL, folder / "tracectl")
    assert cache.uses(lambda: read_folded(run(other, "export", recording).stdout)) == (expected, 0)
    assert len(cache.entries()) == 2


def test_a_damaged_digest_is_replaced(recording, folder):
    expected = folded(recording)
    [entry] = cache.entries()
    whole = entry.read_bytes()
    folded(record(folder / "b.data", counts=(500, 100)))
    [others] = [path.read_bytes() for path in cache.entries() if path != entry]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:]
               for at in (0, len(whole) // 2, len(whole) - 1)]
    for damaged in (b"", whole[:-1], others, *flipped):
        entry.write_bytes(damaged)
        assert folded(recording) == expected
        assert entry.read_bytes() == whole
    entry.unlink()
    os.mkfifo(entry)
    assert folded(recording) == expected


def test_a_cache_that_cant_be_written_costs_only_time(recording, folder, monkeypatch):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    def on_read_only_mount(*words):
        result = run("unshare", "-m", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"',
                     cache.directory(), TRACECTL, "export", *words)
        return read_folded(result.stdout), result.stderr

    expected = folded(recording, preexec_fn=small_files)
    assert not cache.entries() and folded(recording) == expected
    assert on_read_only_mount(recording) == expected
    store_item(folder / "home/.debug", build_id(workload(PROGRAM)), "elf",
               workload(PROGRAM).read_bytes())
    named = folded(recording, "--no-cache")
    assert on_read_only_mount(recording) == named != expected
    monkeypatch.setenv("XDG_CACHE_HOME", str(recording))
    assert folded(recording) == named


def test_another_users_home_is_neither_read_nor_written(recording, folder):
    os.chown(folder / "home", 65534, 65534)
    expected = folded(recording)
    assert not (folder / "home/.cache").exists()
    os.chown(folder / "home", 0, 0)
    folded(recording)
    os.chown(cache.directory(), 65534, 65534)
    assert cache.uses(lambda: folded(recording)) == (expected, 0)


def test_the_least_recently_used_digests_make_way(folder, monkeypatch):
    monkeypatch.setenv("TRACERD_CACHE_SIZE", "8K")
    first, second, third = (record(folder / f"{count}.data", counts=(500, count))
                            for count in (1, 2, 3))
    folded(first, second, third)
    assert len(cache.entries()) == 2
    assert cache.uses(lambda: folded(first, second, third))[1] == 2
    assert cache.uses(lambda: folded(second))[1] == 1
    folded(third)
    assert len(cache.entries()) == 2
    assert cache.uses(lambda: folded(second, third))[1] == 2


def test_the_size_can_be_nothing_and_a_bad_one_is_named(recording, monkeypatch):
    monkeypatch.setenv("TRACERD_CACHE_SIZE", "0")
    stacks, _ = folded(recording)
    assert not cache.directory().exists()
    monkeypatch.setenv("TRACERD_CACHE_SIZE", "plenty")
    again, messages = folded(recording)
    assert again == stacks and "TRACERD_CACHE_SIZE is ignored" in messages
