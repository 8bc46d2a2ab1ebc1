"""Repairs the broader links of a thesaurus, so that they form an acyclic graph of labels."""

from collections.abc import Iterator, Mapping

from limner import limits
from limner.sdk.thesaurus.concepts import Concept, ReadingReport


def resolve_hierarchy(
    concepts: Mapping[str, Concept], report: ReadingReport
) -> dict[str, list[str]]:
    """Return the keys of each concept's broader labels.

    A link to an excluded concept is replaced by that concept's own links. A link to an unknown
    concept, or one that closes a cycle, is omitted and reported. The result does not depend on the
    order of the file.
    """
    resolved: dict[str, list[str]] = {}
    depths: dict[str, int] = {}
    for start_key in sorted(concepts):
        if start_key in resolved:
            continue
        # An iterative depth-first search. Each key on the path has its unvisited links.
        path = {start_key: _iter_links(concepts[start_key])}
        while path:
            key = next(reversed(path))
            target = next(path[key], None)
            if target is None:
                del path[key]
                resolved[key] = _list_broader_labels(concepts[key], concepts, resolved)
                depths[key] = 1 + max(map(depths.__getitem__, resolved[key]), default=0)
                _validate_depth(key, depths[key])
            elif target not in concepts:
                report.add_case("Broader links to unknown concepts, ignored", f"{key} > {target}")
            elif target in path:
                report.add_case("Broader links that form a cycle, ignored", f"{key} > {target}")
            elif target not in resolved:
                path[target] = _iter_links(concepts[target])
    return resolved


def _iter_links(concept: Concept) -> Iterator[str]:
    return iter(sorted(set(concept.broader_keys)))


def _list_broader_labels(
    concept: Concept, concepts: Mapping[str, Concept], resolved: Mapping[str, list[str]]
) -> list[str]:
    keys: set[str] = set()
    for target in concept.broader_keys:
        if target in resolved:
            keys.update(resolved[target] if concepts[target].exclusion else [target])
    return sorted(keys)


def _validate_depth(key: str, depth: int) -> None:
    if depth > limits.MAX_HIERARCHY_DEPTH:
        raise ValueError(
            f"its hierarchy has more than {limits.MAX_HIERARCHY_DEPTH} levels, at {key[:200]}"
        )
