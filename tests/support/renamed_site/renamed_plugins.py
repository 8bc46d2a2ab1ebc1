"""Built-in plugins under other names, installed like external ones."""

from limner.sdk import Output, Pixels
from limner_plugins.caption import Caption
from limner_plugins.motif import MotifPlugin
from limner_plugins.picture_region import PictureRegion
from limner_plugins.print_shop import PrintShop
from limner_plugins.type_patches import TypePatches


class AcmeDetector(PictureRegion):
    name = "acme-detector"
    title = "Acme detector"


class AcmeMatcher(MotifPlugin):
    name = "acme-matcher"
    needs = (Pixels(longest_side=1400), Output("acme-detector"))


class AcmeCaption(Caption):
    name = "acme-caption"


class AcmePatches(TypePatches):
    name = "acme-patches"


class AcmeShop(PrintShop):
    name = "acme-shop"
    needs = (Output("acme-patches"),)
    notice = None
