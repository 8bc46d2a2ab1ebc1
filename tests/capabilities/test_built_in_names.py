"""The service names built-in plugins only in `limner.defaults`."""

import re

from tests.support.doc_examples import REPOSITORY_ROOT

# "caption", "motif" and "print-shop" are also option values and command names, so the tests in
# test_renamed_plugins.py cover those.
PLUGIN_NAME_LITERAL = re.compile(
    r"""["'](embedding|picture-region|type-patches|caption-writer|object-category|scene)["':]"""
)


def test_service_has_built_in_plugin_names_only_in_defaults():
    package = REPOSITORY_ROOT / "service/limner"
    paths = [path for path in package.rglob("*") if path.suffix in (".py", ".html", ".js")]
    matches = {
        path.relative_to(package).as_posix()
        for path in paths
        if "migrations" not in path.parts
        for name in PLUGIN_NAME_LITERAL.findall(path.read_text())
        # Presentation 4 has a resource type of that name.
        if (path.parent.name, name) != ("iiif", "scene")
    }

    assert matches == {"defaults.py"}
