import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limner import limits
from limner.errors import SourceError
from limner.iiif.image_requests import MinimumSize, build_direct_url
from limner.iiif.model import Credits, Manifest
from limner.iiif.reader import read_document
from limner.iiif.service import read_service
from limner.iiif.values import extract_plain_text, parse_json

URL_A, URL_B = "https://images.test/a.jpg", "https://images.test/b.jpg"
LEVEL_1_PROFILE = "http://iiif.io/api/image/2/level1.json"


def read_v3_canvas(body, canvas=None, **annotation):
    painting = {"motivation": "painting", "body": body} | annotation
    node = {
        "id": "c",
        "type": "Canvas",
        "width": 400,
        "height": 200,
        "items": [{"items": [painting]}],
    }
    return read_document({"type": "Manifest", "items": [node | (canvas or {})]}).canvases[0]


def read_v2_canvas(resource, canvas=None, **annotation):
    painting = {"motivation": "sc:painting", "resource": resource} | annotation
    node = {"@id": "c", "width": 400, "height": 200, "images": [painting]}
    return read_document({"sequences": [{"canvases": [node | (canvas or {})]}]}).canvases[0]


both_versions = pytest.mark.parametrize("read_canvas", [read_v2_canvas, read_v3_canvas])


def list_image_urls(canvas):
    return [painting.image.url for painting in canvas.paintings]


def test_choice_selects_default_or_first_image():
    assert list_image_urls(
        read_v3_canvas({"type": "Choice", "items": [{"id": URL_A}, {"id": URL_B}]})
    ) == [URL_A]
    assert list_image_urls(
        read_v2_canvas({"@type": "oa:Choice", "item": [{"@id": URL_B}], "default": {"@id": URL_A}})
    ) == [URL_A]
    assert list_image_urls(
        read_v2_canvas({"@type": "oa:Choice", "default": "rdf:nil", "item": {"@id": URL_B}})
    ) == [URL_B]


@both_versions
@pytest.mark.parametrize("motivation", ["sc:Painting", "", None, ["painting"]])
def test_reader_accepts_variant_or_missing_motivation(read_canvas, motivation):
    assert list_image_urls(read_canvas({"id": URL_A}, motivation=motivation)) == [URL_A]


def test_reader_ignores_non_painting_annotation():
    assert (
        list_image_urls(read_v3_canvas({"id": URL_A, "type": "Image"}, motivation="supplementing"))
        == []
    )


def test_reader_tolerates_wrong_context():
    canvas = {"images": [{"resource": {"@id": URL_A}}]}
    document = {
        "@context": "http://iiif.io/api/image/2/context.json",
        "sequences": {"canvases": [canvas]},
    }

    assert list_image_urls(read_document(document).canvases[0]) == [URL_A]


@both_versions
@pytest.mark.parametrize(("width", "size"), [("400", (400, 200)), (0, (80, 40)), (None, (80, 40))])
def test_canvas_size_falls_back_to_image_size(read_canvas, width, size):
    assert read_canvas({"id": URL_A, "width": 80, "height": 40}, {"width": width}).size == size


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"id": URL_A, "type": "Sound"}, "audio"),
        ({"id": URL_A, "format": "video/mp4"}, "video"),
        ({"id": URL_A, "format": "application/pdf"}, "PDF"),
        ({"type": "TextualBody", "value": "words"}, "textualbody"),
        (None, "no image"),
    ],
)
def test_canvas_without_image_has_skip_reason(body, reason):
    assert reason in read_v3_canvas(body).skip_reason


def test_canvas_keys_are_unique_for_duplicate_or_missing_ids():
    nodes = [{"id": name, "type": "Canvas"} for name in ("c", "c", None, None, "c\x001")]

    assert len({canvas.key for canvas in read_document({"items": nodes}).canvases}) == 5


@both_versions
def test_direct_url_preserves_escapes_in_service_id(read_canvas):
    service = {"@id": "https://images.test/a%2Fb/", "profile": LEVEL_1_PROFILE}
    image = read_canvas({"id": URL_A, "service": service}).paintings[0].image

    assert (
        build_direct_url(image, MinimumSize(shortest=100))
        == "https://images.test/a%2Fb/full/200,/0/default.jpg"
    )


def test_find_service_ignores_auth_service():
    login = {"@id": "https://login.test", "profile": "http://iiif.io/api/auth/1/login"}
    service = {"@id": "https://images.test/a", "profile": LEVEL_1_PROFILE}

    assert (
        read_v3_canvas({"id": URL_A, "service": [login, service]}).paintings[0].image.service.id
        == service["@id"]
    )
    assert read_v3_canvas({"id": URL_A, "service": login}).paintings[0].image.service is None


def test_read_service_reads_size_limits_from_profile():
    service = read_service({"profile": [LEVEL_1_PROFILE, {"maxWidth": 300, "maxArea": 9000}]}, "s")

    assert service.level == 1
    assert (service.max_width, service.max_height, service.max_area) == (300, 300, 9000)


@pytest.mark.parametrize(
    "target",
    [
        "c#xywh=40,20,200,100",
        "c#xywh=percent:10,10,50,50",
        {"id": "c#t=0,5&xywh=40,20,200,100"},
        {
            "source": "c",
            "selector": {"type": "FragmentSelector", "value": "xywh=pixel:40,20,200,100"},
        },
    ],
)
def test_annotation_target_sets_placement(target):
    assert read_v3_canvas({"id": URL_A}, target=target).paintings[0].placement == (40, 20, 200, 100)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([None, None], ""),
        (12, "12"),
        ("<p>Fish &amp; <b>chips</b></p><p>too</p>", "Fish & chips too"),
        ("<ca. 1650> a < b", "<ca. 1650> a < b"),
        ("?a=1&copy=2", "?a=1&copy=2"),
        ({"none": ["a", "b"]}, "a; b"),
        ({"nl": ["molen"], "en-GB": ["mill"]}, "mill"),
        ([{"@language": "de", "@value": "Mühle"}], "Mühle"),
        ("a\x00b\ud800", "a\ufffdb\ufffd"),
    ],
)
def test_extract_plain_text_normalizes_value(value, text):
    assert extract_plain_text(value) == text


def test_reader_drops_null_metadata():
    rows = [{"label": "Empty", "value": [None, None]}, {"label": "Printer", "value": "Plantin"}]
    canvas = read_v3_canvas({"id": URL_A}, {"metadata": rows})

    assert canvas.metadata == [("Printer", "Plantin")]


def test_reader_takes_years_from_nav_date():
    canvas = read_v3_canvas({"id": URL_A}, {"navDate": "1568-01-01T00:00:00Z"})

    assert canvas.years == (1568, 1568)


@pytest.mark.parametrize(
    ("rows", "years"),
    [
        ([("Date digitised", "2015"), ("dc:date", "1650")], (1650, 1650)),
        ([("Created", "2015-07-10T14:31:00Z")], None),
        ([("Date", "n.d."), ("Created/Published", "Gent : Annoot, [1878].")], (1878, 1878)),
        ([("Creator", "Rembrandt, 1606-1669")], None),
    ],
)
def test_years_come_only_from_date_of_object(rows, years):
    metadata = [{"label": label, "value": value} for label, value in rows]

    assert (
        read_v3_canvas(
            {"id": URL_A}, {"metadata": metadata, "navDate": "0001-01-01T00:00:00Z"}
        ).years
        == years
    )


def test_read_credits_supports_both_versions():
    v2_manifest = {
        "sequences": [],
        "license": ["https://rights.test/a"],
        "attribution": "<b>Us</b>",
        "related": {"@id": URL_A},
    }
    v3_manifest = {
        "type": "Manifest",
        "rights": "https://rights.test/a",
        "requiredStatement": {"label": {"en": ["By"]}, "value": {"en": ["Us"]}},
        "homepage": [{"id": "javascript:alert(1)"}, {"id": URL_A}],
        "provider": [{"label": {"en": ["The Library"]}}],
    }

    assert read_document(v2_manifest).credits == Credits("https://rights.test/a", "Us", None, URL_A)
    assert read_document(v3_manifest).credits == Credits(
        "https://rights.test/a", "Us", "The Library", URL_A
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_parse_json_detects_encoding(encoding):
    assert parse_json('{"label":\r\n"Mühle\t"}'.encode(encoding)) == {"label": "Mühle\t"}


@pytest.mark.parametrize("depth", [limits.MAX_JSON_DEPTH + 1, 100_000])
def test_parse_json_rejects_excessive_depth(depth):
    with pytest.raises(SourceError, match="nested more than"):
        parse_json(b'{"a":' * depth + b"1" + b"}" * depth)


def test_parse_json_rejects_excessive_value_count():
    with pytest.raises(SourceError, match="10,000,000 values"):
        parse_json(b'{"items": [' + b"{}," * 5_000_000 + b"{}]}")


def test_reader_rejects_excessive_canvas_count():
    with pytest.raises(SourceError, match="over the limit"):
        read_document({"type": "Manifest", "items": [{}] * (limits.MAX_CANVASES_PER_MANIFEST + 1)})


PROPERTY_NAMES = st.sampled_from(
    [
        *("id", "@id", "type", "@type", "items", "body", "target", "selector", "source", "service"),
        *("width", "height", "label", "value", "metadata", "profile", "sizes", "tiles", "region"),
        *("images", "resource", "default", "navDate", "rotation", "scaleFactors", "maxArea"),
    ]
)
IIIF_STRINGS = st.sampled_from(
    ["Choice", "Image", "ImageService3", "level0", URL_A, "#xywh=1,2,3,4", "pct:1,1,0,5"]
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | IIIF_STRINGS,
    lambda children: (
        st.lists(children, max_size=3) | st.dictionaries(PROPERTY_NAMES, children, max_size=6)
    ),
    max_leaves=20,
)
JSON_OBJECTS = st.dictionaries(PROPERTY_NAMES, JSON_VALUES, max_size=6)


@pytest.mark.slow
@settings(max_examples=150)
@given(JSON_OBJECTS, JSON_OBJECTS, JSON_OBJECTS, JSON_OBJECTS)
def test_reader_tolerates_arbitrary_json(canvas, annotation, body, service):
    painting = annotation | {"body": {"id": URL_A, "service": {"id": URL_B} | service} | body}
    document = {
        "type": "Manifest",
        "items": [canvas | {"type": "Canvas", "items": [{"items": [painting]}]}],
    }
    manifest = read_document(parse_json(json.dumps(document).encode()))

    assert isinstance(manifest, Manifest)
    assert bool(manifest.canvases[0].paintings) != bool(manifest.canvases[0].skip_reason)
    for painting in manifest.canvases[0].paintings:
        assert build_direct_url(painting.image, MinimumSize(shortest=224)) != ""
