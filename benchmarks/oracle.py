"""Holds answers against random histories that really ran in DuckDB: `python -m benchmarks.oracle --seeds 0:667`.

Each seed gives one history in each form. tests/oracle/truth.py says what is compared.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.oracle.histories import FORMS
from tests.oracle.judge import (
    ABSENCES,
    ENDLESS,
    FALSE_NO,
    FALSE_YES,
    MISSED,
    RULED_OUT,
    UNDECIDABLE,
    WRONG_CURRENT,
    Tally,
    examine,
)

_HISTORIES_PER_STORE = 5
_IN_MEMORY = Path("/dev/shm")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="0:667", metavar="FIRST:END", help="END is left out")
    parser.add_argument("--form", choices=FORMS, action="append", help="all, if not given")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--share", type=float, default=0.3, help="of the questions drawn for each history")
    parser.add_argument("--untimed", action="store_true", help="name no time, for a release without --at")
    parser.add_argument("--standing", action="store_true", help="ask only within a standing perimeter")
    parser.add_argument("--misses", action="store_true", help="also print the histories with a missed flow")
    options = parser.parse_args()

    seeds, step = range(*map(int, options.seeds.split(":"))), _HISTORIES_PER_STORE
    tallies = {form: Tally() for form in options.form or FORMS}
    stores = [[(seed, form) for seed in seeds[i : i + step]] for i in range(0, len(seeds), step) for form in tallies]
    scratch = _IN_MEMORY if _IN_MEMORY.is_dir() else None
    work = partial(
        examine, timed=not options.untimed, share=options.share, scratch=scratch, standing_only=options.standing
    )
    started, total = time.monotonic(), Tally()
    wrong = (FALSE_YES, FALSE_NO, WRONG_CURRENT, ENDLESS)
    with ProcessPoolExecutor(options.jobs) as pool:
        for cases, tally in zip(stores, pool.map(work, stores), strict=True):
            tallies[cases[0][1]].add(tally)
            total.add(tally)
            if report := tally.report(tally.counts if options.misses else wrong):
                print(report, end="\n\n", flush=True)

    tallies["all"] = total
    print(f"{'':60}" + "".join(f"{form:>9}" for form in tallies))
    for name in sorted({*total.counts, *wrong, MISSED}):
        print(f"{name:60}" + "".join(f"{tally.counts[name]:9}" for tally in tallies.values()))
    share = 1 - total.counts[MISSED] / (total.counts["true flows"] or 1)
    if not options.standing:
        print(f"{share:.2%} of true flows are answered yes")
    ruled_out = total.counts[RULED_OUT] / total.counts[ABSENCES]
    print(f"{ruled_out:.2%} of true absences are answered no within a standing perimeter")
    undecidable = total.counts[UNDECIDABLE]
    most = 1 - undecidable / total.counts[ABSENCES]
    print(f"{undecidable} of them flow in a history with the same reports, so no sound answer exceeds {most:.2%}")
    print(f"{ruled_out / most:.2%} of the others are answered no")
    print(f"in {time.monotonic() - started:.0f} s")
    return int(share < 0.99 or ruled_out / most < 0.95 or any(total.counts[kind] for kind in wrong))


if __name__ == "__main__":
    sys.exit(main())
