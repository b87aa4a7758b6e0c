"""The long run: `PYTHONPATH=tests python -m random_programs 20000`. It prints each failure, shrunk.

Every program is compared on all three engines. Compiling takes the time, so only some are also compiled for
further lengths and a second operator.
"""

import argparse
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from random_programs import comparing
from random_programs.objects import object_program
from random_programs.shrinking import shrunk
from random_programs.statements import random_program

OTHER_OPERATORS = (comparing.forward, comparing.pulled_later, comparing.second_order)


def _checked(text, operators, engines, is_quick):
    try:
        return comparing.check(text, operators, engines, is_quick), ""
    except (comparing.Disagreement, SyntaxError) as failure:
        return Counter(failed=1), str(failure)


class Worker:
    """Checks programs in another process, which a crash of native code may take down."""

    def __init__(self):
        self.pool = ProcessPoolExecutor(1)

    def check(self, text, operators, engines=comparing.COMPILED_ENGINES, is_quick=False):
        try:
            return self.pool.submit(_checked, text, operators, engines, is_quick).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1)
            return Counter(failed=1), "the process crashed"

    def shrink(self, text, operators, failure):
        what = failure.partition("\n")[0]
        operators = [operator for operator in operators if operator.__name__ in what or "crashed" in what]
        engines = [engine for engine in comparing.COMPILED_ENGINES if engine in what or "crashed" in what]
        return shrunk(text, lambda smaller: self.check(smaller, operators, engines)[1].partition("\n")[0] == what)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--thorough-every", type=int, default=20)
    parser.add_argument("--objects", action="store_true", help="programs on lists, dicts and instances")
    options, worker, total = parser.parse_args(), Worker(), Counter()
    generate = object_program if options.objects else random_program
    for seed in range(options.first_seed, options.first_seed + options.count):
        text, is_quick = generate(random.Random(seed)), seed % options.thorough_every > 0
        operators = (comparing.reverse,) if is_quick else (comparing.reverse, OTHER_OPERATORS[seed % 3])
        tally, failure = worker.check(text, operators, is_quick=is_quick)
        total += tally
        if failure:
            print(f"# seed {seed}: {failure[:500]}\n{worker.shrink(text, operators, failure)}", flush=True)
    worker.pool.shutdown()
    print(*(f"{count:8} {ending}" for ending, count in total.most_common()), sep="\n")
    return total["failed"] > 0


if __name__ == "__main__":
    raise SystemExit(main())
