"""Random histories of one results folder, with the three rules held against what really happened."""

import math
from dataclasses import replace
from functools import partial
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from msgspec import structs

from taorun.diagnose import Catalogue, Diagnosis, Progress
from taorun.journal.events import (
    AttemptEnded,
    AttemptStarted,
    FilesWritten,
    RunEnded,
    RunResumed,
    Setup,
    Supervisor,
)
from taorun.journal.state import Attempt, Run, abandoned, apply
from taorun.options import Options
from taorun.retry.assess import Result, assess
from taorun.retry.decide import Start, decide
from taorun.retry.facts import Facts
from taorun.retry.ownership import is_own, own_model, written_by, written_unwatched
from taorun.retry.start_point import checkpoint_to_copy, folders_to_list
from taorun.supervisor.hang_detector import HangDetector, SignsOfLife
from taorun.supervisor.verdict import failure, require_training
from taorun.tao.checkpoints import list_folder
from tests.jobs import job_of
from tests.truth.world import CHECKPOINTS, EPOCHS, WHOLE, World

CATALOGUE, OURS, RESULTS = Catalogue(), "ours", "/nowhere/results"
SPEC = f"""
train_batch_size: 16 num_epochs: {EPOCHS} init_learning_rate: 0.02 model_config {{}}
training_config {{
  batch_size_per_gpu: 16 num_epochs: {EPOCHS} learning_rate {{ a {{ max_learning_rate: 0.02 }} }}
}}
"""
ENDINGS = ("finish", "gpu_oom", "hang", "nan_loss", "cut", "says success", "cancel", "kill", "will not die")
LIFE = st.sampled_from([{"advanced": True}, {"went_on": True}, {"busy": True}])


class History(RuleBasedStateMachine):
    @initialize(
        network=st.sampled_from(list(CHECKPOINTS)), others=st.integers(0, EPOCHS), reuses=st.booleans()
    )
    def begin(self, network, others, reuses):
        self.world, self.run, self.options = World(), Run(OURS), Options(reuse=reuses)
        self.job = job_of(network, SPEC, f"-r {RESULTS} -d {RESULTS}")
        self.later_runs, self.is_cancelled, self.is_alive = [], False, False
        if others:
            self.world.train(self.job, "earlier", epochs=others)
        self.there_before, self.training = set(self.world.files.values()), None

    def record(self, event):
        self.run = apply(self.run, event)

    def listing(self, folder):
        return list_folder(self.job, folder, self.world, partial(is_own, self.run))

    def folders(self):
        return {folder: self.listing(folder) for folder in folders_to_list(self.run, self.job)}

    @rule(hours=st.integers(-99, 99))
    def the_clock_is_set(self, hours):
        self.world.clock += hours * 3600 * 10**9

    @precondition(lambda self: self.run.outcome in ("cancelled", "lost", "stopped", "gave_up"))
    @rule(epochs=st.integers(0, EPOCHS))
    def another_run_trains_there(self, epochs):
        attempt = Attempt(setup=Setup(found=tuple(self.listing(RESULTS).stamps)))
        self.world.train(self.job, "later", epochs=epochs)
        wrote = written_by(attempt, self.listing(RESULTS))
        self.later_runs.append(Run("later", attempts=(replace(attempt, wrote=wrote),)))

    @precondition(lambda self: self.run.outcome not in ("running", "succeeded"))
    @rule()
    def a_person_resumes(self):
        if (last := self.run.attempts[-1]).wrote is None:
            folder = last.setup.start_point.results
            later = self.later_runs if folder == RESULTS else []
            self.record(FilesWritten(tuple(written_unwatched(last, self.listing(folder), later))))
        self.record(RunResumed(Supervisor(resumed_after=len(self.run.attempts))))
        self.later_runs, self.is_cancelled, self.is_alive = [], False, False

    @precondition(lambda self: self.run.outcome == "running")
    @rule(ending=st.sampled_from(ENDINGS), epochs=st.integers(0, EPOCHS))
    def taorun_decides(self, ending, epochs):
        fresh = next(each for n in count(1) if not self.world.under(each := f"{RESULTS}/retry-{n}"))
        facts = Facts(
            self.is_cancelled,
            waited=math.inf,
            folders=self.folders(),
            fresh_folder=fresh,
            limits={"batch": 16},
        )
        decision = decide(self.run, self.job, facts, self.options)
        if isinstance(decision, Start):
            assert not self.is_alive, "an attempt starts beside the last one"
            self.attempt(decision, ending, EPOCHS if ending == "finish" else epochs)
            return
        if decision.outcome == "succeeded":
            self.check_success()
        self.record(RunEnded(decision.outcome))

    @rule(life=st.lists(st.tuples(st.integers(0, 29), LIFE), max_size=8), has_erred=st.booleans())
    def a_job_that_shows_life_is_not_ended(self, life, has_erred):
        detector = HangDetector(30, None)
        for silence, sign in life:
            seconds = [{"busy": False}] * silence + [sign]
            assert not any(detector.tick(1, SignsOfLife(fatal=has_erred, **each)) for each in seconds)

    def attempt(self, start, ending, epochs):
        point, is_typed = start.setup.start_point, not self.run.attempts and not start.changes
        if copied := checkpoint_to_copy(self.job, point):
            source = self.world.files[copied.path]
            self.world.write(
                f"{point.results}/{copied.name}",
                OURS,
                source.epoch,
                batch=source.batch,
                is_sound=source.is_sound,
            )
            self.record(FilesWritten(tuple(self.listing(point.results).stamps)))
        setup = structs.replace(start.setup, found=tuple(self.listing(point.results).stamps))
        self.record(AttemptStarted(len(self.run.attempts) + 1, setup=setup))
        epochs = 0 if ending == "says success" else epochs
        self.training = self.world.train(start.job, OURS, epochs=epochs, last_is_nan=ending == "nan_loss")
        if not is_typed:
            self.check_files()
        if ending == "cut" and self.training.epochs:
            path = f"{point.results}/{CHECKPOINTS[self.job.network.name].format(self.training.epochs[-1])}"
            self.world.files[path] = replace(self.world.files[path], size=0)
        if ending == "kill":
            self.run = abandoned(self.run)
        else:
            self.end(ending)

    def end(self, ending):
        last, trained = self.run.attempts[-1], self.training.epochs
        self.is_cancelled, self.is_alive = ending == "cancel", ending == "will not die"
        if ending in ("finish", "says success"):
            diagnosis = Diagnosis("succeeded", verified=True)
        else:
            kind = {"cut": "gpu_oom", "will not die": "hang"}.get(ending, ending)
            diagnosis = Diagnosis("unknown") if self.is_cancelled else failure(CATALOGUE, kind)
        losses = dict.fromkeys(trained, 1.0) | (
            {trained[-1]: math.nan} if trained and ending == "nan_loss" else {}
        )
        progress = Progress(trained[-1], EPOCHS, first_epoch=trained[0]) if trained else Progress()
        result = Result(
            diagnosis,
            progress=progress,
            losses=losses,
            has_stepped=bool(trained),
            leftovers=("process 7",) * self.is_alive,
        )
        folders = self.folders()
        self.record(FilesWritten(tuple(written_by(last, folders[last.setup.start_point.results]))))
        result = require_training(CATALOGUE, self.run, self.job, result, folders, None)
        outcome = "cancelled" if self.is_cancelled else result.diagnosis.outcome
        assessment = assess(self.run, self.job, result, folders, ())
        self.record(
            AttemptEnded(outcome, kind=result.diagnosis.kind, epoch=progress.epoch, assessment=assessment)
        )

    def check_files(self):
        """Whatever taorun chose: it loads nothing bad or foreign, and overwrites no checkpoint."""
        if loaded := self.training.loaded:
            is_continued_as_typed = loaded in self.there_before and self.job.network.resumes_by_itself
            assert loaded.writer == OURS or is_continued_as_typed
            assert loaded.is_sound and loaded.size == WHOLE
        for path, old in self.training.overwritten.items():
            # The typed command writes its model over any that was there.
            assert path.endswith("weights/model.hdf5") and (old.writer == OURS or old in self.there_before)

    def check_success(self):
        training, verified = self.training, self.run.attempts[-1].assessment.verified
        assert verified == bool(training.epochs)
        if not training.epochs:
            assert (training.loaded.writer, training.loaded.epoch) == (OURS, EPOCHS)
        model = own_model(self.run, self.job, self.folders())
        file = self.world.files[f"{model.folder}/{model.name}"]
        assert (file.writer, file.epoch, file.is_sound, file.size) == (OURS, EPOCHS, True, WHOLE)


TestHistory = History.TestCase
TestHistory.settings = settings(derandomize=True, max_examples=150, stateful_step_count=25, deadline=None)
