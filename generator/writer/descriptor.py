"""Works out what the loader and Status need to know about a library."""

import re
from dataclasses import dataclass

from generator import config as configs
from generator.config import Config
from generator.model import Function, History, Release, StatusValue, Version
from generator.writer.merge import Merged, merged

_ANY_MINOR = 999


@dataclass(frozen=True)
class Expected:
    """The releases of a library that a program built with one toolkit may load."""

    release: Release
    lowest_minor: int
    highest_minor: int
    soname: str
    other_sonames: tuple[str, ...]
    companion_soname: str


def expected(config: Config, history: History) -> dict[Version, Expected]:
    """Where two CUDA majors share the library's major, its minor tells them apart."""
    releases = {v: history[v].of(Release)[config.name] for v in sorted(history)}
    majors = {release.major for release in releases.values()}
    sonames = {major: config.soname.format(major=major) for major in sorted(majors)}
    companion = config.same_version_as and configs.related(config, config.same_version_as).soname
    result = {}
    for version, release in releases.items():
        minors = {v: r.minor for v, r in releases.items() if r.major == release.major}
        own = [minor for v, minor in minors.items() if v.major == version.major]
        older = [m for v, m in minors.items() if v.major < version.major and m < min(own)]
        newer = [m for v, m in minors.items() if v.major > version.major and m > max(own)]
        soname = sonames[release.major]
        result[version] = Expected(
            release=release,
            lowest_minor=max(older, default=-1) + 1,
            highest_minor=min(newer, default=_ANY_MINOR + 1) - 1,
            soname=soname,
            other_sonames=tuple(other for other in sonames.values() if other != soname),
            companion_soname=companion.format(major=release.major),
        )
    return result


def statuses(config: Config, history: History) -> list[tuple[Merged[StatusValue], str]]:
    """Each status with its ErrorCode, ordered by value."""
    values = sorted(merged(history, StatusValue), key=lambda item: item.newest.value)
    codes: dict[str, str] = {}
    for code, patterns in config.status.codes.items():
        for pattern in patterns:
            names = [v.newest.name for v in values if re.fullmatch(pattern, v.newest.name)]
            if not names:
                raise config.error(pattern, f"`{pattern}` matches no {config.status.type}")
            codes.update(dict.fromkeys(names, code))
    return [(value, codes.get(value.newest.name, "kVendorFailure")) for value in values]


def injected_status(config: Config, table: list[tuple[Merged[StatusValue], str]]) -> int:
    """The config's choice, or else the lowest failure."""
    wanted = config.status.injected
    for status, _ in table:
        if status.newest.value and wanted in ("", status.newest.name):
            return status.newest.value
    raise config.error(wanted, f"{config.status.type} has no failure `{wanted}`")


def named_function(
    config: Config, functions: list[Merged[Function]], name: str, forms: list[str]
) -> Function | None:
    """The function that the config names, whose parameters must match one of the patterns."""
    if not name:
        return None
    for function in (item.newest for item in functions if item.newest.name == name):
        shape = " ".join(parameter.form for parameter in function.parameters)
        if any(re.fullmatch(form, shape) for form in forms):
            return function
        raise config.error(name, f"`{name}` is {function.signature}, which does not fit this key")
    raise config.error(name, f"the headers declare no function `{name}`")
