"""Times a complex solve from C and from C#, in processes that take turns."""

import argparse
import os
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median

BUILD = Path(os.environ.get("TOWLINE_BUILD", Path(__file__).resolve().parents[2] / "build/dev"))
PROGRAMS = {
    "C": [f"{BUILD}/bin/time_solve"],
    "C#": ["dotnet", f"{BUILD}/csharp/Tests.dll", "time"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("orders", nargs="*", default=["16", "1024", "4096", "8192"])
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    times: defaultdict[tuple[str, str], defaultdict[str, list[float]]]
    times = defaultdict(lambda: defaultdict(list))
    for _ in range(options.turns):
        for language, program in PROGRAMS.items():
            for line in subprocess.check_output(program + options.orders, text=True).splitlines():
                n, device, seconds, error = line.split()
                if not float(error) < 1e-9:
                    raise SystemExit(f"{language} is off by {error} at n = {n}")
                times[n, device][language].append(1e3 * float(seconds))
    print("| n | Device | C, ms | C#, ms | C# / C |\n|---|---|---|---|---|")
    for (n, device), found in times.items():
        c, csharp = median(found["C"]), median(found["C#"])
        print(f"| {n} | {device} | {c:.3g} | {csharp:.3g} | {csharp / c:.3f} |")


if __name__ == "__main__":
    main()
