"""Branch and bound: the cuts by which interval arithmetic shows a sign."""

from collections import deque

from sympy import Expr

from symcrlb.expr.conditions import Sign
from symcrlb.expr.names import size
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.signs.intervals import Box, Cover, Halving, cut, enclose, signs_of

MAX_HALVINGS = 40


class Bisection(Cover):
    """`cuts` says what became of each box, in the order in which the kernel meets them."""

    def __init__(self, expr: Expr, wanted: Sign, domain: Domain) -> None:
        super().__init__(expr, wanted, domain)
        self.cost = size(expr) + sum(map(size, self.facts))  # of one box
        self.cuts: list[Halving | None] = []
        self._pending: deque[tuple[Box, int]] = deque([(self.first_box(), 0)])

    def _fails_inside(self, box: Box, share: float) -> bool:
        cuts = {symbol: cut(box[symbol], share) for symbol in self.symbols}
        cuts |= {symbol: float(round(cuts[symbol])) for symbol in self.domain.integers & cuts.keys()}
        point = {symbol: (value, value) for symbol, value in cuts.items()}
        inside = all(signs_of(enclose(fact, point)) <= sign for fact, sign in self.facts.items())
        return inside and not signs_of(enclose(self.expr, point)) & self.wanted

    def advance(self, boxes: int) -> bool | None:
        """Look at so many more boxes. True is a proof, False says that a point fails, and None that boxes remain."""
        for count in range(boxes):
            if not self._pending:
                break
            box, depth = self._pending[0]
            if self.is_covered(box):
                self.cuts.append(None)
            elif not self.symbols or depth > MAX_HALVINGS * len(self.symbols):
                return None
            elif self._fails_inside(box, (0.3, 0.45, 0.7)[count % 3]):
                return False
            else:
                symbol = self.symbols[depth % len(self.symbols)]
                self.cuts.append(place := (symbol, cut(box[symbol], 0.5)))
                self._pending.extend((half, depth + 1) for half in self.halves(box, place))
            self._pending.popleft()
        return None if self._pending else True
