"""The guest's first file system: busybox, kernel modules, the agent and a small /etc."""

import shutil
from pathlib import Path

from harness.programs import run

HERE = Path(__file__).resolve().parent
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\n"
                  "user:x:1000:1000::/tmp:/bin/sh\n"
                  "other:x:1001:1001::/tmp:/bin/sh\n"
                  "nobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nsystemd-journal:x:999:\nuser:x:1000:\nother:x:1001:\n"
                 "nogroup:x:65534:\n",
    "etc/hostname": "guest\n",
    "etc/machine-id": "5" * 32 + "\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\n",
}
SYSTEMD_FILES = {
    "etc/systemd/system/agent.service": "[Unit]\nAfter=basic.target\n[Service]\n"
                                        "ExecStart=/usr/bin/python3 -BS /agent/agent.py\n"
                                        "StandardError=tty\nTTYPath=/dev/console\n",
}
# These are slow under emulation or would clean the host's folders, and no test needs them.
MASKED_UNITS = (
    "ldconfig.service", "systemd-tmpfiles-setup.service", "systemd-tmpfiles-setup-dev.service",
    "systemd-tmpfiles-clean.timer", "systemd-sysusers.service", "systemd-firstboot.service",
    "systemd-journal-catalog-update.service", "systemd-update-utmp.service",
    "systemd-update-done.service", "systemd-random-seed.service", "systemd-modules-load.service",
    "systemd-binfmt.service", "systemd-repart.service", "systemd-sysctl.service",
    "systemd-remount-fs.service", "systemd-journal-flush.service", "systemd-udevd.service",
    "systemd-udev-trigger.service", "modprobe@.service", "dev-hugepages.mount", "dev-mqueue.mount",
    "sys-kernel-debug.mount",
)


def build_initrd(folder, shares, own_files, modules, systemd=False):
    """`shares` is from plan_shares. `own_files` are the guest architecture's, such as busybox."""
    root = folder / "initrd"
    files = {**FILES, **(SYSTEMD_FILES if systemd else {}),
             "shares": "".join(f"{tag} {options} {path}\n" for tag, options, path, _ in shares)}
    copies = {"init": HERE / "init", "etc/os-release": "/etc/os-release",
              "agent/agent.py": HERE / "agent.py", "agent/relay.py": HERE / "relay.py", **own_files}
    for order, module in enumerate(modules):
        copies[f"modules/{order:02}-{module.name}"] = module

    for name in (*files, *copies):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (root / name).write_text(text)
    for name, source in copies.items():
        shutil.copy(source, root / name)
    for unit in MASKED_UNITS if systemd else ():
        (root / "etc/systemd/system" / unit).symlink_to("/dev/null")
    run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd.cpio", cwd=root)
    return folder / "initrd.cpio"
