"""Pushing to two ClickHouse shards on this machine, the room that it takes, and reading it."""

import calendar
import contextlib
import json
import time
from pathlib import Path

from harness.clickhouse import Database, two_servers
from harness.postgres import Postgres
from harness.programs import TRACECTL, run

from .bench import Bench, end_group
from .case import AtMost, Figure, Sides, case
from .usage import measure

RATE, FILE_SECONDS = 99, 300  # the defaults
ROWS_A_MINUTE, SERVICES = 333, 10  # of each simulated host


def record_postgres(bench: Bench, counts: list[int]) -> list[Path]:
    """Files of PostgreSQL under pgbench with so many samples, at 80 times the default rate."""
    daemon = bench.daemon()
    bench.folder.chmod(0o755)
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(Postgres(bench.folder, "fsync=off"))
        run(*database.command("pgbench", "-i", "-q", "-s", "4"))
        stack.callback(end_group, bench.spawn(*database.command("pgbench", "-n", "-c4", "-T9999")))
        for number, count in enumerate(counts):
            daemon.start(f"db{number}", pid=[database.pid], children=True, frequency=80 * RATE,
                         max_samples=count)
            while daemon.status(f"db{number}")["state"] == "running":
                time.sleep(0.5)
    return [daemon.data / "sessions" / f"db{number}" for number in range(len(counts))]


def stored(fleet: Database, *tables: str) -> tuple[int, int]:
    """Rows and bytes on disk, once all parts are merged."""
    rows = size = 0
    for server in range(len(fleet.servers)):
        for table in tables:
            fleet.sql(f"OPTIMIZE TABLE {table}_local FINAL", server)
            (found,) = fleet.sql(f"""SELECT sum(rows), sum(bytes_on_disk) FROM system.parts
                WHERE active AND database = '{fleet.name}' AND table = '{table}_local'""", server)
            rows, size = rows + int(found[0]), size + int(found[1])
    return rows, size


@case(Figure("Pushing PostgreSQL's profile, with one busy CPU", "% of a core", AtMost(0.05)),
      Figure("The same with four, for each of them", "% of a core", AtMost(0.05)),
      Figure("Rows of samples for each minute of those four CPUs", "rows"),
      Figure("A row of samples on disk", "bytes"),
      Figure("Distinct stacks in their five minutes", "stacks"),
      Figure("A stack on disk, with its share of the locations", "bytes"))
def pushing(bench: Bench) -> Sides:
    minute = bench.scaled(60 * RATE)
    one, four, *minutes = record_postgres(bench, [5 * minute, 20 * minute, *[4 * minute] * 5])
    cluster = bench.enter_context(two_servers(bench.folder))
    fleet, sized = cluster.fleet(), cluster.fleet(cluster="replicas")
    sized.ctl("push", *minutes)
    rows, row_bytes = stored(sized, "pushed_samples")
    stacks, code_bytes = stored(sized, "stacks")[0], stored(sized, "stacks", "locations")[1]

    def share(source: Path, cpus: int) -> float:
        cost = measure(TRACECTL, "push", source, "--fleet", fleet.url).cpu
        return 100 * cost / (FILE_SECONDS * bench.scale * cpus)

    # Each of the two replicas has all of the rows.
    return Sides(lambda: [share(one, 1), share(four, 4), rows / 2 / 5, row_bytes / rows, stacks / 2,
                          code_bytes / stacks])


def simulate_hosts(fleet: Database, hosts: int) -> None:
    """The first hour of the day of the one file that is there, with its stacks for each host."""
    (day,), = fleet.sql("SELECT max(day) FROM pushes")
    start = calendar.timegm(time.strptime(day, "%Y-%m-%d"))
    shards = len(fleet.servers)
    for shard in range(shards):
        host = f"concat('host-', toString(intDiv(file, 12) * {shards} + {shard}))"
        push, files = f"intHash64(file * {shards} + {shard})", hosts // shards * 12
        fleet.sql(f"""
            INSERT INTO pushes_local (day, push, pushed_ns, host, file, session, start_ns, end_ns,
                labels.name, labels.value, keys.name, keys.title, meters.event, meters.name,
                meters.unit, recorded.start_ns, recorded.end_ns)
            SELECT toDate('{day}'), {push}, 1, {host} AS name, file, 'host',
                ({start} + file % 12 * 300) * 1000000000 AS began, began + 300000000000,
                ['host'], [name], ['unit', 'comm'], ['UNIT', 'COMMAND'], ['cpu-clock'], ['cpu'],
                ['nanoseconds'], [began], [began + 300000000000]
            FROM (SELECT number AS file FROM system.numbers LIMIT {files})""", shard)
        fleet.sql(f"""
            INSERT INTO pushed_samples_local (day, push, time, session, host, unit, process, comm,
                state, event, meter, stack, value, samples, variance, threads.pid, threads.tid,
                threads.cpu, threads.value, threads.samples, threads.variance)
            WITH (SELECT groupUniqArray(id) FROM stacks) AS ids,
                intDiv(number, {5 * ROWS_A_MINUTE}) AS file
            SELECT toDate('{day}'), {push},
                toDateTime({start} + intDiv(number, {ROWS_A_MINUTE}) % 60 * 60), 'host', {host},
                concat('service-', toString(intDiv(file, 12) % {SERVICES})), 'postgres' AS name,
                concat(name, ''), 'running', 'cpu-clock', 'cpu',
                ids[1 + intHash64(number) % length(ids)], 10101010, 1, pow(10101010, 2), [1], [2],
                [0], [10101010], [1], [pow(10101010, 2)]
            FROM system.numbers LIMIT {files * 5 * ROWS_A_MINUTE}""", shard)


@case(Figure("One service's flame graph, from an hour of 1,000 hosts", "s", AtMost(2)),
      Figure("tracectl's part of that", "CPU s"),
      Figure("`history --by unit` of all of them", "s"),
      Figure("Rows in that hour, of which the service has a tenth", "million"),
      Figure("The service's distinct stacks", "stacks"))
def reading(bench: Bench) -> Sides:
    (source,) = record_postgres(bench, [bench.scaled(FILE_SECONDS * RATE)])
    fleet = bench.enter_context(two_servers(bench.folder)).fleet()
    hosts = 2 * SERVICES * bench.scaled(1000 // SERVICES // 2)
    fleet.ctl("push", source)
    simulate_hosts(fleet, hosts)
    rows, _ = stored(fleet, "pushed_samples")
    (stacks,), = fleet.sql("SELECT uniqExact(id) FROM stacks")
    words = ["fleet:host", "--fleet", fleet.url]
    service = [*words, "--where", "unit=service-3"]
    report = json.loads(run(TRACECTL, "--json", "report", *service).stdout)
    assert report["samples"] == hosts // SERVICES * 60 * ROWS_A_MINUTE, report["samples"]

    def ours() -> list[float]:
        graph = measure(TRACECTL, "export", *service, "-o", bench.folder / "service.svg")
        return [graph.wall, graph.cpu, measure(TRACECTL, "history", *words, "--by", "unit").wall,
                rows / 1e6, int(stacks)]

    return Sides(ours)
