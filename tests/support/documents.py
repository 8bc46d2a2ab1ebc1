"""Writes PDF, multi-page TIFF and ALTO files."""

from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

from tests.support.scans import PAGE_SIZE, draw_page, encode_page


@dataclass
class PdfPage:
    """A page of 400 x 300 points, with the drawing operators `content` over an optional JPEG."""

    content: str = ""
    jpeg: bytes | None = None
    entries: str = ""
    """Further entries of the page's dictionary."""
    image_size: tuple[int, int] = PAGE_SIZE
    size: tuple[float, float] = (400, 300)


def draw_text(text, x=40, y=250, size=14, mode=0):
    """Return the operators that show `text`. Mode 3 is invisible, as OCR text is."""
    return f"BT /F {size} Tf {mode} Tr {x} {y} Td <{text.encode('cp1252').hex()}> Tj ET\n"


def build_pdf(pages, information=""):
    """Return a PDF file of `pages`, whose information dictionary has the entries `information`."""
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"",
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        f"<<{information}>>".encode(),
    ]

    def add_object(entries, stream=None):
        if stream is None:
            objects.append(f"<<{entries}>>".encode())
        else:
            header = f"<<{entries}/Length {len(stream)}>>stream\n"
            objects.append(header.encode() + stream + b"\nendstream")
        return f"{len(objects)} 0 R"

    page_references = []
    for page in pages:
        content, images = page.content, ""
        width, height = page.size
        if page.jpeg:
            images = "/I " + add_object(
                "/Subtype/Image/Filter/DCTDecode/ColorSpace/DeviceRGB/BitsPerComponent 8"
                f"/Width {page.image_size[0]}/Height {page.image_size[1]}",
                page.jpeg,
            )
            content = f"q {width} 0 0 {height} 0 0 cm /I Do Q\n{content}"
        page_references.append(
            add_object(
                f"/Type/Page/Parent 2 0 R/MediaBox[0 0 {width} {height}]{page.entries}"
                f"/Contents {add_object('', content.encode())}"
                f"/Resources<</Font<</F 3 0 R>>/XObject<<{images}>>>>"
            )
        )
    kids = " ".join(page_references)
    objects[1] = f"<</Type/Pages/Count {len(page_references)}/Kids[{kids}]>>".encode()
    output = bytearray(b"%PDF-1.7\n")
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(output):010} 00000 n \n"
        output += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R/Info 4 0 R>>\n"
    return bytes(output) + f"{table}{trailer}startxref\n{len(output)}\n%%EOF\n".encode()


def build_scanned_pdf(numbers):
    """Return a PDF file that shows the pages `numbers` of `scans.draw_page`."""
    return build_pdf([PdfPage(jpeg=encode_page(number)) for number in numbers])


def write_document(path, numbers):
    """Write the pages `numbers` of `scans.draw_page` as a PDF or a TIFF, by the path's suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".pdf":
        path.write_bytes(build_scanned_pdf(numbers))
    else:
        first, *others = (draw_page(number).copy() for number in numbers)
        first.save(path, "TIFF", save_all=True, append_images=others)
    return path


def build_alto(*page_texts):
    """Return an ALTO file with one line on each page."""
    pages = "".join(
        '<Page WIDTH="100" HEIGHT="100"><TextLine HPOS="10" VPOS="20" WIDTH="50" HEIGHT="10">'
        f"<String CONTENT={quoteattr(text)}/></TextLine></Page>"
        for text in page_texts
    )
    return f'<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Layout>{pages}</Layout></alto>'
