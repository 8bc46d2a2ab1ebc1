"""A client for the JSON API that asserts the status code of every response."""

from limner.pipeline.job_requests import prepare_stored_request
from limner.pipeline.runners.local import run_local_job
from tests.support.limner import STAFF_HEADERS


class ApiClient:
    """Sends requests as an administrator, unless other `headers` are given."""

    def __init__(self, limner):
        self.limner = limner
        self.client = limner.create_client()

    def get(self, path, status=200, headers=STAFF_HEADERS, **query):
        """Return the JSON body, or the response if it is not JSON."""
        response = self.client.get(f"/api/v1/{path}", query_string=query, headers=headers)
        assert response.status_code == status, response.text
        return response.json if response.is_json else response

    def post(self, path, status=200, headers=STAFF_HEADERS, **body):
        response = self.client.post(f"/api/v1/{path}", json=body, headers=headers)
        assert response.status_code == status, response.text
        return response.json

    def submit_review(self, action, tag, *pictures, status=201, **options):
        return self.post("reviews", status, action=action, tag=tag, pictures=pictures, **options)

    def train_model(self, name="ships", labels=None, status=201, **options):
        """Train a model. `labels` maps picture names to a label or a list of labels."""
        examples = build_examples(labels or {})
        return self.post("models", status, name=name, examples=examples, **options)

    def evaluate_model(self, labels, name="ships"):
        return self.post(f"models/{name}/evaluate", examples=build_examples(labels))

    def apply_model(self, name="ships"):
        """Run the model in this process, and return the job's nonzero counts."""
        application = self.limner.open_application()
        job = run_local_job(application, prepare_stored_request(application, [name]))
        return {outcome: count for outcome, count in job.counts.items() if count}

    def list_queue(self, kind, subject, limit=1000):
        return self.get("reviews/queue", kind=kind, of=subject, limit=limit)["items"]

    def create_auth_headers(self, name, role=None):
        """Add a reviewer, and return the headers that authenticate them."""
        token = self.post("reviewers", name=name, role=role)["token"]
        return {"Authorization": f"Bearer {token}"}


def build_examples(labels_by_picture):
    return [
        {"picture": name, "labels": [labels] if isinstance(labels, str) else labels}
        for name, labels in labels_by_picture.items()
    ]
