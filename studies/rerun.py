"""Runs every benchmark and redraws the plots: `python studies/rerun.py FOLDER --results NEW`.

The arguments go to each script in benchmarks/. Rows that the results already have are kept.
"""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = (
    *("yardstick_ratio", "earning", "wide", "ablations", "speed", "photos", "strategies"),
    *("growth", "table1", "ensembles", "subgrid_cost", "study_scale", "gpu"),
)

for name in BENCHMARKS:
    print(f"\n{name}", flush=True)
    script = Path(__file__).parent / f"benchmarks/{name}.py"
    subprocess.run([sys.executable, script, *sys.argv[1:]], check=True)
