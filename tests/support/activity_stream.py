"""A Change Discovery stream on a `FakeIiifServer`."""

from datetime import UTC, datetime, timedelta

START_TIME = datetime(2020, 1, 1, tzinfo=UTC)


class FakeStream:
    """Publishes `activities` at `url`, in pages of `page_size`."""

    def __init__(self, server, name="stream", page_size=2):
        self.server, self.name, self.page_size = server, name, page_size
        self.url = f"{server.url}/{name}"
        self.activities = []
        self._minute = 0

    def append_activity(self, activity_type, url, object_type="Manifest", minute=None, **extra):
        """Append an activity, by default a minute after the previous one."""
        self._minute = self._minute + 1 if minute is None else minute
        end_time = (START_TIME + timedelta(minutes=self._minute)).isoformat().replace("+00:00", "Z")
        activity = {"type": activity_type, "endTime": end_time}
        if url:
            activity["object"] = {"id": url, "type": object_type}
        self.activities.append(activity | extra)

    def publish_pages(self, omitted_keys=()):
        """Serve the current activities, without the links or properties in `omitted_keys`."""
        offsets = range(0, max(len(self.activities), 1), self.page_size)
        links = [
            {"id": f"{self.url}/{index}", "type": "OrderedCollectionPage"}
            for index in range(len(offsets))
        ]

        def omit_keys(node):
            return {key: value for key, value in node.items() if value and key not in omitted_keys}

        collection = {"id": self.url, "type": "OrderedCollection"}
        for index, offset in enumerate(offsets):
            page = links[index] | {
                "partOf": collection,
                "prev": links[index - 1] if index else None,
                "next": links[index + 1] if index + 1 < len(links) else None,
            }
            items = list(map(omit_keys, self.activities[offset : offset + self.page_size]))
            self.server.add_file(f"/{self.name}/{index}", omit_keys(page) | {"orderedItems": items})
        root = omit_keys(collection | {"first": links[0], "last": links[-1]})
        return self.server.add_file(f"/{self.name}", root)
