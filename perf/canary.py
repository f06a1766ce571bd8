"""How often a canary calls its candidate better or worse. Run: python -m perf.canary [CANARIES]

The comparison is made after every hundred recalls, and a canary stops at its first answer. No model is called.
"""

import sys

import numpy as np

from tests.deployments.simulated import TRAFFIC, canary

GAINS = (0, 0.1, 0.2)


def main(count: int) -> None:
    for name, traffic in TRAFFIC.items():
        for gain in GAINS:
            random, runs = np.random.default_rng(1), count if gain == 0 else count // 4
            ends = [canary(traffic, gain, random) for _ in range(runs)]
            better, worse = (sum(end.sign == sign for end in ends) / runs for sign in (1, -1))
            missed = sum(end.missed for end in ends) / runs
            took = f", after a median of {np.median([e.recalls for e in ends if e.sign > 0]):,.0f}" if better else ""
            print(f"{name}, gain {gain}: better {better:.1%}{took}; worse {worse:.1%}; missed {missed:.1%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
