"""Orders types so that each is defined before it is needed."""

import re
from collections.abc import Callable, Iterator

from generator.model import Alias, D, Record
from generator.writer.merge import Merged


def aliases_in_order(aliases: list[Merged[Alias]]) -> list[Merged[Alias]]:
    return _sorted(aliases, lambda alias: iter(re.findall(r"\w+", alias.type)))


def records_in_order(
    records: list[Merged[Record]], aliases: list[Merged[Alias]]
) -> list[Merged[Record]]:
    """Every record is declared ahead, so only a member held by value orders two of them."""
    meanings = {a.newest.name: [form.type for form in a.forms.values()] for a in aliases}

    def held_by_type(type_: str) -> Iterator[str]:
        if "*" not in type_:
            for name in re.findall(r"(?<!:)\b\w+", type_):
                yield name
                for meaning in meanings.get(name, ()):
                    yield from held_by_type(meaning)

    def held(record: Record) -> Iterator[str]:
        for field in record.fields:
            yield from held(field.record) if field.record else held_by_type(field.type)

    return _sorted(records, held)


def _sorted(items: list[Merged[D]], needs: Callable[[D], Iterator[str]]) -> list[Merged[D]]:
    waiting = {item.newest.name: item for item in items}
    result = []

    def place(name: str) -> None:
        if item := waiting.pop(name, None):
            for form in item.forms.values():
                for needed in needs(form):
                    place(needed)
            result.append(item)

    for name in list(waiting):
        place(name)
    return result
