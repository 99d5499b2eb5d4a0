"""`sigmafree verify`."""

import json
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from sigmafree.cli import FOUND, NOT_FOUND, options, printable
from sigmafree.cli.progress import tracked
from sigmafree.extras import require


def verify(
    database: Annotated[Path, Argument(metavar="DATABASE", help="A COLMAP database with matches. It is only read.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="The database to write.")],
    workers: Annotated[int | None, Option(metavar="N", min=1, help="The cores to use. By default, all.")] = None,
    as_json: options.Json = False,
    threshold: options.Threshold = None,
    seed: options.Seed = 0,
    max_iterations: options.MaxIterations = None,
    confidence: options.Confidence = None,
    min_inliers: options.MinInliers = None,
) -> None:
    """Verify every matched pair of a COLMAP database, for COLMAP's mapper."""
    given = dict(locals())
    from sigmafree.compat import colmap

    require("pycolmap", "colmap")  # First, as it sets a handler of its own.
    # End by an exception, so that the draft is closed, and SQLite removes its logs.
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        keywords = {name: given[name] for name in (*options.AS_GIVEN, "threshold") if given.get(name) is not None}
        progress = partial(tracked, description="Verifying")
        counts = colmap.verify(database, output, workers=workers, progress=progress, **keywords)
    finally:
        signal.signal(signal.SIGTERM, before)
    pairs = sum(counts.values())
    verified = pairs - counts.get("DEGENERATE", 0)
    if as_json:
        print(json.dumps({"output": str(output), "n_pairs": pairs, "n_verified": verified, "configurations": counts}))
    else:
        print(printable(f"{verified:,} of {pairs:,} pairs verified, in {output}"))
        print("".join(f"  {config:21}{count:,}\n" for config, count in sorted(counts.items())), end="")
    raise Exit(FOUND if verified else NOT_FOUND)
