"""Extracts the concepts of a SKOS thesaurus, including SKOS-XL labels and common extensions."""

from collections import defaultdict
from collections.abc import Iterable

from pyoxigraph import BlankNode, Literal, NamedNode, Quad

from limner.sdk.thesaurus.concepts import (
    Concept,
    ReadingReport,
    TaggedText,
    convert_to_uri,
    validate_concept_count,
)
from limner.sdk.thesaurus.conversion import GUIDE_TERM_EXCLUSION
from limner.sdk.thesaurus.rdf_files import BASE_IRI

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xl": "http://www.w3.org/2008/05/skos-xl#",
    "iso": "http://purl.org/iso25964/skos-thes#",
    "gvp": "http://vocab.getty.edu/ontology#",
    "mads": "http://www.loc.gov/mads/rdf/v1#",
    "openskos": "http://openskos.org/xmlns#",
}


def _expand_names(names: str) -> frozenset[str]:
    pairs = (name.split(":") for name in names.split())
    return frozenset(_NAMESPACES[prefix] + local_name for prefix, local_name in pairs)


_PREDICATES_BY_PROPERTY = {
    "type": "rdf:type",
    "preferred": "skos:prefLabel xl:prefLabel",
    "alternative": "skos:altLabel xl:altLabel",
    "label": "rdfs:label",
    "text": "xl:literalForm rdf:value",
    "scope_note": "skos:scopeNote",
    "definition": "skos:definition",
    "note": "skos:note",
    "notation": "skos:notation",
    "scheme": "skos:inScheme skos:topConceptOf",
    "status": "owl:deprecated openskos:status",
    "broader": "skos:broader gvp:broader gvp:broaderPreferred iso:broaderGeneric "
    "iso:broaderPartitive iso:broaderInstantial iso:superOrdinate",
    "narrower": "skos:narrower gvp:narrower iso:narrowerGeneric iso:narrowerPartitive "
    "iso:narrowerInstantial iso:subordinateArray skos:member",
}
_PROPERTIES_BY_PREDICATE = {
    NamedNode(iri): name
    for name, predicates in _PREDICATES_BY_PROPERTY.items()
    for iri in _expand_names(predicates)
}
_CONCEPT_TYPES = _expand_names("skos:Concept gvp:Concept")
_SCHEME_TYPES = _expand_names("skos:ConceptScheme owl:Ontology")
_LABEL_TYPES = _expand_names("xl:Label")
_GROUP_TYPES = _expand_names(
    "skos:Collection skos:OrderedCollection iso:ThesaurusArray iso:ConceptGroup "
    "gvp:GuideTerm gvp:Hierarchy gvp:Facet"
)
_DEPRECATED_TYPES = _expand_names(
    "gvp:ObsoleteSubject mads:DeprecatedAuthority owl:DeprecatedClass"
)
_DEPRECATED_STATUSES = {"true", "1", "deleted", "obsolete", "rejected", "redirected", "expired"}
_BLANK_NODE_PREFIX = "_:"

_Value = str | TaggedText
"""The key of a node, or a literal."""


def extract_concepts(quads: Iterable[Quad], report: ReadingReport) -> dict[str, Concept]:
    """Return the concepts and the groups of concepts, by IRI or blank node."""
    graph = _Graph(quads)
    has_typed_concepts = bool(graph.typed_concept_keys)
    concepts = {}
    for key in dict.fromkeys(
        [*graph.values["type"], *graph.values["preferred"], *graph.values["status"]]
    ):
        types = set(graph.list_keys("type", key))
        is_concept_or_group = not types.isdisjoint(_CONCEPT_TYPES | _GROUP_TYPES)
        if not is_concept_or_group:
            has_label = key in graph.values["preferred"]
            if not types.isdisjoint(_SCHEME_TYPES | _LABEL_TYPES) or key in graph.scheme_keys:
                continue
            if not (has_label or graph.is_deprecated(key)):
                continue
            if has_label and types and has_typed_concepts and not graph.is_linked(key):
                report.add_case("Labelled resources that are not concepts, ignored", key)
                continue
        concepts[key] = _build_concept(graph, key, is_group=not types.isdisjoint(_GROUP_TYPES))
    if not concepts:
        raise ValueError("it has no skos:Concept, and nothing with a skos:prefLabel")
    for key in graph.values["broader"].keys() - concepts.keys():
        report.add_case("Narrower concepts that the file does not describe, ignored", key)
    return concepts


def _build_concept(graph: "_Graph", key: str, *, is_group: bool) -> Concept:
    notation = min((text for _, text in graph.list_texts("notation", key)), default="")
    identifier = notation if key.startswith(_BLANK_NODE_PREFIX) else key
    exclusion = GUIDE_TERM_EXCLUSION if is_group else None
    return Concept(
        uri=convert_to_uri(identifier) if identifier else None,
        preferred_labels=graph.list_texts("preferred", key) or graph.list_texts("label", key),
        alternative_labels=graph.list_texts("alternative", key),
        notes=graph.list_notes(key),
        broader_keys=graph.list_keys("broader", key),
        notation=notation,
        exclusion="Deprecated concepts" if graph.is_deprecated(key) else exclusion,
    )


class _Graph:
    """The statements that have one of `_PROPERTIES_BY_PREDICATE`, by property and subject."""

    def __init__(self, quads: Iterable[Quad]) -> None:
        self.values: dict[str, dict[str, list[_Value]]] = {
            name: defaultdict(list) for name in _PREDICATES_BY_PROPERTY
        }
        self.typed_concept_keys: set[str] = set()
        for quad in quads:
            if name := _PROPERTIES_BY_PREDICATE.get(quad.predicate):
                self._add_statement(_get_key(quad.subject), name, quad.object)
        self.scheme_keys = {
            scheme for schemes in self.values["scheme"].values() for scheme in schemes
        }

    def list_keys(self, name: str, key: str) -> list[str]:
        """List the nodes that the property refers to. Some exports write an IRI as a literal."""
        values = self.values[name].get(key, ())
        return [value if isinstance(value, str) else value[1] for value in values]

    def list_texts(self, name: str, key: str) -> list[TaggedText]:
        """List the property's literals, and those of its label or note nodes, in sorted order."""
        texts: set[_Value] = set()
        for value in self.values[name].get(key, ()):
            texts.update(self.values["text"].get(value, ()) if isinstance(value, str) else [value])
        return sorted(text for text in texts if not isinstance(text, str))

    def list_notes(self, key: str) -> list[TaggedText]:
        """Return a note per language: its scope notes and definitions, or else its other notes."""
        notes: dict[str, list[str]] = {}
        for language, text in self.list_texts("scope_note", key) + self.list_texts(
            "definition", key
        ):
            notes.setdefault(language, []).append(text)
        for language, text in self.list_texts("note", key):
            notes.setdefault(language, [text])
        return [(language, " ".join(dict.fromkeys(texts))) for language, texts in notes.items()]

    def is_deprecated(self, key: str) -> bool:
        statuses = (status.strip().lower() for status in self.list_keys("status", key))
        has_deprecated_type = not _DEPRECATED_TYPES.isdisjoint(self.list_keys("type", key))
        return has_deprecated_type or not _DEPRECATED_STATUSES.isdisjoint(statuses)

    def is_linked(self, key: str) -> bool:
        return any(key in self.values[name] for name in ("broader", "narrower", "scheme"))

    def _add_statement(self, key: str, name: str, term: object) -> None:
        if isinstance(term, Literal):
            self.values[name][key].append((term.language or "", term.value))
            return
        target = _get_key(term)
        self.values[name][key].append(target)
        if name == "narrower":
            self.values["broader"][target].append(key)
        elif name == "type" and target in _CONCEPT_TYPES:
            self.typed_concept_keys.add(key)
            validate_concept_count(len(self.typed_concept_keys))


def _get_key(term: object) -> str:
    if isinstance(term, NamedNode):
        return term.value.removeprefix(BASE_IRI)
    return _BLANK_NODE_PREFIX + (term.value if isinstance(term, BlankNode) else "")
