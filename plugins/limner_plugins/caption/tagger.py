"""TextBlob's English part-of-speech tagger and singularizer.

Importing the `textblob` package imports NLTK and `scipy.stats`, which takes seconds. The two
modules that are needed depend only on the standard library, so they are loaded by path.
"""

from collections.abc import Callable
from importlib import metadata, util
from types import ModuleType

_DISTRIBUTION = metadata.distribution("textblob")


def _load_module(name: str) -> ModuleType:
    """Execute the module `name` without its parent packages."""
    path = _DISTRIBUTION.locate_file(f"{name.replace('.', '/')}.py")
    spec = util.spec_from_file_location(name, str(path))
    assert spec and spec.loader
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_text_module = _load_module("textblob._text")
_lexicon = _text_module.Lexicon(str(_DISTRIBUTION.locate_file("textblob/en/en-lexicon.txt")))
_parser = _text_module.Parser(lexicon=_lexicon, language="en")

singularize: Callable[[str], str] = _load_module("textblob.en.inflect").singularize


def tag_words(text: str) -> list[tuple[str, str]]:
    """Return each token with its Penn Treebank tag, as `textblob.en.tag` does."""
    sentences = _parser.parse(text, chunks=False, collapse=False)
    return [(word, tag) for sentence in sentences for word, tag in sentence]
