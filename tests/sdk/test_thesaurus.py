"""Thesauri in SKOS and in tables."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import RdfFormat, parse, serialize

from limner import limits
from limner.errors import UsageError
from limner.sdk.thesaurus.concepts import Concept, ReadingReport
from limner.sdk.thesaurus.conversion import convert_concepts
from limner.sdk.vocabulary_files import parse_vocabulary_file

PREFIXES = """
@prefix : <http://example.org/> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix gvp: <http://vocab.getty.edu/ontology#> .
@prefix openskos: <http://openskos.org/xmlns#> .
"""
BOATS = """
:scheme a skos:ConceptScheme; skos:prefLabel "Boats and more"@en .
:1 a skos:Concept; skos:prefLabel "Boats"@en, "boten"@nl; skos:inScheme :scheme .
:2 a skos:Concept; skos:prefLabel "Sloops"@en, "sloepen"@nl; skos:broader :1;
   skos:altLabel "cutters"@en, "yawls"@en; skos:scopeNote "One mast, rigged fore and aft."@en .
"""
BOATS_TABLE = (
    "uri,label_en,label_nl,broader,alt_label_en,scope_note_en\n"
    "http://example.org/1,Boats,boten,,,\n"
    "http://example.org/2,Sloops,sloepen,http://example.org/1,cutters|yawls,"
    '"One mast, rigged fore and aft."\n'
)
EXPECTED_BOATS = {
    "boats": {"names": {"en": "Boats", "nl": "boten"}, "uri": "http://example.org/1"},
    "sloops": {
        "names": {"en": "Sloops", "nl": "sloepen"},
        "synonyms": {"en": ("cutters", "yawls")},
        "notes": {"en": "One mast, rigged fore and aft."},
        "broader": ("boats",),
        "uri": "http://example.org/2",
    },
}
XML = """{}<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
xmlns:skos="http://www.w3.org/2004/02/skos/core#"><skos:Concept rdf:about="{}">
<skos:prefLabel>{}</skos:prefLabel></skos:Concept></rdf:RDF>"""
ENTITY_BOMB = '<!ENTITY e0 "ha">' + "".join(
    f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(7)
)


@pytest.fixture
def parse_text(tmp_path):
    def parse_as_file(text, name="v.ttl", known_labels=None):
        path = tmp_path / name
        path.write_text(PREFIXES + text if name == "v.ttl" else text, "utf-8")
        return parse_vocabulary_file(path, known_labels or {})

    return parse_as_file


def dump_labels(parsed):
    return parsed.vocabulary.model_dump(exclude_defaults=True)["labels"]


def get_hierarchy(parsed):
    return {slug: entry.broader_slugs for slug, entry in parsed.vocabulary.labels.items()}


def get_uris(vocabulary):
    return {slug: entry.uri for slug, entry in vocabulary.labels.items()}


@pytest.mark.parametrize(
    ("name", "rdf_format"),
    [
        ("a.TTL", RdfFormat.TURTLE),
        ("a.nt", RdfFormat.N_TRIPLES),
        ("a.rdf", RdfFormat.RDF_XML),
        ("a.jsonld", RdfFormat.JSON_LD),
        ("a.json", RdfFormat.JSON_LD),
    ],
)
def test_rdf_formats_give_same_vocabulary(parse_text, name, rdf_format):
    text = serialize(parse(PREFIXES + BOATS, RdfFormat.TURTLE), format=rdf_format).decode()
    parsed = parse_text(f"\ufeff{text}", name)

    assert dump_labels(parsed) == EXPECTED_BOATS
    assert (parsed.vocabulary.multi_label, parsed.warnings) == (True, ())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", BOATS_TABLE),
        ("a.csv", "Our terms\n\n" + BOATS_TABLE.replace(",http://example.org/1,", ",boats,")),
        (
            "a.txt",
            "URI\tskos:prefLabel@en\tLabel (nl)\tBroader term\tSynonyms EN\tScope note [en-GB]\r\n"
            "<http://example.org/2>\tSloops\tsloepen\t<http://example.org/1>\tcutters; yawls\t"
            "One mast, rigged fore and aft.\r\n<http://example.org/1>\tBoats\tboten\r\n",
        ),
        (
            "a.csv",
            "concept;prefLabel;lang;altLabel;scopeNote;broader\nhttp://example.org/1;Boats;English\n"
            "http://example.org/1;boten;dut\nhttp://example.org/2;sloepen;nl;;;boten\n"
            "http://example.org/2;Sloops;en;cutters;One mast, rigged fore and aft.\n"
            "http://example.org/2;Sloops;en;yawls\n",
        ),
    ],
    ids=["broader URI", "broader label", "tab-delimited text", "row per value"],
)
def test_table_layouts_give_same_vocabulary(parse_text, name, text):
    parsed = parse_text(text, name)

    assert dump_labels(parsed) == EXPECTED_BOATS
    assert (parsed.vocabulary.multi_label, parsed.warnings) == (True, ())


def test_json_file_without_json_ld_keywords_is_explicit_vocabulary(parse_text):
    parsed = parse_text(json.dumps({"labels": {"mill": {"prompts": ["a mill"]}}}), "a.json")

    assert (parsed.kind, dump_labels(parsed)) == ("explicit", {"mill": {"prompts": ("a mill",)}})


def test_skos_reads_label_and_note_nodes_and_language_variants(parse_text):
    parsed = parse_text("""
    <urn:term:1> xl:prefLabel :a, [xl:literalForm "Harbours"@en-GB]; skos:altLabel "port";
        skos:scopeNote [rdf:value "For ships."@en]; skos:definition "Sheltered."@en;
        skos:note "Added in 1990."@en, "Voor schepen."@nl .
    :a a xl:Label; xl:literalForm "Harbors"@en .
    <#map> skos:prefLabel "Карта"@ru .
    """)

    assert dump_labels(parsed) == {
        "harbors": {
            "names": {"en": "Harbors"},
            "synonyms": {"en": ("Harbours",), "und": ("port",)},
            "notes": {"en": "For ships. Sheltered.", "nl": "Voor schepen."},
            "uri": "urn:term:1",
        },
        "karta": {"names": {"ru": "Карта"}, "uri": "urn:x-local:#map"},
    }


def test_skos_links_across_excluded_concepts_and_reports_them(parse_text):
    parsed = parse_text("""
    :top a skos:Concept; skos:prefLabel "top"; skos:narrower :group, :old, :missing .
    :group a skos:Collection; skos:prefLabel "by shape"; skos:member :a .
    :guide a gvp:GuideTerm; skos:prefLabel "by use"; gvp:broader :top .
    :old a skos:Concept; skos:prefLabel "old"; owl:deprecated true .
    :gone a skos:Concept; skos:prefLabel "gone"; openskos:status "deleted" .
    :nameless a skos:Concept; skos:broader :a .
    :a a skos:Concept; skos:prefLabel "a" .
    :b a skos:Concept; skos:prefLabel "b"; skos:broader :old, :nameless, :elsewhere .
    :c a skos:Concept; skos:prefLabel "c"; gvp:broaderPreferred :guide; skos:broader :c .
    :publisher a :Organization; skos:prefLabel "The Museum" .
    """)

    assert get_hierarchy(parsed) == {"a": ("top",), "b": ("a", "top"), "c": ("top",), "top": ()}
    assert sorted(warning.replace("http://example.org/", "") for warning in parsed.warnings) == [
        "Broader links that form a cycle, ignored: 1 (c > c).",
        "Broader links to unknown concepts, ignored: 1 (b > elsewhere).",
        "Collections and guide terms, not used as labels: 2 (group; guide).",
        "Concepts without a preferred label, not used as labels: 1 (nameless).",
        "Deprecated concepts, not used as labels: 2 (old; gone).",
        "Labelled resources that are not concepts, ignored: 1 (publisher).",
        "Narrower concepts that the file does not describe, ignored: 1 (missing).",
    ]


def test_table_reports_duplicates_and_unresolved_broader_terms(parse_text):
    parsed = parse_text(
        "id,term,BT,used by\n1,birds\n2,machines\n3,Cranes,1.0\n4,cranes,machines\n"
        "5,tower cranes,CRANES\n6,storks,birds; waders\n,Mills\n,mills\n7,<by size>,1\n8,wrens,7\n"
        ",,,nobody\n",
        "a.csv",
    )

    assert get_hierarchy(parsed) == {
        **dict.fromkeys(["birds", "machines", "mills", "tower-cranes"], ()),
        **dict.fromkeys(["cranes-birds", "storks", "wrens"], ("birds",)),
        "cranes-machines": ("machines",),
    }
    assert parsed.warnings == (
        "Columns with an unknown heading, ignored: 1 (used by).",
        "Rows that repeat a label, merged: 1 (line 9).",
        "Rows without a label, ignored: 1 (line 12).",
        "Broader terms that name several concepts, ignored. Give their URIs: 1 (line 6: CRANES).",
        "Broader links to unknown concepts, ignored: 1 (line 7: waders).",
        "Collections and guide terms, not used as labels: 1 (urn:x-local:7).",
    )


def test_long_labels_keep_their_name_and_get_distinct_slugs(parse_text):
    name = "the story of the prodigal son " * 5
    parsed = parse_text(f"""
    <http://example.org/73C (+1)> skos:prefLabel "{name}I"; skos:notation "73C(+1)" .
    :2 skos:prefLabel "{name}II" . :3 skos:prefLabel "?" .
    """)

    stem = "the-story-of-the-prodigal-son-the-story-of-the-prodigal-son"
    assert get_uris(parsed.vocabulary) == {
        "3": "http://example.org/3",
        f"{stem}-2": "http://example.org/2",
        f"{stem}-73c-1": "http://example.org/73C%20(+1)",
    }
    assert parsed.vocabulary.labels[f"{stem}-2"].names == {"und": f"{name}II"}


def test_new_edition_keeps_slugs_with_their_concepts(parse_text):
    known_labels = {
        "cranes": "https://example.org/9",
        "lorries": "http://example.org/2",
        "mills": "http://example.org/retired",
        "docks": None,
        "bats": None,
    }
    names = {1: "cranes", 2: "trucks", 3: "mills", 4: "docks", 5: "bats", 6: "bats", 9: "cranes"}
    text = "".join(f':{number} skos:prefLabel "{name}" .' for number, name in names.items())
    parsed = parse_text(text, known_labels=known_labels)

    assert {slug: int(uri[-1]) for slug, uri in get_uris(parsed.vocabulary).items()} == {
        "cranes": 9,
        "cranes-1": 1,
        "lorries": 2,
        "mills-3": 3,
        "docks": 4,
        "bats-5": 5,
        "bats-6": 6,
    }
    assert parsed.warnings[0].endswith("keeps its reviews: 1 (mills-3, not mills).")
    assert parsed.warnings[1].endswith("same tags: 2 (bats-6 and bats-5; cranes and cranes-1).")


EDITIONS = st.dictionaries(
    st.sampled_from("12345"),
    st.tuples(
        st.sampled_from(["a", "A", "a 1", "a b", "b", "?"]), st.lists(st.sampled_from("123456"))
    ),
    min_size=1,
)


@settings(max_examples=50)
@given(st.lists(EDITIONS, max_size=4))
def test_slug_and_uri_stay_paired_in_any_sequence_of_editions(editions):
    def convert_edition(items):
        concepts = {
            key: Concept(f"urn:a:{key}", [("en", name)], broader_keys=broader_keys)
            for key, (name, broader_keys) in items
        }
        return convert_concepts(concepts, known_labels, ReadingReport())

    known_labels = {}
    for edition in editions:
        vocabulary = convert_edition(edition.items())
        assert len(vocabulary.labels) == len(edition)
        assert convert_edition(reversed(edition.items())) == vocabulary
        pairs = {*known_labels.items(), *get_uris(vocabulary).items()}
        known_labels = dict(pairs)
        assert len(pairs) == len(known_labels) == len(set(known_labels.values()))
        assert convert_edition(edition.items()) == vocabulary


@pytest.mark.parametrize(("label_count", "multi_label"), [(50, False), (51, True), (2001, True)])
def test_long_label_list_is_multi_label(parse_text, label_count, multi_label):
    lines = [f"term {number}" for number in range(label_count)]
    parsed = parse_text("\n".join([*lines, "Term 1"]), "a.txt")

    assert parsed.vocabulary.multi_label == multi_label
    assert parsed.warnings == (
        f"Lines that repeat a label, merged: 1 (line {label_count + 1}: Term 1).",
    )


def test_rdf_xml_expands_namespace_entities(parse_text):
    doctype = "<!DOCTYPE rdf:RDF [<!ENTITY site 'http://example.org/'><!ENTITY t '&site;t/'>]>"
    parsed = parse_text(XML.format(doctype, "&t;1", "salt &amp; pepper"), "a.rdf")

    assert get_uris(parsed.vocabulary) == {"salt-pepper": "http://example.org/t/1"}


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.jsonld", '{"@context": "URL", "@id": "urn:a:1", "prefLabel": "a"}'),
        ("a.jsonld", '{"@context": {"@version": 1.1, "@import": "URL"}, "@id": "urn:a:1"}'),
        ("a.rdf", XML.format('<!DOCTYPE r [<!ENTITY e SYSTEM "URL">]>', "urn:a:1", "&e;")),
        ("a.rdf", XML.format('<!DOCTYPE r SYSTEM "URL">', "urn:a:1", "&e;")),
    ],
    ids=["context", "import", "entity", "DTD"],
)
def test_remote_reference_is_refused_without_request(parse_text, iiif_server, name, template):
    with pytest.raises(UsageError, match=r"fetches nothing|external|not valid RDF/XML"):
        parse_text(template.replace("URL", f"{iiif_server.url}/context"), name)

    assert not iiif_server.requests


INVALID_FILES = [
    ("a.rdf", XML.format(f"<!DOCTYPE r [{ENTITY_BOMB}]>", "urn:a:1", "&e7;"), "entity e3 expands"),
    ("a.rdf", XML.format(f"<!DOCTYPE r [<!--{ENTITY_BOMB}-->]>", "urn:a:1", "a"), "entity e3"),
    (
        "a.rdf",
        XML.format(f'<!DOCTYPE r [<!ENTITY e "{"a" * 1000}">]>', "urn:a:1", "&e;" * 270_000),
        "entities expand it to more than 256 MB",
    ),
    ("a.rdf", XML.format("", "urn:a:1", "a")[:-10], "not well-formed XML"),
    ("a.rdf", "<a>" * 100, "more than 64 levels"),
    ("a.jsonld", '{"urn:a:b":' * 100 + '"]}"' + "}" * 100, "more than 64 levels"),
    ("v.ttl", ':a skos:prefLabel "a"\n:b', "not valid Turtle .*line 10"),
    ("v.ttl", ":a :b :c .", "no skos:Concept"),
    ("v.ttl", ':a skos:prefLabel "a"; owl:deprecated true .', "no usable concept. Deprecated"),
    (
        "a.csv",
        "label,broader\nt0\n" + "".join(f"t{level + 1},t{level}\n" for level in range(100)),
        "more than 100 levels",
    ),
    ("a.csv", "boats\nships\n", "needs a header with the column label"),
    ("a.csv", "uri,label,term\n1,a,b\n", "two columns like 'label'"),
    ("a.csv", "id,label\n3.00011E+11,a\n", "line 2 has 3.00011E"),
    ("a.csv", "id,label\n1,#N/A\n", "line 2 has #N/A"),
    ("a.xlsx", "PK\x03\x04", "not a valid xlsx"),
]


@pytest.mark.parametrize(
    ("name", "text", "cause"), INVALID_FILES, ids=[cause for *_, cause in INVALID_FILES]
)
def test_invalid_thesaurus_error_names_cause(parse_text, name, text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_text(text, name)


@pytest.mark.parametrize(
    ("limit_name", "name", "text", "cause"),
    [
        ("MAX_VOCABULARY_LABELS", "v.ttl", BOATS + "invalid", "more than 1 concepts"),
        ("MAX_VOCABULARY_LABELS", "a.csv", BOATS_TABLE, "more than 1 concepts"),
        ("MAX_VOCABULARY_LABELS", "a.txt", "a\nb", "more than 1 labels"),
        ("MAX_VOCABULARY_BYTES", "a.csv", BOATS_TABLE, "larger than"),
    ],
    ids=["SKOS", "table", "list", "bytes"],
)
def test_file_past_limit_is_refused(parse_text, monkeypatch, limit_name, name, text, cause):
    monkeypatch.setattr(limits, limit_name, 1)

    with pytest.raises(UsageError, match=cause):
        parse_text(text, name)
