"""The sharp bound lies between the unbiased estimators and the other bounds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from symcrlb.kernel import definitions
from symcrlb.kernel.checker import objection
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.unbiased import Sharpest, unbiasedness
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step, Unproved
from symcrlb.theory.study import Study


def around_sharp_bound(study: Study, sharp: Quantity, others: Sequence[Quantity], domain: Domain) -> Iterator[Step]:
    for other in others:
        if other.name in ("escort_variance", "gap"):
            variance = definitions.escort_variance(*other.args[1:])
            with suppress(Unproved):
                mean, everywhere = unbiasedness(variance, sharp.args[-1], domain)
                unbiased = Algebra(mean.lhs, mean.rhs, everywhere, (study.evaluate(mean.lhs),))
                yield Sharpest(variance, sharp, domain, relation=">=", subproofs=(unbiased,))
        elif not isinstance(objection(step := Sharpest(sharp, other, domain, relation=">=")), str):
            yield step
