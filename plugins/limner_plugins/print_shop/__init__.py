"""The `print-shop` plugin."""

from limner.sdk import Output, PatchClassifier, PluginSettings


class PrintShop(PatchClassifier):
    """Attributes pages to print shops by their type, once it is trained."""

    name = "print-shop"
    title = "Print shop"
    needs = (Output("type-patches"),)

    def __init__(self, settings: PluginSettings | None = None) -> None:
        super().__init__(settings)
        self.notice = (
            f"{self.name} is not trained, so it attributes no pages yet. Train it on labelled "
            "pages, or on a metadata field such as Printer. Until then, books can be compared "
            "by their type."
        )
