"""The one builder: it makes the records of runs, attempts, pins, writes, assertions and definitions from facts."""
