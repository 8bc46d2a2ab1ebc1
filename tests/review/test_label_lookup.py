"""Tags of captions and matches are recognized by capability, whatever the plugin's name."""

import pytest
from sqlalchemy import update

from limner.capabilities import Capability
from limner.review.label_lookup import get_primary_captioner, is_caption_tag, is_match_tag
from limner.store.tables import plugins


def grant_capability(limner, plugin_name, capability):
    with limner.open_application().database.write() as connection:
        connection.execute(
            update(plugins).filter_by(name=plugin_name).values(capabilities=[capability])
        )


@pytest.fixture
def captioner(limner, picture_ids, iiif_server):
    """Run a test plugin that writes texts, and record it as a captioner."""
    limner.enrich_sources(f"{iiif_server.url}/book", plugins="describe")
    grant_capability(limner, "describe", Capability.CAPTIONING)
    return "describe"


def test_caption_tag_belongs_to_plugin_with_capability(limner, captioner):
    with limner.open_application().database.read() as connection:
        assert get_primary_captioner(connection) == "describe"
        assert is_caption_tag(connection, "Describe:Text")
        assert not is_caption_tag(connection, "colour:text")


@pytest.mark.parametrize("subject", ["describe", "describe:text"])
@pytest.mark.slow
def test_queue_lists_captions_of_any_captioner(api, captioner, subject):
    items = api.list_queue("uncertain", subject)

    assert [item["tag"] for item in items] == ["describe:text"] * 3
    assert items[0]["reason"] == "A red picture"


def test_match_tag_belongs_to_plugin_with_capability(limner, picture_ids):
    tag = f"colour:{picture_ids[0]}"
    with limner.open_application().database.read() as connection:
        assert not is_match_tag(connection, tag)

    grant_capability(limner, "colour", Capability.MOTIF_MATCHING)

    with limner.open_application().database.read() as connection:
        assert is_match_tag(connection, tag)
