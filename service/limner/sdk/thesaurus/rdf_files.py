"""Parses RDF files with Oxigraph, after checking the limits that it does not enforce.

Oxigraph has no HTTP client here, so it loads neither a remote context nor an external entity.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from xml.parsers import expat

import numpy as np
from pyoxigraph import Quad, RdfFormat, parse

from limner import limits

BASE_IRI = "http://relative.invalid/"
"""The base of relative IRIs. It is constant, so that they do not depend on the file's path."""
RDF_FORMATS = {
    "turtle": RdfFormat.TURTLE,
    "n-triples": RdfFormat.N_TRIPLES,
    "rdf-xml": RdfFormat.RDF_XML,
    "json-ld": RdfFormat.JSON_LD,
}
_ENTITY_DECLARATION = re.compile(
    rb"""<!ENTITY(?:\s+([\w.-]{1,100})\s+(?:"([^"<]*)"|'([^'<]*)')\s*>)?"""
)
_ENTITY_REFERENCE = re.compile(rb"&([\w.-]{1,100});")
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)
_NON_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_NESTING_ERROR = f"it is nested more than {limits.MAX_RDF_NESTING_DEPTH} levels deep"


def iter_quads(content: bytes, file_format: str) -> Iterator[Quad]:
    """Yield the statements of `content`. Raises ValueError if it is invalid or past a limit."""
    content = content.removeprefix(codecs.BOM_UTF8)
    # Raises UnicodeDecodeError, which has a clearer message than the parser's.
    content.decode()
    if file_format == "rdf-xml":
        _validate_entities(content)
        _validate_xml(content)
    elif file_format == "json-ld":
        _validate_json_depth(content)
    try:
        # Published thesauri have IRIs with spaces, and private language tags.
        yield from parse(content, RDF_FORMATS[file_format], base_iri=BASE_IRI, lenient=True)
    except SyntaxError as error:
        if "remote context" in str(error):
            raise ValueError(
                "its @context is a URL, and Limner fetches nothing for a vocabulary. "
                "Put the context in the file, or export the thesaurus as Turtle"
            ) from error
        raise ValueError(f"it is not valid {RDF_FORMATS[file_format].name} ({error})") from error


def _validate_entities(content: bytes) -> None:
    """Allow only entities that abbreviate a short text, as for namespaces.

    The whole file is searched, because Oxigraph also reads declarations inside comments.
    """
    lengths: dict[bytes, int] = {}
    for declaration in _ENTITY_DECLARATION.finditer(content):
        name, value = declaration[1], declaration[2] or declaration[3] or b""
        if not name:
            raise ValueError("it declares an external or a parameter entity, which is not allowed")
        length = len(value) + sum(lengths.get(ref, 0) for ref in _ENTITY_REFERENCE.findall(value))
        lengths[name] = max(length, lengths.get(name, 0))
        if length > limits.MAX_XML_ENTITY_CHARACTERS:
            raise ValueError(
                f"its entity {name.decode()} expands to more than "
                f"{limits.MAX_XML_ENTITY_CHARACTERS:,} characters"
            )
    if lengths:
        counts = Counter(match[1] for match in _ENTITY_REFERENCE.finditer(content))
        expanded_bytes = sum(length * counts[name] for name, length in lengths.items())
        if len(content) + expanded_bytes > limits.MAX_VOCABULARY_BYTES:
            raise ValueError(
                f"its entities expand it to more than {limits.MAX_VOCABULARY_BYTES // 2**20} MB"
            )


def _validate_xml(content: bytes) -> None:
    """Check that the document is well-formed. Oxigraph accepts a truncated one."""
    depth = 0

    def start_element(*_: object) -> None:
        nonlocal depth
        depth += 1
        if depth > limits.MAX_RDF_NESTING_DEPTH:
            raise ValueError(_NESTING_ERROR)

    def end_element(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser = expat.ParserCreate()
    parser.StartElementHandler = start_element
    parser.EndElementHandler = end_element
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML ({error})") from error


def _validate_json_depth(content: bytes) -> None:
    """Limit the nesting, for which Oxigraph needs quadratic time and memory."""
    brackets = _JSON_STRING.sub(b"", content).translate(None, _NON_BRACKETS)
    steps = np.where(
        np.isin(np.frombuffer(brackets, np.uint8), list(b"[{")), np.int8(1), np.int8(-1)
    )
    if steps.cumsum(dtype=np.int32).max(initial=0) > limits.MAX_RDF_NESTING_DEPTH:
        raise ValueError(_NESTING_ERROR)
