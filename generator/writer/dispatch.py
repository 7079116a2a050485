"""Groups the functions that differ only in their element type."""

from collections.abc import Iterable

from generator.config import DispatchConfig


def members(config: DispatchConfig, functions: Iterable[str]) -> dict[str, dict[str, str]]:
    """From element type to {member: function}, for the families that two or more types share."""
    names = set(functions)
    infixes = [(i, e) for e, by_infix in config.elements.items() for i in by_infix]
    infixes.sort(key=lambda pair: -len(pair[0]))
    found: dict[str, dict[str, str]] = {element: {} for element in config.elements}
    for name in sorted(names):
        if config.prefer_suffix and name.endswith(config.prefer_suffix):
            continue
        for infix, element in infixes:
            if name.startswith(config.prefix + infix):
                member = config.elements[element][infix] + name[len(config.prefix + infix) :]
                preferred = name + config.prefer_suffix
                found[element][member] = preferred if preferred in names else name
                break
    return {
        element: {
            member: function
            for member, function in sorted(by_member.items())
            if member.isidentifier() and sum(member in other for other in found.values()) > 1
        }
        for element, by_member in found.items()
    }
