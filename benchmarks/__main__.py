"""Run the benchmarks named on the command line, or all of them, each in a process of its own."""

import os
import platform
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
TOPICS = sorted(path.stem for path in HERE.glob("[a-z]*.py") if "\ndef main(" in path.read_text())


def run(topics: list[str]) -> int:
    if unknown := set(topics) - set(TOPICS):
        sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from {', '.join(TOPICS)}.")
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
    failed = 0
    for topic in topics or TOPICS:
        print(f"\n## {topic}", flush=True)
        failed |= subprocess.call([sys.executable, "-c", f"from benchmarks.{topic} import main; main()"])
    return failed


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]))
