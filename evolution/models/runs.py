"""A run's state machine."""

from dataclasses import replace

from django.db import models
from django.urls import reverse

from benchmarks.models import Bench, Evaluation
from benchmarks.statistics import Interval
from evolution.settings import Settings
from programs.models import Program
from providers.choices import Cast
from providers.models import Account, ModelChoice
from teams.models import Owned, User
from workers.models import Lane


class Run(Owned):
    class Status(models.TextChoices):
        RUNNING = "running", "running"
        WAITING = "waiting", "waiting"  # for a review, or for an external reflector's patch
        PAUSED = "paused", "paused"
        FINISHED = "finished", "finished"
        STOPPED = "stopped", "stopped"

    class Reflector(models.TextChoices):
        RULES = "rules", "rule-based reflector"
        MODEL = "model", "model"
        EXTERNAL = "external", "external reflector"

    name = models.CharField(max_length=200)
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    account = models.OneToOneField(Account, models.CASCADE, related_name="run")
    bench = models.ForeignKey(Bench, models.CASCADE, related_name="+")  # for the search
    test_bench = models.ForeignKey(Bench, models.CASCADE, related_name="+")
    reflector = models.CharField(max_length=20, choices=Reflector.choices)
    reflector_model = models.ForeignKey(ModelChoice, models.RESTRICT, null=True, related_name="+")
    stored_settings = models.JSONField()
    plan_digest = models.CharField(max_length=64, default="")  # as it was started; see RunPlan.digest
    cases = models.JSONField(null=True)  # see evolution.search.cases; None until they are chosen
    status = models.CharField(max_length=20, choices=Status.choices, default=Status.RUNNING)
    ending = models.TextField(default="")  # why the search ended; empty while it goes on
    streak_start = models.IntegerField(default=0)  # only later generations count towards a streak that stops the run
    test_wanted = models.BooleanField(default=True)  # False while a stopped run scores a child that a person wrote
    retrying = models.BooleanField(default=False)  # lost cases are being tried again
    baseline = models.ForeignKey("Candidate", models.SET_NULL, null=True, related_name="+")
    against = models.ForeignKey(Program, models.RESTRICT, null=True, related_name="+")  # None is the best seed
    leader = models.ForeignKey("Candidate", models.SET_NULL, null=True, related_name="+")
    next_parent = models.ForeignKey("Candidate", models.SET_NULL, null=True, related_name="+")
    next_partner = models.ForeignKey("Candidate", models.SET_NULL, null=True, related_name="+")  # to merge with it
    pinned = models.JSONField(default=list)  # case ids
    source = models.ForeignKey("self", models.SET_NULL, null=True, related_name="forks")
    origin = models.CharField(max_length=400, default="")  # what was forked, in words that outlive the source
    archived = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Run {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def members_only(self) -> bool:
        return self.bench.dataset.members_only

    @property
    def settings(self) -> Settings:
        return Settings.from_json(self.stored_settings)

    @property
    def lane(self) -> Lane:
        return self.account.lane

    @property
    def cast(self) -> Cast:
        return replace(self.bench.cast, reflector=self.reflector_model)

    @property
    def last_generation(self) -> int:
        """Return the number of the last generation, or 0 before the first."""
        return self.generations.aggregate(last=models.Max("number"))["last"] or 0

    @property
    def ended(self) -> bool:
        return self.status in (self.Status.FINISHED, self.Status.STOPPED)

    @property
    def in_final_test(self) -> bool:
        return bool(self.ending) and self.tests.filter(concluded=False).exists()

    @property
    def reflector_name(self) -> str:
        return str(self.reflector_model or self.get_reflector_display())

    @property
    def verdict(self) -> "FinalTest | None":
        return self.last_test if self.status == self.Status.FINISHED else None

    @property
    def last_test(self) -> "FinalTest | None":
        """Return the latest concluded test, even if the search has gone on since."""
        return self.tests.filter(concluded=True).last()


class Candidate(models.Model):
    """A program in a run's pool, with its evaluation on the static cases."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="candidates")
    program = models.ForeignKey(Program, models.CASCADE, related_name="candidates")
    number = models.IntegerField()  # of its generation; 0 for a seed
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    partner = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")  # its second parent, in a merge
    evaluation = models.OneToOneField(Evaluation, models.CASCADE, null=True, related_name="candidate")
    retired = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.program.name

    def get_absolute_url(self) -> str:
        return f"{reverse('run', args=[self.run_id])}?program={self.pk}"

    @property
    def label(self) -> str:
        """Return the name that a brief uses. It holds no run's id, so that a repeated run sends the same requests."""
        return f"g{self.number}" if self.number else self.program.name

    @property
    def scored(self) -> bool:
        return self.evaluation is not None and self.evaluation.scored

    @property
    def score(self) -> float | None:
        return self.evaluation.score if self.evaluation else None

    @property
    def status(self) -> str:
        return "running" if self.evaluation is None or self.evaluation.under_way else self.evaluation.status


class Generation(models.Model):
    class State(models.TextChoices):
        ROTATING = "rotating", "trying the parent on fresh cases"
        REFLECTING = "reflecting", "writing a patch"
        AWAITING = "awaiting", "waiting for a patch"
        REVIEW = "review", "waiting for review"
        CHECKING = "checking", "checking the approved patch"
        SCREENING = "screening", "trying the child on the same fresh cases"
        SCORING = "scoring", "scoring the child"
        CONFIRMING = "confirming", "confirming a new leader on fresh cases"
        CONCLUDED = "concluded", "waiting for earlier generations"
        DONE = "done", "done"

    class Outcome(models.TextChoices):
        SCORED = "scored", "scored"
        STOPPED = "stopped", "stopped early"
        INVALID = "invalid", "failed"
        NOT_MEASURED = "not_measured", "not measured"
        DISCARDED = "discarded", "no working patch"
        REJECTED = "rejected", "rejected"
        SCREENED_OUT = "screened_out", "no better on fresh cases"
        EXHAUSTED = "exhausted", "nothing left to try"
        ABANDONED = "abandoned", "abandoned"

    run = models.ForeignKey(Run, models.CASCADE, related_name="generations")
    number = models.IntegerField()
    horizon = models.IntegerField()  # it sees the generations up to this one
    manual = models.BooleanField(default=False)  # a person wrote its child, so it uses none of the run's count
    state = models.CharField(max_length=20, choices=State.choices)
    outcome = models.CharField(max_length=20, choices=Outcome.choices, default="")
    note = models.TextField(default="")
    parent = models.ForeignKey(Candidate, models.CASCADE, related_name="+")  # of its brief; a patch may name another
    parent_chosen = models.BooleanField(default=False)  # by a person, so no patch may name another
    partner = models.ForeignKey(Candidate, models.SET_NULL, null=True, related_name="+")  # shown too, to be merged in
    passed_over = models.JSONField(default=list)  # parents on which the reflector had nothing left to try
    rotating = models.ForeignKey(Evaluation, models.SET_NULL, null=True, related_name="+")
    screening = models.ForeignKey(Evaluation, models.SET_NULL, null=True, related_name="+")
    child = models.OneToOneField(Candidate, models.SET_NULL, null=True, related_name="generation")
    challenge = models.ForeignKey(Evaluation, models.SET_NULL, null=True, related_name="+")  # the child, on fresh cases
    defence = models.ForeignKey(Evaluation, models.SET_NULL, null=True, related_name="+")  # the leader, on the same
    leader = models.ForeignKey(Candidate, models.SET_NULL, null=True, related_name="+")  # once it is done

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_generation_a_number")]

    def __str__(self) -> str:
        return f"Generation {self.number}"

    @property
    def failed(self) -> bool:
        return self.outcome in (self.Outcome.INVALID, self.Outcome.NOT_MEASURED, self.Outcome.DISCARDED)


class Patch(Owned):
    """One answer of the reflector's, and what people decided about it."""

    class Status(models.TextChoices):
        FAILED = "failed", "failed its checks"
        CHECKED = "checked", "checked"
        WAITING = "waiting", "waiting for review"
        APPROVED = "approved", "approved"
        REJECTED = "rejected", "rejected"
        REVISE = "revise", "sent back for revision"
        WITHDRAWN = "withdrawn", "withdrawn"

    generation = models.ForeignKey(Generation, models.CASCADE, related_name="patches")
    named_parent = models.ForeignKey(Candidate, models.CASCADE, null=True, related_name="+")  # None is the brief's
    status = models.CharField(max_length=20, choices=Status.choices, db_index=True)
    writer = models.CharField(max_length=200)
    title = models.CharField(max_length=200)
    diagnosis = models.TextField()
    text = models.TextField()
    source = models.TextField(default="")  # the parent's, patched
    error = models.TextField(default="")
    warnings = models.JSONField(default=list)
    flags = models.JSONField(default=list)
    stages = models.JSONField(default=list)
    rehearsal = models.JSONField(default=dict)  # see evolution.search.experiments.contrast.before_review
    untried = models.BooleanField(default=False)  # there was no sandbox, so its trial run waits for its approval
    deadline = models.DateTimeField(null=True)
    decided_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)
    reason = models.TextField(default="")
    edited_source = models.TextField(default="")
    original_title = models.CharField(max_length=200, default="")  # the reflector's, where a person gave another

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("patch", args=[self.pk])

    @property
    def members_only(self) -> bool:
        return self.generation.run.members_only

    @property
    def parent(self) -> Candidate:
        return self.named_parent or self.generation.parent

    @property
    def partner(self) -> Candidate | None:
        """Return the other program of a merge. A patch that names a third program merges nothing."""
        drawn, partner = self.generation.parent, self.generation.partner
        if self.parent == partner:
            return drawn
        return partner if self.parent == drawn else None

    @property
    def sent_back(self) -> bool:
        """Say whether the patch failed only because its rehearsal was clearly worse than its parent's."""
        return self.status == self.Status.FAILED and bool(self.rehearsal.get("clearly_worse"))

    @property
    def called_off(self) -> bool:
        """Say whether the patch was approved, but its run was ended before its score."""
        return self.status == self.Status.APPROVED and self.generation.outcome == Generation.Outcome.ABANDONED

    def keep(self) -> None:
        """Save the patch, and attach the tool steps that led to it."""
        self.save()
        self.generation.steps.filter(patch=None).update(patch=self)

    @property
    def final_source(self) -> str:
        return self.edited_source or self.source


class ToolStep(models.Model):
    """One use of a tool, by a reflector on its way to a patch."""

    generation = models.ForeignKey(Generation, models.CASCADE, related_name="steps", db_index=False)
    patch = models.ForeignKey(Patch, models.SET_NULL, null=True, related_name="steps")  # once it is proposed
    key = models.CharField(max_length=80)
    tool = models.CharField(max_length=100)
    arguments = models.JSONField()
    result = models.TextField()
    failed = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["generation", "key"], name="one_step_a_key")]

    def __str__(self) -> str:
        return self.tool


class FinalTest(models.Model):
    """The baseline, the best program and no memory at all, on the same sealed cases."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="tests")
    baseline = models.ForeignKey(Evaluation, models.CASCADE, related_name="+")
    best = models.ForeignKey(Evaluation, models.CASCADE, related_name="+")
    floor = models.ForeignKey(Evaluation, models.CASCADE, related_name="+")
    seed = models.ForeignKey(Evaluation, models.CASCADE, null=True, related_name="+")  # where a baseline was named
    # The baseline under the best program's instructions, where those differ. A stored test may have neither.
    reworded = models.ForeignKey(Evaluation, models.CASCADE, null=True, related_name="+")
    same_instructions = models.BooleanField(default=False)
    references = models.ManyToManyField(Evaluation, related_name="+")  # known designs, for scale
    uses = models.IntegerField()  # of the test set, this one included
    left_out = models.IntegerField(default=0)  # sealed cases that had been open in the team
    concluded = models.BooleanField(default=False)
    stored_gain = models.JSONField(null=True)  # None again once lost cases are retried

    def __str__(self) -> str:
        return f"Final test of {self.run}"

    @property
    def best_seed(self) -> Evaluation:
        return self.seed or self.baseline

    @property
    def gain(self) -> Interval | None:
        if self.stored_gain:
            return Interval(**self.stored_gain)
        return self.best.gain_over(self.baseline) if self.best.scored and self.baseline.scored else None

    @property
    def seen(self) -> int:
        """Return how many of the test's cases had been open."""
        return self.best.seen

    @property
    def proven(self) -> bool:
        return (gain := self.gain) is not None and gain.sign > 0 and not self.seen

    @property
    def memory_gain(self) -> Interval | None:
        """Return the gain with the same instructions on both sides, which is that of the recall alone."""
        if self.same_instructions:
            return self.gain
        if self.reworded and self.reworded.scored and self.best.scored:
            return self.best.gain_over(self.reworded)
        return None

    @property
    def memory_proven(self) -> bool:
        """Say whether the best program beats the baseline under both sets of instructions.

        Instructions that are written for one program's recall can ruin another's, and that proves nothing.
        """
        return self.proven and (gain := self.memory_gain) is not None and gain.sign > 0

    @property
    def evaluations(self) -> list[Evaluation]:
        references = self.references.order_by("pk")
        tested = [self.baseline, self.best, self.floor, self.best_seed, *references, self.reworded]
        return list(dict.fromkeys(filter(None, tested)))


class Event(models.Model):
    """A line of a run's timeline."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="events")
    at = models.DateTimeField(auto_now_add=True)
    kind = models.CharField(max_length=20)  # progress, state, decision or steering
    text = models.TextField()
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    reason = models.TextField(default="")
    link = models.CharField(max_length=200, default="")

    def __str__(self) -> str:
        return self.text
