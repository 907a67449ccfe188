"""Writes a few good inputs for each fuzzer to start from, into folders under the one named."""

import gzip
import shutil
import struct
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]


def npy(descr: str, fortran: bool, body: bytes) -> bytes:
    header = str({"descr": descr, "fortran_order": fortran, "shape": (3, 2)}).encode() + b"\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + body


def idx(code: int, body: bytes) -> bytes:
    return bytes([0, 0, code, 2]) + struct.pack(">II", 3, 2) + body


def with_gzipped(*files: bytes) -> list[bytes]:
    return [*files, gzip.compress(files[0])]


SEEDS = {
    "npy": with_gzipped(
        npy("<f4", False, bytes(24)), npy(">f8", True, bytes(48)), npy("|u1", False, bytes(6))
    ),
    "idx": with_gzipped(idx(8, bytes(6)), idx(13, bytes(24)), idx(14, bytes(48))),
    "layers": [
        b"256,relu,dropout:0.2,out",
        b"5:nobias,layernorm:1e-3,leaky_relu:0.1,batchnorm:1e-5:0.1,residual:4,flatten,sine:30",
    ],
    "table": with_gzipped(
        b'id,size,kind,day,y\n1,2.5,"a, b",2020-01-31,no\n2,,c,2021-02-01,yes\n3,1e3,c,,no\n',
        b"\xef\xbb\xbfTitle\r\n\r\na;b;y\r\n1,5;31.01.2020;2\r\n2,5;01.02.2020;3\r\n",
        b"1\t2\t0\n3\t?\t1\n5\t6\t0\n",
    ),
    "safetensors": [],
}

for name, seeds in SEEDS.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (folder / f"seed{index}").write_bytes(seed)
for saved in [*TESTS.glob("model/*.safetensors"), *TESTS.glob("train/*.safetensors")]:
    shutil.copy(saved, Path(sys.argv[1], "safetensors"))
