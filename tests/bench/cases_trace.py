"""Moving Intel PT bytes from the kernel's buffers to a file, in the guest."""

import itertools

from guest.rig.machine import GuestMachine

from .bench import Bench
from .case import Figure, Ratio, Sides, case

# PSB, PSBEND and TNT packets, at the default PSB period.
PERIOD = (b"\x02\x82" * 8 + b"\x02\x23").ljust(16 * 1024, b"\xfe")
AUX_SIZE = 16 << 20


def cpu_nanoseconds(machine: GuestMachine, pid: int) -> int:
    """Of all the threads of a process in the guest."""
    lines = machine.shell(f"cat /proc/{pid}/task/*/schedstat").stdout.splitlines()
    return sum(int(line.split()[0]) for line in lines)


@case(Figure("AUX bytes to file, in the guest: CPU time a byte", "ns", Ratio(1), "perf record"))
def aux_to_file(bench: Bench) -> Sides:
    machine = bench.machine()
    daemon = machine.daemon()
    machine.write_bytes(machine.scratch / "trace", PERIOD * 64)
    bursts = bench.scaled(12)
    names = (f"trace{number}" for number in itertools.count())

    def cost_of_pouring(pid: int) -> int:
        before = cpu_nanoseconds(machine, pid)
        machine.shell(f"for i in $(seq {bursts}); do cat {'trace ' * 8} >/dev/stand-in-pt; done; "
                      "sleep 0.5")
        return cpu_nanoseconds(machine, pid) - before

    def ours() -> float:
        name = next(names)
        daemon.start(name, cpu="0-1", event=["intel_pt//u"], aux_size=AUX_SIZE)
        spent = cost_of_pouring(daemon.process.pid)
        written = daemon.status(name)["aux_bytes"]
        daemon.stop(name)
        daemon.call("Remove", name=name)
        return float(spent / written)

    def reference() -> float:
        output = machine.scratch / "perf.data"
        recorder = machine.spawn("perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-a", "-e",
                                 "intel_pt//u", f"-m,{AUX_SIZE >> 20}M", "-o", output, "--",
                                 "sh", "-c", "echo ready; exec cat")
        recorder.stdout.readline()
        spent = cost_of_pouring(recorder.pid)
        written = int(machine.run("stat", "-c%s", output).stdout)
        recorder.communicate("")
        machine.run("rm", output)
        return spent / written

    return Sides(ours, reference)
