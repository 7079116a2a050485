"""Reads everything that a library's headers declare. What it cannot bind, it lists or refuses."""

import dataclasses
import re
from pathlib import Path

from clang.cindex import (
    AvailabilityKind,
    Cursor,
    CursorKind,
    Diagnostic,
    LinkageKind,
    Type,
    TypeKind,
)

from generator import config as configs
from generator.config import Config
from generator.model import (
    Alias,
    Api,
    Declaration,
    Enum,
    Enumerator,
    Function,
    Omitted,
    Parameter,
    Release,
    StatusValue,
)
from generator.reader import macros, unit
from generator.reader.records import RECORDS, read_record
from generator.reader.spelling import Speller, real_path, trace_form
from generator.reader.unit import inexpressible
from generator.toolkit import Toolkit


def read_library(config: Config, toolkit: Toolkit) -> Api:
    api = _Reader(config, toolkit).read(define="")
    if not api.of(Function):
        raise config.error("headers", "these declare no function; `also_bind` the files that do")
    if config.renaming_define:
        symbols = {function.symbol for function in api.of(Function).values()}
        renamed = _Reader(config, toolkit).read(define=config.renaming_define)
        for function in renamed.of(Function).values():
            if function.symbol not in symbols:
                api.add(
                    dataclasses.replace(
                        function, name=function.symbol, define=config.renaming_define
                    )
                )
    return api


def _headers(config: Config, toolkit: Toolkit) -> list[Path]:
    paths = []
    for name in config.files:
        path = toolkit.header(name)
        if path is None:
            folders = ", ".join(map(str, toolkit.include_path[:-1]))
            raise config.error(name, f"there is no {name} in {folders}")
        paths.append(path)
    return paths


class _Reader:
    def __init__(self, config: Config, toolkit: Toolkit) -> None:
        self._config, self._toolkit = config, toolkit
        self._api = Api()
        self._headers = _headers(config, toolkit)
        self._own = {real_path(path) for path in self._headers}
        used = (path for n in config.uses for path in _headers(configs.related(config, n), toolkit))
        self._speller = Speller(self._api, self._own, {real_path(path) for path in used})
        self._inline: set[str] = set()
        self._status = ""

    def read(self, define: str) -> Api:
        defined = macros.definitions(self._headers)
        version = self._config.version
        probes = f"typedef {self._config.status.type} belay_status;\n"
        probes += macros.value_probe("_major", version.major)
        probes += macros.value_probe("_minor", version.minor) + macros.probes(defined)
        parsed = unit.parse(self._config, self._toolkit, probes, define)

        cursors = [(cursor, unit.file_of(cursor)) for cursor in unit.top_level(parsed.cursor)]
        failed = {d.location.line for d in parsed.diagnostics if d.severity >= Diagnostic.Error}
        answers = macros.Answers((c for c, file in cursors if file == unit.MAIN_FILE), failed)
        self._require_included({real_path(each.include.name) for each in parsed.get_includes()})
        self._read_status(answers.type("belay_status"))
        for cursor, file in cursors:
            if real_path(file) in self._own and not self._ignores(cursor.spelling):
                self._declaration(cursor)
        for name in self._inline - set(self._api.of(Function)):
            self._api.add(Omitted(name=name, reason="an inline function, which has no symbol"))

        wanted = {
            name: text
            for name, text in defined.items()
            if answers.expansion(name) and not self._ignores(name)
        }
        macros.read_macros(wanted, answers, self._api, self._speller)
        self._release(answers)
        return self._api

    def _ignores(self, name: str) -> bool:
        ignored = any(re.fullmatch(pattern, name) for pattern in self._config.ignore)
        if ignored and name.isidentifier():
            self._api.add(Omitted(name=name, reason="ignored by the config"))
            return True
        return False

    def _require_included(self, included: set[str]) -> None:
        for name, path in zip(self._config.files, self._headers, strict=True):
            if real_path(path) not in included:
                raise self._config.error(name, f"none of `headers` includes {name}")

    def _read_status(self, type_: Type | None) -> None:
        name = self._config.status.type
        if type_ is None or type_.kind != TypeKind.ENUM or type_.get_size() != 4:
            raise self._config.error(name, f"the headers have no int-sized enum `{name}`")
        self._status = type_.spelling
        for child in type_.get_declaration().get_children():
            if child.kind == CursorKind.ENUM_CONSTANT_DECL:
                self._api.add(StatusValue(name=child.spelling, value=child.enum_value))
        if all(status.value for status in self._api.of(StatusValue).values()):
            raise self._config.error(name, f"`{name}` has no enumerator 0 to mean success")

    def _release(self, answers: macros.Answers) -> None:
        major, minor = answers.value("_major"), answers.value("_minor")
        if major is None or minor is None:
            raise self._config.error("major", "the headers give `version` no value")
        self._api.add(Release(name=self._config.name, major=major, minor=minor))

    def _add(self, cursor: Cursor, declaration: Declaration) -> None:
        if cursor.availability == AvailabilityKind.DEPRECATED:
            declaration = dataclasses.replace(declaration, deprecated=True)
        self._api.add(declaration)

    def _declaration(self, cursor: Cursor) -> None:
        kind = cursor.kind
        if kind == CursorKind.FUNCTION_DECL:
            self._function(cursor)
        elif kind == CursorKind.ENUM_DECL:
            self._enum(cursor)
        elif kind in RECORDS:
            # A record with no definition or no name is dealt with where it is used.
            if cursor.is_definition() and cursor.spelling.isidentifier():
                self._add(cursor, read_record(cursor, self._speller))
        elif kind in (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL):
            type_ = self._speller.spell(cursor.underlying_typedef_type, cursor, by_value=False)
            if type_ != cursor.spelling:
                self._add(cursor, Alias(name=cursor.spelling, type=type_))
        elif kind != CursorKind.STATIC_ASSERT and (cursor.spelling or any(cursor.get_children())):
            what = kind.name.lower().replace("_", " ")
            raise inexpressible(cursor, f"a {what} is no function or C type; list it in `ignore`")

    def _function(self, cursor: Cursor) -> None:
        if cursor.linkage == LinkageKind.INTERNAL or cursor.is_function_inlined():
            self._inline.add(cursor.spelling)
            return
        if cursor.mangled_name != cursor.spelling:
            raise inexpressible(cursor, 'it is not a plain extern "C" symbol')
        if cursor.type.get_canonical().is_function_variadic():
            raise inexpressible(cursor, "it is variadic; list it in `ignore`")
        parameters = tuple(
            Parameter(
                type=self._speller.parameter(each.type, cursor),
                name=each.spelling or f"argument{index}",
                form=trace_form(each.type),
            )
            for index, each in enumerate(cursor.get_arguments())
        )
        function = Function(
            name=cursor.spelling,
            symbol=cursor.spelling,
            result=self._speller.spell(cursor.result_type, cursor),
            returns_status=cursor.result_type.get_canonical().spelling == self._status,
            parameters=parameters,
        )
        self._add(cursor, function)

    def _enum(self, cursor: Cursor) -> None:
        if cursor.is_scoped_enum():
            raise inexpressible(cursor, "it is a scoped enum")
        name = cursor.spelling if cursor.spelling.isidentifier() else ""
        self._add(cursor, Enum(name=name, size=cursor.type.get_size()))
        for child in cursor.get_children():
            if child.kind == CursorKind.ENUM_CONSTANT_DECL:
                self._add(child, Enumerator(name=child.spelling, enum=name, value=child.enum_value))
