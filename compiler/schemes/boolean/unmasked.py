"""`none`: one share and no protection, as the baseline for costs and for leakage."""

from maskc.compiler.schemes.boolean.share_wise import BooleanScheme
from maskc.compiler.schemes.scheme import Rule
from maskc.core.gadget import Gadget
from maskc.core.task import Job, Task


class Unmasked(BooleanScheme):
    name = "none"
    orders = range(32)  # accepted and ignored, so that only the scheme's flag has to change
    packs_words = True
    native_jobs = frozenset(Job)

    @property
    def shares(self) -> int:
        return 1

    @property
    def rule(self) -> Rule:
        return Rule.UNMASKED

    def define(self, task: Task) -> Gadget:
        if task.job is Job.REFRESH:
            return self.trace("refresh", task, lambda builder, a: a)
        return super().define(task)
