"""Extracts the informative nouns of an English caption."""

from limner_plugins.caption.tagger import singularize, tag_words

_STOP_WORDS = frozenset(
    """image picture photo photograph photography screenshot camera viewer scene view shot show
    background foreground front back side top bottom middle center centre left right corner edge end
    part area region space stretch distance direction type kind variety mix lot number set series
    group piece pair couple thing something other object item feature detail element subject focus
    color colour style design shape size composition setting atmosphere appearance expression
    activity process time day century description caption sentence addition""".split()  # noqa: SIM905
)
_ALWAYS_PLURAL = frozenset({"clothes", "glasses", "pants", "stairs", "goods", "overalls", "jeans"})
# Penn Treebank part-of-speech tags.
_SINGULAR_NOUN, _PLURAL_NOUN = "NN", "NNS"


def extract_nouns(caption: str) -> list[str]:
    """Return the caption's distinct nouns in order, in lower case and in the singular."""
    nouns = []
    # Lower case keeps the tagger from taking a sentence's first word for a proper noun.
    for word, part_of_speech in tag_words(caption.lower()):
        if not word.isalpha() or len(word) <= 2:
            continue
        if part_of_speech == _PLURAL_NOUN and word not in _ALWAYS_PLURAL:
            nouns.append(singularize(word))
        elif part_of_speech in (_SINGULAR_NOUN, _PLURAL_NOUN):
            nouns.append(word)
    return [noun for noun in dict.fromkeys(nouns) if noun not in _STOP_WORDS]
