"""`default` against `paper`, with the built-in reader on LoCoMo.

Run: python -m perf.presets [GENERATIONS [TEST_CASES [PRESETS]]]

Every winner is scored on the same sealed cases, with LoCoMo's own scorer. Calls include replayed ones, so that the
order of the runs does not matter. It uses MSTAR_HOME if that is set, and takes hours at full size.
"""

import os
import sys

from perf.harness import mstar, new_home, samples

if __name__ == "__main__":
    generations, test, presets = [*sys.argv[1:], *["20", "351", "default,paper"][len(sys.argv) - 1 :]]
    os.environ.get("MSTAR_HOME") or new_home()
    data = samples() / "locomo" / "locomo7.json"
    for seed in (1, 2, 3):
        for preset in presets.split(","):
            size = ("--generations", generations, "--test", test)
            run = mstar("evolve", "--dataset", data, "--preset", preset, "--seed", seed, *size)
            found = run["test"]
            gain = f"{found['gain']:+.3f} ({found['low']:+.3f} to {found['high']:+.3f}) on {found['cases']} cases"
            print(
                f"{preset}, seed {seed}: {found['baseline']:.3f} to {found['best']:.3f}, {gain}; "
                f"{sum(run['calls'].values())} calls; for scale {found['references']}",
                flush=True,
            )
