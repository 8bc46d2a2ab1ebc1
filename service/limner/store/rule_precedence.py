"""Decides which of the rules that cover a manifest or picture holds. It does no I/O."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from limner.store.rules import PICTURE_SCOPES, Rule


def list_enclosing_addresses(location: str, sources: Iterable[str]) -> set[str]:
    """List `location`, the `sources` that lead to it, and every directory above those."""
    addresses = {location, *sources}
    paths = [PurePath(address) for address in addresses if "://" not in address]
    return addresses | {str(parent) for path in paths for parent in path.parents}


@dataclass(frozen=True)
class RuleSet:
    """The active rules on some addresses, and how those addresses are nested."""

    rules_by_target: Mapping[str, Collection[Rule]]
    sources_by_location: Mapping[str, Collection[str]]

    def list_covering_rules(self, location: str) -> list[Rule]:
        """List the rules that cover the manifest at `location` by its address."""
        sources = self.sources_by_location.get(location, ())
        # A list file that lies in a published directory does not publish what it names.
        publishing_addresses = list_enclosing_addresses(location, ()).union(sources)
        return [
            rule
            for address in list_enclosing_addresses(location, sources)
            for rule in self.rules_by_target.get(address, ())
            if rule.action != "publish"
            or address == location
            or (rule.scope != "manifest" and address in publishing_addresses)
        ]

    def select_deciding_rules(
        self, location: str, links: Mapping[Rule, float | None]
    ) -> list[Rule]:
        """Select the publication choices that hold at `location`. They all have one action.

        On one target the latest choice holds, and among targets the narrowest. Where neither of
        two targets encloses the other, `unpublish` wins. An `unpublish` that `links` carried here
        holds until it is superseded on its own target, or the new address is published afterwards.
        """
        choices = _select_latest_choices(self.list_covering_rules(location))
        carried = [
            rule
            for rule, carried_at in links.items()
            if carried_at is not None and self._applies_after_move(rule, carried_at, choices)
        ]
        narrowest = [
            rule for rule in choices if not any(self._is_narrower(other, rule) for other in choices)
        ]
        unpublishing = [rule for rule in narrowest if rule.action == "unpublish"]
        return list(dict.fromkeys(carried + unpublishing)) or narrowest

    def _applies_after_move(self, rule: Rule, carried_at: float, choices: Iterable[Rule]) -> bool:
        same_target = _select_latest_choices(self.rules_by_target.get(rule.target, ()))
        if any(latest.action == "publish" for latest in same_target):
            return False
        return not any(
            choice.action == "publish"
            and choice.time >= carried_at
            and not self._is_narrower(rule, choice)
            for choice in choices
        )

    def _is_narrower(self, inner: Rule, outer: Rule) -> bool:
        """Return whether `outer` strictly encloses `inner`. Two collections can list each other."""
        is_inside = outer.target in self._list_enclosing_addresses(inner.target)
        return is_inside and inner.target not in self._list_enclosing_addresses(outer.target)

    def _list_enclosing_addresses(self, location: str) -> set[str]:
        return list_enclosing_addresses(location, self.sources_by_location.get(location, ()))


def select_picture_choice(linked_rules: Iterable[Rule], location: str) -> Rule | None:
    """Select the choice on an image or its canvas that holds in the manifest at `location`.

    An `unpublish` follows the image everywhere. A `publish` holds only where it was made.
    """
    choices = [
        rule
        for rule in linked_rules
        if rule.scope in PICTURE_SCOPES
        and (rule.action == "unpublish" or (rule.action == "publish" and rule.location == location))
    ]
    return max(choices, key=lambda rule: (rule.scope == "image", rule.id), default=None)


def _select_latest_choices(candidates: Iterable[Rule]) -> list[Rule]:
    choices = (rule for rule in candidates if rule.action != "takedown")
    return list({rule.target: rule for rule in sorted(choices, key=lambda rule: rule.id)}.values())
