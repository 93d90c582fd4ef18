"""Orders the operations of a pass that has shears, so that it needs few rounds and few tables.

A *round* works on the few wires that a kernel holds in registers. It is a run of *stages*, each a table of phases and
then shears on different wires, and of any other operations. A term may go in any table between the gates on its wires,
so only the other operations, the *jobs*, are ordered. Sets of wires and of jobs are bit masks here.
"""

import dataclasses
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .shears import Shear, Term
from .steps import Apply, Cost, Measure, Pass

#: In tables: the data movement between two rounds.
_ROUND_PRICE = 2.5

Round = tuple[list[int], list[Apply]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stage(Apply):
    """Multiplies by the phases in ``nodes``, if any, and then shears."""

    shears: tuple[Shear, ...] = ()


class Room(NamedTuple):
    """What a kernel offers."""

    registers: int  # wires
    table_wires: int  # that a table may have beside those
    #: The wires that can be in registers as the chunk is loaded, and as it is stored.
    first: Iterable[int]
    last: Iterable[int]
    tries: int
    #: Whether values stay in registers from one stage to the next. If not, each stage is a round.
    lasting: bool = True


class _Stage(NamedTuple):
    registers: int
    jobs: list[int]
    ready: int  # the jobs that are done before it


def _members(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


class _Graph:
    def __init__(self, operations: Sequence[Apply], wires: Sequence[int], room: Room) -> None:
        self.room, self._bit = room, {wire: 1 << place for place, wire in enumerate(wires)}
        self.jobs, self.terms = list[Apply](), list[Term]()
        #: For each job: the wires that it sums, the jobs that come before it, and the terms that do.
        self.sums, self.before, self.due = list[int](), list[int](), list[list[int]]()
        #: For each term, its wires and the jobs that come before it.
        self.reach, self.waits = list[int](), list[int]()
        summed_by, read_by = dict[int, int](), dict[int, int]()
        terms_on: dict[int, list[int]] = {}
        for operation in operations:
            read, before = operation.wires.values(), 0
            for wire in read:
                before |= summed_by.get(wire, 0)
            if isinstance(operation, Term):
                for wire in read:
                    terms_on.setdefault(wire, []).append(len(self.terms))
                    read_by[wire] = read_by.get(wire, 0) | before
                self.terms.append(operation)
                self.reach.append(self.mask(read))
                self.waits.append(before)
                continue
            summed, own = [target.wire for target in operation.targets], 1 << len(self.jobs)
            for wire in summed:
                before |= summed_by.get(wire, 0) | read_by.pop(wire, 0)
                summed_by[wire] = own
            for wire in read:
                read_by[wire] = read_by.get(wire, 0) | own
            self.jobs.append(operation)
            self.sums.append(self.mask(summed))
            self.before.append(before)
            self.due.append([term for wire in summed for term in terms_on.pop(wire, ())])
        self.after = [0] * len(self.jobs)
        for job, before in enumerate(self.before):
            for other in _members(before):
                self.after[other] |= 1 << job

    def mask(self, wires: Iterable[int]) -> int:
        """A symmetric tensor's pin has no bit."""
        return sum({self._bit.get(wire, 0) for wire in wires})

    def _free(self, left: int, needs: list[int], wires: int) -> list[int]:
        return [job for job in _members(left) if not (needs[job] & left or self.sums[job] & ~wires)]

    def _round(self, left: int, needs: list[int], allowed: int, worth: list[float]) -> tuple[int, int]:
        """Takes the jobs of most worth, and all that they set free on the same wires. Returns wires and jobs."""
        registers, taken = 0, 0
        while True:
            fitting = [
                job
                for job in self._free(left & ~taken, needs, allowed)
                if (registers | self.sums[job]).bit_count() <= self.room.registers
                and (self.room.lasting or not needs[job] & taken)
            ]
            if not fitting:
                return registers, taken
            # A job that has waited for this round needs a table of its own.
            job = max(fitting, key=lambda n: (not self.sums[n] & ~registers, worth[n] - bool(needs[n] & taken)))
            registers, taken = registers | self.sums[job], taken | 1 << job

    def rounds(self, noise: random.Random, spread: float) -> list[tuple[int, int]]:
        """The longest chains go first. The rounds at both ends make use of the wires that are there anyway."""
        count = len(self.jobs)
        heights, depths = [0.0] * count, [0.0] * count
        for job in range(count):
            depths[job] = 1 + max(map(depths.__getitem__, _members(self.before[job])), default=0)
            heights[~job] = 1 + max(map(heights.__getitem__, _members(self.after[~job])), default=0)
        heights, depths = ([x + spread * noise.random() for x in own] for own in (heights, depths))
        left = (1 << count) - 1
        rounds = [self._round(left, self.before, self.mask(self.room.first), heights)]
        left &= ~rounds[0][1]
        last = self._round(left, self.after, self.mask(self.room.last), depths)
        left &= ~last[1]
        while left:
            rounds.append(self._round(left, self.before, -1, heights))
            left &= ~rounds[-1][1]
        return [*rounds, last] if len(rounds) > 1 or last[1] else rounds

    def stages(self, rounds: list[tuple[int, int]]) -> list[list[_Stage]]:
        """For each round. A stage is shears, or one other job. The very last is empty, for the terms that are left."""
        found, done = list[list[_Stage]](), 0
        for registers, left in rounds:
            found.append([])
            while free := self._free(left, self.before, -1):
                jobs = [job for job in free if not isinstance(self.jobs[job], Shear)][:1] or free
                found[-1].append(_Stage(registers, jobs, done))
                done |= sum(1 << job for job in jobs)
                left &= ~done
        found[-1].append(_Stage(rounds[-1][0], [], done))
        return found

    def _grouped(self, terms: Iterable[int], registers: int) -> list[tuple[int, list[int]]]:
        tables: list[tuple[int, list[int]]] = []
        for term in terms:
            for number, (wires, members) in enumerate(tables):
                if self._fits(wires, self.reach[term], registers):
                    members.append(term)
                    tables[number] = wires | self.reach[term], members
                    break
            else:
                tables.append((self.reach[term], [term]))
        return tables

    def _fits(self, wires: int, more: int, registers: int) -> bool:
        return not more & ~(wires | registers) or ((wires | more) & ~registers).bit_count() <= self.room.table_wires

    def tables(self, stages: list[_Stage]) -> list[list[list[int]]]:
        """For each stage, the terms of each of its tables. The last takes in later terms where that spares a table."""
        due = [[term for job in stage.jobs for term in self.due[job]] for stage in stages[:-1]]
        due.append([*range(len(self.terms))])
        found, left = [], set(range(len(self.terms)))
        for number, (registers, _, ready) in enumerate(stages):
            tables = self._grouped([term for term in dict.fromkeys(due[number]) if term in left], registers)
            left.difference_update(due[number])
            found.append([members for _, members in tables])
            wires, members = tables[-1] if tables else (0, [])
            for later in range(number + 1, len(stages)) if tables else ():
                wanted, taken, rest = [term for term in dict.fromkeys(due[later]) if term in left], [], []
                for term in wanted:
                    may = not (self.terms[term].late or self.waits[term] & ~ready)
                    if may and self._fits(wires, self.reach[term], registers):
                        wires |= self.reach[term]
                        taken.append(term)
                    else:
                        rest.append(term)
                counts = [len(self._grouped(terms, stages[later].registers)) for terms in (rest, wanted)]
                if counts[0] < counts[1]:
                    members += taken
                    left.difference_update(taken)
                if rest:
                    break
        return found

    def operations(self, stage: _Stage, tables: list[list[int]]) -> Iterator[Apply]:
        jobs = [self.jobs[job] for job in stage.jobs]
        shears = tuple(job for job in jobs if isinstance(job, Shear))
        for number, table in enumerate(tables or [[]] * bool(shears), 1):
            terms = [self.terms[term] for term in table]
            wires = {label: wire for term in terms for label, wire in term.wires.items()}
            yield Stage(tuple(term.nodes[0] for term in terms), wires, shears=shears * (number >= len(tables)))
        yield from () if shears else jobs


def has_shears(operations: Iterable[object]) -> bool:
    return any(isinstance(operation, Shear | Term | Measure) for operation in operations)


def _add_measures(rounds: list[Round], measures: Sequence[Measure]) -> None:
    """Puts in as few as serve all their costs. Each comes just after a job, or first: before any stage's scaling."""
    places, since, until = [(rounds[0][1], 0)], dict[int | None, int](), dict[int, int]()
    for _, members in rounds:
        for after, operation in enumerate(members, 1):
            jobs = operation.shears if isinstance(operation, Stage) else (operation,)
            for _, summed, new in (target for job in jobs for target in job.targets):
                until[summed], since[new] = len(places) - 1, len(places)
            places += [(members, after)] * bool(jobs)
    costs, gathered = [cost for measure in measures for cost in measure.costs], dict[int, list[Cost]]()
    lasts = [min([len(places) - 1, *(until.get(label, len(places)) for label in cost.wires)]) for cost in costs]
    place = -1
    for last, cost in sorted(zip(lasts, costs, strict=True), key=lambda pair: pair[0]):
        if place < max([0, *(since.get(label, 0) for label in cost.wires)]):
            place = last
        gathered.setdefault(place, []).append(cost)
    for place, own in reversed(gathered.items()):
        members, after = places[place]
        members.insert(after, Measure((), {}, costs=tuple(own)))


def staged(step: Pass, operations: Sequence[Apply], room: Room) -> list[Round]:
    """A run of the step's operations in rounds, each with the wires that it sums. The first and last may be empty."""
    wires = (*step.local, *step.outer)
    graph = _Graph([operation for operation in operations if not isinstance(operation, Measure)], wires, room)
    noise, best = random.Random(0), None
    for attempt in range(room.tries):
        rounds = graph.rounds(noise, 3.0 * bool(attempt))
        stages = graph.stages(rounds)
        tables = graph.tables([stage for own in stages for stage in own])
        price = _ROUND_PRICE * len(rounds) + sum(map(len, tables)) + len(tables) / 4
        if best is None or price < best[0]:
            best = price, rounds, stages, iter(tables)
    assert best
    found = [
        (
            [wires[n] for n in _members(registers)],
            [op for stage in own for op in graph.operations(stage, next(best[3]))],
        )
        for (registers, _), own in zip(best[1], best[2], strict=True)
    ]
    if measures := [operation for operation in operations if isinstance(operation, Measure)]:
        _add_measures(found, measures)
    return found
