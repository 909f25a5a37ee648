"""Reaching a partner through an HTTP proxy, and by the manual's recipe for SSH. All on loopback."""

import getpass
import os
import re
import shlex
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.harness import ROOT, fails
from tests.harness.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_open(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.fixture
def run():
    """Starts a program, and waits until a port is open."""
    with ExitStack() as stack:

        def run(command, port):
            process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL))
            stack.callback(process.kill)
            until(lambda: is_open(port))

        yield run


def test_a_query_goes_through_tinyproxy(published, run, tmp_path):
    pair, querier, port = published, published.querier, free_port()
    config, log = tmp_path / "tinyproxy.conf", tmp_path / "tinyproxy.log"
    config.write_text(
        f'Port {port}\nListen 127.0.0.1\nTimeout 60\nConnectPort {pair.port}\nLogFile "{log}"\n'
    )
    run(["tinyproxy", "-d", "-c", config], port)
    proxy = f"http://127.0.0.1:{port}"
    assert querier.call("add_partner", "bigco", proxy=proxy)["proxy"] == proxy
    assert pair.count() == 100
    assert f"CONNECT 127.0.0.1:{pair.port}" in log.read_text()

    # The proxy allows only the publisher's port, and refuses its own.
    pair.route(port)
    with fails("network", "the proxy .* gave no way there"):
        pair.count()
    pair.route(pair.port)
    assert querier.call("add_partner", "bigco", proxy="")["proxy"] is None
    assert pair.count() == 100
    for text in "127.0.0.1:1", "https://127.0.0.1:1", "http://127.0.0.1":
        with fails("call", "proxy must be like"):
            querier.call("add_partner", "bigco", proxy=text)
    with fails("call", "no user name or password"):
        querier.call("add_partner", "bigco", proxy="http://me:secret@127.0.0.1:1")


def test_two_sides_without_an_open_port_meet_at_an_ssh_server(duckdb_pair, run, tmp_path):
    pair, ssh_port, middle, local = duckdb_pair, free_port(), free_port(), free_port()
    for name in "host", "user":
        subprocess.run(
            ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name], check=True
        )
    known = tmp_path / "known_hosts"
    known.write_text(f"[127.0.0.1]:{ssh_port} {(tmp_path / 'host.pub').read_text()}")
    config = tmp_path / "sshd_config"
    config.write_text(
        f"ListenAddress 127.0.0.1:{ssh_port}\nHostKey {tmp_path}/host\nPidFile none\nUsePAM yes\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\nAuthenticationMethods publickey\n"
    )
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    run(["/usr/sbin/sshd", "-De", "-f", config], ssh_port)

    commands = re.findall(
        r"^ssh (.*) \w+@jump.example", (ROOT / "docs/partners.md").read_text(), re.M
    )
    login = ["-F", "none", "-i", tmp_path / "user", "-o", f"UserKnownHostsFile={known}"]
    login += ["-p", str(ssh_port), f"{getpass.getuser()}@127.0.0.1"]
    for command, own, opened in zip(commands, (pair.port, local), (middle, local), strict=True):
        ports = {"17433": middle, "7433": own}
        command = re.sub(r"1?7433", lambda port, ports=ports: str(ports[port[0]]), command)
        run(["ssh", *shlex.split(command), *login], opened)
    pair.route(local)
    assert pair.count() == 100
