"""An sshd on loopback, with keys of its own, whose commands find the tracectl under test."""

import getpass
import os
import shutil
import socket
import subprocess

from .programs import BUILD, run, wait_until


class Sshd:
    def __init__(self, folder):
        for key in ("host_key", "user_key"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        self.host = f"{getpass.getuser()}@127.0.0.1:{self.port}"
        self.log = folder / "sshd.log"
        # The greeting stands for a login script that prints.
        (folder / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {folder}/host_key
            AuthorizedKeysFile {folder}/user_key.pub
            PidFile none
            StrictModes no
            PasswordAuthentication no
            ForceCommand echo Welcome; PATH={BUILD}:$PATH; eval "$SSH_ORIGINAL_COMMAND"
            SetEnv HOME={folder}
        """)
        self.client = folder / "ssh"
        self.client.write_text(f"""#!/bin/sh
            exec ssh -F /dev/null -i {folder}/user_key -o BatchMode=yes -o LogLevel=ERROR \\
                -o StrictHostKeyChecking=no -o UserKnownHostsFile={folder}/known_hosts \\
                -o KexAlgorithms=curve25519-sha256 "$@"
        """)
        self.client.chmod(0o755)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.process = subprocess.Popen(
            [shutil.which("sshd") or "/usr/sbin/sshd", "-D", "-f", folder / "sshd_config",
             "-E", self.log])
        wait_until(self.listens, "sshd")

    def listens(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.log.exists() and "Server listening" in self.log.read_text()

    def close(self):
        self.process.terminate()
        self.process.wait()
