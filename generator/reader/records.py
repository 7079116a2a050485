"""Reads a struct or union, and makes sure that its fields alone reproduce its layout."""

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Type, TypeKind

from generator.model import Field, Record
from generator.reader.spelling import Speller, keyword
from generator.reader.unit import inexpressible

RECORDS = (CursorKind.STRUCT_DECL, CursorKind.UNION_DECL)


def read_record(cursor: Cursor, speller: Speller) -> Record:
    _require_plain(cursor)
    fields = []
    end, natural_alignment = 0, 1
    for member in cursor.type.get_fields():
        field = _read_field(member, speller)
        alignment = member.type.get_canonical().get_align()
        start = 0 if cursor.kind == CursorKind.UNION_DECL else -(-end // alignment) * alignment
        if field.offset != start or alignment > cursor.type.get_align():
            raise inexpressible(member, "it is packed or specially aligned")
        end = start + member.type.get_size()
        natural_alignment = max(natural_alignment, alignment)
        fields.append(field)
    return Record(
        name=_name(cursor),
        keyword=keyword(cursor),
        size=cursor.type.get_size(),
        alignment=cursor.type.get_align(),
        over_aligned=cursor.type.get_align() > natural_alignment,
        fields=tuple(fields),
    )


def _name(cursor: Cursor) -> str:
    return str(cursor.spelling) if cursor.spelling.isidentifier() else ""


def _element(member: Cursor) -> tuple[Type, str]:
    """The member's type, split into that of its elements and its array bounds, if it has any."""
    element, bounds = member.type.get_canonical(), ""
    while element.kind == TypeKind.CONSTANTARRAY:
        element, bounds = element.element_type, f"{bounds}[{element.element_count}]"
    return element, bounds


def _require_plain(record: Cursor) -> None:
    """Constructors and conversions are let through: they do not change how a value is passed."""
    held = [_element(member)[0].get_declaration() for member in record.type.get_fields()]
    for child in record.get_children():
        if child.kind in (CursorKind.CXX_BASE_SPECIFIER, CursorKind.DESTRUCTOR) or (
            child.is_virtual_method() or child.is_copy_constructor() or child.is_move_constructor()
        ):
            raise inexpressible(child, f"`{record.spelling}` is not a C struct")
        if child.kind == CursorKind.ENUM_DECL or (
            child.kind in RECORDS and child.is_definition() and held.count(child) != 1
        ):
            raise inexpressible(child, "it is defined inside another type, and not for one field")


def _read_field(member: Cursor, speller: Speller) -> Field:
    if member.is_bitfield():
        raise inexpressible(member, "it is a bit-field")
    if member.access_specifier != AccessSpecifier.PUBLIC:
        raise inexpressible(member, "it is not public")
    name, offset = _name(member), member.get_field_offsetof() // 8
    element, bounds = _element(member)
    inner = element.get_declaration()
    if element.kind == TypeKind.RECORD and inner.semantic_parent == member.semantic_parent:
        return Field(name=name, type=bounds, offset=offset, record=read_record(inner, speller))
    return Field(name=name, type=speller.spell(member.type, member), offset=offset)
