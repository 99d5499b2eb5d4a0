"""The stages of a fit, in order: rows, prior, search, polish, selection, rivals, judgement, result."""

from typing import Any, NamedTuple

from sigmafree.data.working_set import MAX_ROWS, Data
from sigmafree.engine.driver import SearchResult
from sigmafree.fitting.comparison import Finding
from sigmafree.fitting.first_pass import NOTHING_LEFT, SELECTION_LEFT, Searched, first_pass
from sigmafree.fitting.judgement import Answer, Verdict, judge, why_no_search, why_nothing
from sigmafree.fitting.one_camera import as_one_camera
from sigmafree.fitting.options import DEFAULT_SAMPLER
from sigmafree.fitting.planes import depth_of, is_planar
from sigmafree.fitting.rare import or_rare
from sigmafree.fitting.replicates import by_sites, site_labels
from sigmafree.fitting.report import refuse, report
from sigmafree.fitting.scales import across_scales
from sigmafree.fitting.search import PROBE_DRAWS, budget_of, candidate_of, initial_vectors, search
from sigmafree.fitting.selection import select
from sigmafree.fitting.small import or_small
from sigmafree.fitting.task import Task, gather, weigh
from sigmafree.fitting.ties import best_of_ties, judged_strictly, with_foreground
from sigmafree.result import Fit
from sigmafree.verdict.candidate import Candidate

# Many rows first get a subsample pass: a short search on a few of them.
SUBSAMPLE_ROWS = 1024
# It suffices if this share are inliers, with no more than this noise, in radii of the data. A subsample is too sparse
# to show thin surfaces within a thicker one. Both were set on real matches and scans. Matches between images have no
# such layers, so a smaller share will do.
PLAIN_SHARE, PLAIN_SHARE_OF_MATCHES, PLAIN_NOISE = 0.15, 0.05, 0.02


class Outcome(NamedTuple):
    candidate: Candidate | None
    verdict: Verdict
    found: SearchResult | None = None
    data: Data | None = None  # The weighed rows that were searched.


def _beyond_clumps(task: Task, data: Data, leader: Finding | None) -> Finding | None:
    """Rows that lie close together hold a structure of their own, or else are one observation."""
    if (found := across_scales(task, data, leader)) is None:
        return None
    one_of_many = found.candidate.data.length < data.length and len(site_labels(found.candidate))
    return by_sites(task, leader if leader and one_of_many else found) or found


def _answer(task: Task, searched: Searched, several: bool) -> Answer | None:
    data, candidate = searched.data, searched.candidate or candidate_of(task, *searched[:2])
    finding: Finding | None
    if candidate and searched.left != SELECTION_LEFT and not several:
        task.random[0] = searched.random
        if searched.left == NOTHING_LEFT:
            return Answer(as_one_camera(task, judged_strictly(candidate)))
        finding = Finding(candidate, True, None)
    else:
        finding = or_rare(task, data, candidate and select(task, candidate, several))
        finding = or_small(task, data, finding, several)
        finding = (across_scales if several else _beyond_clumps)(task, data, finding)
    if finding is None:
        return None
    if not finding.sound:
        return Answer(finding.candidate, finding.exists, finding.flat and finding.flat.reason, tied=finding.rival)
    depth = depth_of(task, with_foreground(task, finding.candidate))
    if depth.lacking is None and not several:
        depth = depth._replace(candidate=as_one_camera(task, depth.candidate))
    candidate, tied = best_of_ties(task, depth)
    supported = candidate.size > data.geometry.sample_size or candidate is finding.candidate
    planar = (finding.rival is not None or tied is not None) and is_planar(depth)
    return Answer(candidate, supported, None, depth.lacking, finding.rival if tied is None else tied, planar)


class Subsample(NamedTuple):
    data: Data
    found: SearchResult
    answer: Answer | None = None  # If it is plain enough to stand.


def subsample_pass(task: Task, several: bool = False) -> Subsample | None:
    spec, available = task.problem.spec, task.problem.length if task.among is None else len(task.among)
    rows = SUBSAMPLE_ROWS * (3 if spec.spatially_local or spec.kernels.high_leverage else 1)
    if available < 1.5 * rows or not (
        spec.tested_for_significance and task.refines and task.options.sampler == DEFAULT_SAMPLER
    ):
        return None
    draws = min(budget_of(task) // 2, PROBE_DRAWS * (8 if spec.spatially_local else 1))
    if (searched := first_pass(task, rows, draws)) is None:
        if (data := gather(task, rows)).length <= data.geometry.sample_size:
            return None
        searched = Searched(data := weigh(task, data), search(task, data, draws))
    data, found, candidate = searched[:3]
    if data.length <= rows // 2:
        return None
    candidate = (candidate or candidate_of(task, data, found)) if found.stopped_by == "confidence" else None
    if (
        candidate is None
        or candidate.size < (PLAIN_SHARE if spec.coherent is None else PLAIN_SHARE_OF_MATCHES) * data.length
        or candidate.noise.sigma > PLAIN_NOISE * data.frame.extent
    ):
        return Subsample(data, found)
    answer = _answer(task, searched._replace(candidate=candidate), several)
    return Subsample(data, found, answer if answer and answer.significant and judge(answer) == Verdict() else None)


def solve(task: Task, several: bool = False, first: Subsample | None = None) -> Outcome:
    """With `several`, any one structure will do, as the others will have their turn."""
    frame, guesses, spent = None, [], 0
    if first := first or subsample_pass(task, several):
        data, found, answer = first
        if answer is not None:
            return Outcome(answer.candidate, Verdict(), found, data)
        frame, guesses, spent = data.frame, [] if found.vector is None else [found.vector], found.iterations
    elif task.problem.length <= MAX_ROWS and (searched := first_pass(task, MAX_ROWS, budget_of(task))):
        return conclude(task, searched, several)
    data = gather(task, frame=frame)
    if verdict := why_no_search(task, data):
        initial_vectors(task, data)  # A malformed argument is an error, whatever the rows.
        return Outcome(None, verdict)
    data = weigh(task, data)
    found = search(task, data, budget_of(task) - spent, guesses)
    return conclude(task, Searched(data, found._replace(iterations=found.iterations + spent)), several)


def conclude(task: Task, searched: Searched, several: bool = False) -> Outcome:
    """The stages after the search."""
    answer, data, found = _answer(task, searched, several), searched.data, searched.found
    if answer is None or (task.options.verdict and not answer.significant):
        return Outcome(None, why_nothing(task, data, found), found, data)
    return Outcome(answer.candidate, judge(answer) if task.options.verdict else Verdict(), found, data)


def result_of(task: Task, outcome: Outcome) -> Fit[Any]:
    candidate, verdict, found, _ = outcome
    return refuse(task, verdict, found) if candidate is None else report(task, candidate, verdict, found)
