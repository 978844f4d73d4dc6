"""The best-scoring file that a training has left."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from taorun.journal.history import epoch_at, epochs_of, last_score
from taorun.journal.state import Attempt, Run
from taorun.retry.facts import Folders
from taorun.retry.ownership import Model, own_checkpoints
from taorun.tao.checkpoints import Listing
from taorun.tao.job import Job


@dataclass(frozen=True)
class ScoredModel:
    model: Model
    score: float


def best_model(run: Run, job: Job, folders: Folders, final: Model | None) -> ScoredModel | None:
    """The best of the run's own whole files that have a score. Of equals, the final model, or the later."""
    last = last_score(run.attempts)
    if last is None:
        return None
    sign = 1 if last.higher_is_better else -1
    scored: list[ScoredModel] = []
    for attempt in run.attempts:
        scored += _networks_own_best(attempt, job, folders, last.metric, sign)
        scored += _checkpoints(run, attempt, folders, last.metric)
    if final:
        epoch = final.epoch or run.attempts[-1].epoch
        scores = (each.score for each in reversed(run.history) if each.epoch == epoch)
        if (score := next(scores, None)) is not None:
            scored.append(ScoredModel(replace(final, epoch=epoch), score))
    return max(reversed(scored), key=lambda each: sign * each.score, default=None)


def _checkpoints(run: Run, attempt: Attempt, folders: Folders, metric: str) -> Iterator[ScoredModel]:
    """A score counts only for what the same attempt saved: another may have trained that epoch again."""
    epochs = epochs_of(attempt, metric)
    for checkpoint in own_checkpoints(run, folders, attempt.setup.start_point.results):
        epoch = checkpoint.epoch or epoch_at([attempt], checkpoint.folder, checkpoint.step)
        score = epochs[epoch].score if epoch in epochs else None
        if checkpoint.stamp in (attempt.wrote or ()) and checkpoint.weights and score is not None:
            yield ScoredModel(Model(checkpoint.folder, checkpoint.weights, epoch), score)


def _networks_own_best(
    attempt: Attempt, job: Job, folders: Folders, metric: str, sign: int
) -> Iterator[ScoredModel]:
    """Such a network forgets its best score at each start, so the file is of its writer's best epoch."""
    folder = attempt.setup.start_point.results
    scores = [each for each in attempt.scores if each.metric == metric]
    for entry in (folders.get(folder) or Listing()).models:
        is_its_best = PurePosixPath(entry.name).name == job.network.best_model
        if folder and scores and is_its_best and entry.stamp in (attempt.wrote or ()):
            best = max(scores, key=lambda each: sign * each.value)
            yield ScoredModel(Model(folder, entry.name, best.epoch), best.value)
