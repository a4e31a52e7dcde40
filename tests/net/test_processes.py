"""A guest is killed, and the host stops and resumes: each end in its own process, on sockets."""

import subprocess
import sys
import zlib
from contextlib import ExitStack
from pathlib import Path
from struct import unpack_from

from tests.processes import running

GAME = Path(__file__).with_name("resumed_game.py")


def unpacked(replay):
    """All that a replay file holds, read as its manual page describes it."""
    stream, offset, parts = zlib.decompressobj(), 17, []
    while offset + 20 <= len(replay):
        start = offset + 20
        offset = start + unpack_from("<I", replay, offset)[0]
        parts.append(stream.decompress(replay[start:offset]))
    return b"".join(parts)


def test_a_killed_guest_and_a_stopped_host_come_back_and_no_file_has_their_secrets(tmp_path):
    def start(*words):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return stack.enter_context(running([sys.executable, GAME, *words], cwd=tmp_path, **pipes))

    def said(process):
        return process.stdout.readline().strip()

    def stop(process):
        process.stdin.close()
        assert process.wait(60) == 0

    with ExitStack() as stack:
        invitation = said(host := start("host", "0")).split()[1]
        ann = start("ann", invitation)
        assert (said(ann), said(host)) == ("purses 1", "heard 1 hero 1 1.0 1.0")
        bob = start("bob", invitation)
        assert (said(bob), said(host)) == ("purses 2", "heard 2 hero 2 1.0 1.0")

        bob.kill()
        bob = start("bob", invitation)
        assert said(bob) == "purses 2" and said(host).startswith("heard 2 hero 2")

        stop(host)
        host = start("host", invitation.partition("/")[0].rpartition(":")[2])
        assert said(host).split()[1] == invitation
        assert (said(ann), said(bob)) == ("purses 1", "purses 2")
        first, second = sorted([said(host), said(host)])
        assert first == "heard 1 hero 1 2.0 2.0" and second.startswith("heard 2 hero 2")
        for each in (ann, bob, host):
            stop(each)

    secrets = [path.read_text().partition("-")[2] for path in tmp_path.glob("*.secret")]
    files = {path.name: path.read_bytes() for path in tmp_path.glob("*.[!s]*")}
    files |= {name: unpacked(data) for name, data in files.items() if name.endswith(".replay")}
    files["save"] = (tmp_path / "game.save").read_bytes()
    assert len(secrets) == 3 and len(files) == 16
    assert b"hero 2" in files["host-1.replay"] and b"GuestJoined" in files["host-1.trace"]
    for name, data in files.items():
        for end in [secret[-32:] for secret in secrets]:
            assert end.encode() not in data and bytes.fromhex(end) not in data, name
