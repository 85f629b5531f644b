"""Loads 100,000 rows of CSV and then a million, and compares the loader's memory.

usage: large_table.py PROGRAM URL
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from api import call, count

ROWS = 1_000_000


def load(program: str, url: str, rows: int) -> float:
    """Returns the loader's peak resident memory, in MiB."""
    index = f"rows-{rows}"
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "orders.csv")
        with path.open("w") as file:
            file.write("n,code,customer,price,day,note\n")
            for n in range(rows):
                day = f"{n % 28 + 1}.{n % 12 + 1}.2024"
                note = f'"parcel {n}, left at door {n % 97} of the north yard"'
                file.write(f"{n},{n % 1000:05},customer {n % 50_000},{n % 900}.25,{day},{note}\n")
        started = time.monotonic()
        loader = subprocess.Popen([program, "load", index, path, "--url", url])
        _, status, usage = os.wait4(loader.pid, 0)
        seconds, size = time.monotonic() - started, path.stat().st_size / 2**20
    assert status == 0 and count(url, index) == rows
    total = {"size": 0, "aggs": {"n": {"sum": {"field": "n"}}}}
    found = call("POST", f"{url}/{index}/_search", total)["aggregations"]["n"]["value"]
    assert found == rows * (rows - 1) // 2
    peak = usage.ru_maxrss / 1024
    print(f"{rows:,} rows, {size:.0f} MiB: {seconds:.1f} s, in {peak:.0f} MiB", flush=True)
    return peak


def main(program: str, url: str) -> None:
    tenth, whole = load(program, url, ROWS // 10), load(program, url, ROWS)
    assert whole < 1.5 * tenth, "the loader's memory grows with the file"


if __name__ == "__main__":
    main(*sys.argv[1:])
