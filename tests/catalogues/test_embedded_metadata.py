"""Titles, creators and rights from the XMP, IPTC and EXIF metadata of local scans."""

import io
import random
import struct
import zlib

import pytest
from PIL import ExifTags, Image, PngImagePlugin
from sqlalchemy import func, select

from limner.iiif.embedded_description import EmbeddedDescription, EmbeddedValues, select_description
from limner.images.embedded_metadata import read_embedded_metadata
from limner.pipeline.processes.decoder_pool import DecoderPool
from limner.store.tables import changes
from tests.support.iiif_server import create_image, encode_image
from tests.support.limner import STAFF_HEADERS, get_nonzero_counts

LICENCE = "http://creativecommons.org/licenses/by/4.0/"
XMP = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<r:Description xmlns:d="http://purl.org/dc/elements/1.1/" xmlns:e="http://ns.adobe.com/exif/1.0/"
  xmlns:q="http://ns.adobe.com/xap/1.0/rights/" q:WebStatement="{LICENCE}"
  e:DateTimeOriginal="2019-05-06T10:00:00" e:GPSLatitude="52,31.4159N">
<d:title><r:Alt><r:li xml:lang="de">Hafen</r:li><r:li xml:lang="x-default">Harbour</r:li></r:Alt>
</d:title><d:creator><r:Seq><r:li>Åberg</r:li><r:li>Nowak</r:li></r:Seq></d:creator>
<d:rights><r:Alt><r:li xml:lang="x-default">© City archive</r:li></r:Alt></d:rights>
<e:Placed><r:Description d:title="Another image"/></e:Placed>
</r:Description></r:RDF></x:xmpmeta><?xpacket end="w"?>\0""".encode()
XMP_DESCRIPTION = EmbeddedDescription("Harbour", "Åberg; Nowak", LICENCE, "© City archive")


def build_exif(**values):
    exif = Image.Exif()
    exif.update({ExifTags.Base[name]: value for name, value in values.items()})
    return exif


def build_iptc(values_by_dataset):
    return b"".join(
        struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value
        for number, value in values_by_dataset.items()
    )


def build_jpeg(iptc=b"", colour="red", **options):
    resource = b"Photoshop 3.0\08BIM\x04\x04\0\0" + struct.pack(">I", len(iptc)) + iptc
    segment = b"\xff\xed" + struct.pack(">H", len(resource) + 2) + resource
    return encode_image(create_image(colour, (64, 48)), extra=segment, **options)


def encode_with_xmp(image_format):
    options = {"xmp": XMP}
    if image_format == "TIFF":
        options = {"tiffinfo": {700: XMP}}
    elif image_format == "PNG":
        options = {"pnginfo": PngImagePlugin.PngInfo()}
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    return encode_image(create_image(size=(64, 48)), image_format, **options)


def read_metadata(content, language="en"):
    return read_embedded_metadata(io.BytesIO(content), "scan.jpg", language)


@pytest.mark.parametrize("image_format", ["JPEG", "TIFF", "PNG", "WEBP", "JPEG2000"])
def test_xmp_is_read_from_each_format(image_format):
    content = encode_with_xmp(image_format)

    assert read_metadata(content) == (XMP_DESCRIPTION, None)
    assert read_metadata(content, "de-AT").description.title == "Hafen"


@pytest.mark.parametrize("image_format", ["JPEG", "TIFF", "PNG", "WEBP"])
def test_exif_is_read_from_each_format(image_format):
    exif = build_exif(ImageDescription="Mill", Artist="Nowak", Copyright="City archive")

    assert read_metadata(encode_image(create_image(size=(8, 8)), image_format, exif=exif)) == (
        EmbeddedDescription("Mill", "Nowak", None, "City archive"),
        None,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_iptc_is_read_from_jpeg_and_tiff(encoding):
    iptc = build_iptc({5: "Mühle".encode(encoding), 80: b"Nowak", 116: LICENCE.encode()})
    tiff = encode_image(create_image(size=(8, 8)), "TIFF", tiffinfo={33723: iptc})

    expected = EmbeddedDescription("Mühle", "Nowak", LICENCE), None
    assert read_metadata(build_jpeg(iptc)) == read_metadata(tiff) == expected


def test_png_text_after_pixels_is_read():
    content = encode_image(create_image(size=(8, 8)), "PNG")
    body = b"tEXtTitle\0Mill"
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    assert read_metadata(content[:-12] + chunk + content[-12:]).description.title == "Mill"


def test_each_field_comes_from_first_block_that_has_it():
    exif = build_exif(ImageDescription="Old", Artist="Old", Copyright="From EXIF")
    xmp = XMP.replace(b"d:creator", b"d:other").replace(b"d:rights", b"d:more")

    content = build_jpeg(build_iptc({5: b"Old", 80: b"From IPTC"}), exif=exif, xmp=xmp)

    expected = EmbeddedDescription("Harbour", "From IPTC", LICENCE, "From EXIF")
    assert read_metadata(content).description == expected


def test_damaged_xmp_is_reported_and_other_blocks_are_read():
    description, error = read_metadata(build_jpeg(build_iptc({5: b"Mill"}), xmp=XMP[:400] + b">"))

    assert description.title == "Mill"
    assert error.startswith("XMP: ")


@pytest.mark.parametrize(
    "title",
    [
        "OLYMPUS DIGITAL CAMERA         ",
        "SONY DSC",
        "KODAK Digital Still Camera",
        "\0\0\0\0",
        "Untitled-1",
        "IMG_0042",
        "NEG-0042",
        "NEG-0042.tif",
        "DCIM\\100GOPRO",
        "Epson V850",
        '{"shape": [48, 64, 3]}',
        "ImageJ=1.53t\nunit=inch",
        "Created with GIMP",
        "Microsoft Word - letter.doc",
    ],
)
def test_boilerplate_is_no_title(title):
    values = EmbeddedValues([title], ["unknown"], ["Copyright 2009"], ["Epson", "V850"])

    assert select_description(values, "NEG-0042.jpg") is None


@pytest.mark.parametrize(
    "title", ["Harbour", "Untitled (Two women)", "A man with a camera", "1914", "[Mill]", "港"]
)
def test_real_title_is_kept(title):
    assert select_description(EmbeddedValues([title]), "harbour.jpg").title == title


@pytest.mark.filterwarnings("ignore")
def test_corrupted_file_never_raises():
    generator = random.Random(0)
    samples = [encode_with_xmp(name) for name in ("TIFF", "PNG", "WEBP", "JPEG2000")]
    samples.append(build_jpeg(build_iptc({5: b"Mill"}), exif=build_exif(Artist="A"), xmp=XMP))
    for sample in samples * 60:
        content = bytearray(sample[: generator.randint(20, 2 * len(sample))])
        for _ in range(3):
            content[generator.randrange(min(len(content), 300))] = generator.randrange(256)

        description, _ = read_metadata(bytes(content))

        assert description is None or (description.title or "").isprintable()


@pytest.fixture
def opened_names(monkeypatch):
    """The names of the files whose metadata jobs have read."""
    names = []
    read_metadata = DecoderPool.read_metadata

    def record_request(pool, request, *arguments):
        names.extend(path.rpartition("/")[2] for path in request.items)
        return read_metadata(pool, request, *arguments)

    monkeypatch.setattr(DecoderPool, "read_metadata", record_request)
    return names


@pytest.mark.slow
def test_scan_is_described_without_its_time_or_position(limner, scans):
    exif = build_exif(DateTime="2019:05:06 10:00:00", Make="SecretMake")
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (52.0, 31.4159, 0.0)}
    (scans / "1.jpg").write_bytes(build_jpeg(exif=exif, xmp=XMP))

    limner.enrich_sources(scans, public=True)

    picture = limner.list_pictures()[0]
    assert (picture.label, picture.year) == ("Harbour", None)
    assert (picture.rights, picture.attribution) == (LICENCE, "© City archive")
    client = limner.create_client()
    (item,) = client.get("/api/v1/manifests").json["items"]
    manifest = client.get(item["enriched"], headers=STAFF_HEADERS)
    canvas = manifest.json["items"][0]
    assert canvas["metadata"][0]["value"] == {"none": ["Åberg; Nowak"]}
    outputs = [manifest.data, limner.run_command("export", "--format", "jsonl").stdout.encode()]
    for resource in (canvas["thumbnail"][0], canvas["items"][0]["items"][0]["body"]):
        outputs.append(client.get(resource["id"]).data)
        assert not Image.open(io.BytesIO(outputs[-1])).getexif()
    for secret in (b"31.4159", b"GPS", b"2019:05", b"2019-05", b"SecretMake"):
        assert not any(secret in output for output in outputs)


@pytest.mark.slow
@pytest.mark.both_databases
def test_catalogue_overrides_embedded_fields_one_by_one(limner, scans, opened_names):
    for name, colour in {"1.jpg": "red", "3.jpg": "yellow"}.items():
        (scans / name).write_bytes(build_jpeg(colour=colour, xmp=XMP))
    path = limner.directory / "m.csv"
    path.write_text("file,title,rights,creator\n1.jpg,Quay,,Private\n3.jpg,,In copyright,\n")

    def list_descriptions():
        pictures = limner.list_pictures()
        hits = limner.run_json_command("search", "nowak", "--by", "words")["hits"]
        has_creator = [picture.id in [hit["id"] for hit in hits] for picture in pictures]
        return [
            (item.label, item.rights, flag)
            for item, flag in zip(pictures, has_creator, strict=True)
        ][::2]

    limner.run_command("enrich", scans, "--plugins", "colour", "--metadata", path)
    assert list_descriptions() == [("Quay", LICENCE, False), ("Harbour", None, True)]

    opened_names.clear()
    path.write_text("file,title,rights,creator\n3.jpg,,In copyright,\n")
    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 4}
    assert list_descriptions() == [("Harbour", LICENCE, True), ("Harbour", None, True)]
    assert opened_names == ["1.jpg"]


@pytest.mark.slow
def test_sync_opens_only_changed_files(limner, scans, opened_names):
    limner.enrich_sources(scans)
    opened_names.clear()
    limner.sync_sources()
    assert opened_names == []

    (scans / "1.jpg").write_bytes(build_jpeg(build_iptc({5: b"Mill"}), xmp=b"<a><b>"))
    (notice,) = limner.sync_sources().problems

    assert opened_names == ["1.jpg"]
    assert limner.list_pictures()[0].label == "Mill"
    assert notice.cause.startswith(f"Cannot read the embedded metadata of {scans / '1.jpg'} (XMP")


@pytest.mark.slow
@pytest.mark.both_databases
def test_unread_files_gain_fields_without_analysis(limner, scans, monkeypatch, opened_names):
    (scans / "1.jpg").write_bytes(build_jpeg(xmp=XMP))
    # This stores the digests that a release without embedded metadata has stored.
    with monkeypatch.context() as patch:
        patch.setattr(
            DecoderPool, "read_metadata", lambda _, request, *__: [None] * len(request.items)
        )
        limner.enrich_sources(scans)
    database = limner.open_application().database
    with database.read() as connection:
        last_change = connection.scalar(select(func.max(changes.c.id)))

    assert get_nonzero_counts(limner.sync_sources()) == {"unchanged": 3}
    limner.sync_sources()

    assert [picture.label for picture in limner.list_pictures()] == ["Harbour", "2.png", "10.TIF"]
    assert opened_names == ["1.jpg", "2.png", "10.TIF"]
    with database.read() as connection:
        assert len(connection.execute(select(changes).where(changes.c.id > last_change)).all()) == 1


@pytest.mark.slow
def test_sample_opens_only_its_files(limner, scans, opened_names):
    limner.enrich_sources(scans, sample=1)
    assert len(opened_names) == 1

    limner.enrich_sources(scans)
    assert sorted(opened_names) == ["1.jpg", "10.TIF", "2.png"]


@pytest.mark.slow
def test_catalogue_overrides_fields_of_document(limner, tmp_path):
    frames = [create_image(colour, (64, 48)) for colour in ("red", "blue")]
    path = tmp_path / "letter.tif"
    frames[0].save(path, save_all=True, append_images=frames[1:], tiffinfo={700: XMP})
    (limner.directory / "m.csv").write_text("file,Autor,rights\nletter,Smith,In copyright\n")
    options = ["--metadata", "m.csv", "--column", "creator=Autor", "--public"]

    limner.run_command("enrich", path, "--plugins", "colour", *options)

    client = limner.create_client()
    (item,) = client.get("/api/v1/manifests").json["items"]
    text = client.get(item["enriched"]).text
    assert item["label"] == "Harbour"
    assert "Smith" in text
    assert "Nowak" not in text
    assert LICENCE not in text
