"""The settings of `ocr`: language codes, missing data and the fingerprint."""

import pytest
from pydantic import ValidationError

from limner.sdk import PluginError
from limner_plugins.ocr import Ocr, OcrSettings


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (["de", "deu", "ger", "DE"], ("de",)),
        ("eng+fra", ("en", "fr")),
        ("nl, pt_BR", ("nl", "pt-BR")),
        (["Fraktur", "frk", "deu_latf", "de-latf"], ("de-Latf",)),
        (["chi_tra", "srp_latn"], ("zh-Hant", "sr-Latn")),
    ],
)
def test_languages_setting_is_normalized_to_bcp_47(value, expected):
    assert OcrSettings(languages=value).languages == expected


@pytest.mark.parametrize("code", ["german", "xx", "und", "osd", "ita_old", "../eng", ""])
def test_languages_setting_rejects_unknown_code(code):
    with pytest.raises(ValidationError, match="is not a language code"):
        OcrSettings(languages=[code])


@pytest.mark.parametrize(
    ("languages", "packages"),
    [
        ("ru", "tesseract-ocr-rus"),
        ("fraktur", "tesseract-ocr-frk"),
        ("sv-Latf", "tesseract-ocr-script-frak"),
        ("en+zh", "tesseract-ocr-eng tesseract-ocr-chi-sim"),
    ],
)
def test_fingerprint_error_names_missing_packages(tmp_path, languages, packages):
    plugin = Ocr(OcrSettings(languages=languages, tessdata=tmp_path))

    with pytest.raises(PluginError, match=f"`apt install {packages}`"):
        plugin.compute_fingerprint()


def test_notice_names_package_that_speeds_up_latin_script(tmp_path):
    assert (
        "apt install tesseract-ocr-nld"
        in Ocr(OcrSettings(languages="nl", tessdata=tmp_path)).notice
    )


def test_fingerprint_depends_on_content_of_language_data_only(tmp_path):
    def compute_fingerprint(directory_name, content, languages="de"):
        directory = tmp_path / directory_name
        directory.mkdir()
        if content:
            (directory / "deu.traineddata").write_bytes(content)
        return Ocr(OcrSettings(languages=languages, tessdata=directory)).fingerprint

    fingerprint = compute_fingerprint("first", b"fast")

    assert compute_fingerprint("copy", b"fast", "deu") == fingerprint
    assert (
        len(
            {fingerprint, compute_fingerprint("other", b"best"), compute_fingerprint("empty", None)}
        )
        == 3
    )


@pytest.mark.slow
def test_doctor_reports_missing_language_data(limner, tmp_path):
    limner.update_settings(plugins__ocr__languages="el", plugins__ocr__tessdata=tmp_path)

    result = limner.run_command("doctor", "--plugins", "ocr", status=1)

    assert "tesseract-ocr-ell" in result.stdout
