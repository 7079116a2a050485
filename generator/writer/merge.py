"""Merges a library's toolkits, so that what they share is written once.

Every name is declared whichever toolkit a program is built with. Where a name has several forms,
the preprocessor picks that of the nearest known toolkit.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic

from generator.model import D, Function, History, Version


@dataclass(frozen=True)
class Merged(Generic[D]):
    """One name across toolkits."""

    forms: dict[Version, D]  # For every known toolkit, oldest first.
    since: Version | None  # Set if an older toolkit lacks it.
    until: Version | None  # Set if a newer toolkit lacks it.

    @property
    def newest(self) -> D:
        return next(reversed(self.forms.values()))

    @property
    def note(self) -> str:
        """A comment to end a line with, or nothing if every toolkit has the name."""
        if self.since and self.until:
            return f"  // CUDA {self.since} to {self.until}."
        if self.since:
            return f"  // Since CUDA {self.since}."
        return f"  // Until CUDA {self.until}." if self.until else ""


def merged(history: History, kind: type[D]) -> list[Merged[D]]:
    """Every declaration of one kind, ordered by name."""
    versions = sorted(history)
    result = []
    for name in sorted({name for api in history.values() for name in api.of(kind)}):
        own = {v: history[v].of(kind)[name] for v in versions if name in history[v].of(kind)}
        forms = {v: own[v if v in own else _nearest(v, own)] for v in versions}
        first, last = min(own), max(own)
        result.append(
            Merged(
                forms={v: _with_newest_names(form, own[last]) for v, form in forms.items()},
                since=first if first != versions[0] else None,
                until=last if last != versions[-1] else None,
            )
        )
    return result


def _nearest(version: Version, candidates: Iterable[Version]) -> Version:
    return min(candidates, key=lambda other: abs(other.number - version.number))


def _with_newest_names(form: D, newest: D) -> D:
    """A parameter that was only renamed is not worth a second form."""
    if isinstance(form, Function) and isinstance(newest, Function):
        same = form.signature == newest.signature
        return dataclasses.replace(form, parameters=newest.parameters) if same else form
    return form


def select(texts: dict[Version, str]) -> str:
    """Code that gives each toolkit its text, with no #if where they all agree.

    A toolkit between two known ones takes the later one's text, unless that is of a later major:
    within a major a struct only grows, so the later layout is big enough for both.
    """
    runs = [(text, list(run)) for text, run in itertools.groupby(texts, texts.__getitem__)]
    if len(runs) == 1:
        return runs[0][0]
    code = ""
    for (text, run), (_, following) in itertools.pairwise(runs):
        last, major = run[-1], following[0].major
        bound = f"< {major * 1000}" if major > last.major else f"<= {last.number}"
        code += f"#{'elif' if code else 'if'} BELAY_TOOLKIT_VERSION {bound}\n{text}"
    return f"{code}#else\n{runs[-1][0]}#endif\n"


def each_form(item: Merged[D], caller: Callable[[D], str]) -> str:
    """For templates: `{% call(form) each_form(item) %}` renders its body for every form."""
    rendered: dict[D, str] = {}
    for form in item.forms.values():
        if form not in rendered:
            rendered[form] = caller(form)
    return select({version: rendered[form] for version, form in item.forms.items()})
