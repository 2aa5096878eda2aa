"""Wraps a core in a report as apport does: write_apport.py STYLE CORE EXECUTABLE REPORT."""

import base64
import gzip
import subprocess
import sys
import zlib
from pathlib import Path

GZIP_HEADER_SIZE = 10
# Not a multiple of three, so that every line ends in padding.
PIECE_SIZE = 1000

style, core_path, executable, report_path = sys.argv[1:]
core = Path(core_path).read_bytes()


def cut(stream: bytes) -> list[bytes]:
    return [stream[start : start + PIECE_SIZE] for start in range(0, len(stream), PIECE_SIZE)]


if style == "gzip":
    stream = gzip.compress(core)
    pieces = [stream[:GZIP_HEADER_SIZE], *cut(stream[GZIP_HEADER_SIZE:])]
elif style == "one-line":
    pieces = [gzip.compress(core, compresslevel=0)]
elif style == "zlib":
    pieces = cut(zlib.compress(core))
else:
    pieces = cut(subprocess.check_output(["zstd", "-c", core_path]))

lines = [
    "ProblemType: Crash",
    f"ExecutablePath: {executable}",
    "ProcEnviron:",
    " CoreDump: base64",
    " LANG=C",
    "CoreDump: base64",
    *(" " + base64.b64encode(piece).decode() for piece in pieces),
    "UserGroups: N/A",
]
Path(report_path).write_text("\n".join(lines) + "\n")
