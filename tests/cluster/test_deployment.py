"""The Dockerfile, the compose file and the chart. No image is built here."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests
import yaml

from tests.support.limner import (
    API_TOKEN,
    STAFF_HEADERS,
    TEST_PLUGIN_DIRECTORY,
    get_nonzero_counts,
    kill_process_tree,
    wait_until,
)
from tests.support.services import find_executable, reserve_port

pytestmark = pytest.mark.services
REPOSITORY_ROOT = Path(__file__).parents[2]
TOOL_DIRECTORY = Path(sys.executable).parent
MINIMAL_VALUES = {
    "image": {"name": "registry.example.org/limner:cuda"},
    "existingSecret": "limner",
    "publicUrl": "https://limner.example.org",
    "imageCache": {"url": "s3://images"},
}
AUTOSCALING = {"enabled": True, "maxReplicas": 3, "canvasesPerWorker": 2_000_000}
FULL_VALUES = MINIMAL_VALUES | {
    "image": MINIMAL_VALUES["image"] | {"pullSecrets": ["registry"]},
    "imageCache": {"existingClaim": "images"},
    "modelCache": {"existingClaim": "models"},
    "fetch": {"autoscaling": AUTOSCALING},
    "pools": {
        "focus": {
            "plugins": ["focus"],
            "image": "own:1",
            "gpus": 2,
            "nodeSelector": {"a": "b"},
            "autoscaling": AUTOSCALING,
        }
    },
    "ingress": {"enabled": True, "className": "nginx", "tlsSecretName": "tls"},
    "networkPolicy": {
        "webFrom": [{"namespaceSelector": {}}],
        "egress": [{"to": [{"podSelector": {}}]}],
    },
}


def run_tool(*command, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, cwd=REPOSITORY_ROOT, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def render_chart(values, directory):
    (directory / "values.yaml").write_text(yaml.safe_dump(values))
    chart_arguments = ("helm/limner", "--values", directory / "values.yaml")
    run_tool(find_executable("helm"), "lint", "--strict", *chart_arguments)
    (directory / "all.yaml").write_text(
        run_tool(find_executable("helm"), "template", "x", *chart_arguments)
    )
    documents = filter(None, yaml.safe_load_all((directory / "all.yaml").read_text()))
    return {
        (document["kind"], document["metadata"]["name"].removeprefix("x-limner")): document
        for document in documents
    }


def test_dockerfile_passes_hadolint():
    assert run_tool(TOOL_DIRECTORY / "hadolint", "Dockerfile") == ""


def test_compose_file_requires_secrets():
    secrets = {"LIMNER_API_TOKEN": "a", "POSTGRES_PASSWORD": "b"}
    services = yaml.safe_load(
        run_tool(find_executable("docker-compose"), "config", env=os.environ | secrets)
    )["services"]

    assert [name for name in services if "ports" in services[name]] == ["web"]
    with pytest.raises(AssertionError, match="required variable"):
        run_tool(find_executable("docker-compose"), "config", env={"PATH": os.environ["PATH"]})


@pytest.mark.parametrize("values", [MINIMAL_VALUES, FULL_VALUES], ids=["minimal", "full"])
def test_chart_renders_valid_resources(values, tmp_path):
    rendered = render_chart(values, tmp_path)
    report = run_tool(TOOL_DIRECTORY / "kubernetes-validate", "--strict", tmp_path / "all.yaml")

    assert report.count("passed for resource") == len(rendered)
    pod = rendered["Deployment", "-pool-main"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert pod["tolerations"][0]["key"] == "nvidia.com/gpu"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"existingSecret": ""}, "Set existingSecret"),
        ({"imageCache": {"url": ""}}, "must share the images"),
        ({"pools": {"a": {"plugin": ["b"]}}}, "schema"),
    ],
)
def test_chart_rejects_invalid_values(change, cause, tmp_path):
    with pytest.raises(AssertionError, match=cause):
        render_chart(MINIMAL_VALUES | change, tmp_path)


def test_chart_commands_run_job_as_local_processes(
    tmp_path, postgres, redis_server, opensearch, iiif_server
):
    port = reserve_port()
    values = MINIMAL_VALUES | {
        "publicUrl": f"http://127.0.0.1:{port}",
        "imageCache": {"existingClaim": "images"},
        "config": 'private_hosts = "127.0.0.1"\n[plugins.colour]\nscore = 0.75\n',
        "env": {"LIMNER_HOST_RATE": 100, "LIMNER_VISITOR_SEARCHES": 1_000_000},
        "web": {"host": "127.0.0.1", "port": port},
        "pools": {"main": {"plugins": ["colour"], "gpus": 0}},
    }
    secret = {
        "LIMNER_API_TOKEN": API_TOKEN,
        "LIMNER_DATABASE_URL": postgres.create_database(),
        "LIMNER_REDIS_URL": redis_server.url,
        "LIMNER_SEARCH_URL": opensearch.url,
    }
    rendered = render_chart(values, tmp_path)
    pods = {
        name: Pod(rendered, kind, name, secret, tmp_path)
        for kind, name in rendered
        if kind in ("Job", "Deployment")
    }
    assert pods.pop("-migrate").start().wait(60) == 0
    processes = [pod.start() for pod in pods.values()]
    try:
        for pod in pods.values():
            wait_until(pod.is_healthy, 120)
        api = f"{values['publicUrl']}/api/v1"
        job = requests.post(
            f"{api}/jobs",
            json={"sources": [iiif_server.add_book()], "plugins": ["colour"]},
            headers=STAFF_HEADERS,
        )
        job_url = job.headers["Location"]
        wait_until(lambda: requests.get(job_url, headers=STAFF_HEADERS).json()["finished"])
        finished_job = requests.get(job_url, headers=STAFF_HEADERS).json()
        search = requests.get(f"{api}/search?tag=colour:red", headers=STAFF_HEADERS).json()

        assert get_nonzero_counts(finished_job) == {"done": 3}
        assert search["hits"][0]["score"] == 0.75
        assert requests.get(f"{api}/facets", headers=STAFF_HEADERS).json()["total"] == 3
        for process in processes:
            process.terminate()
        assert [process.wait(30) for process in processes] == [0, 0, 0]
    finally:
        for process in processes:
            kill_process_tree(process)


class Pod:
    """Runs a container's command as a process. Each mount is a directory; claims are shared."""

    def __init__(self, rendered, kind, name, secret, root_directory):
        spec = rendered[kind, name]["spec"]["template"]["spec"]
        (self.container,) = spec["containers"]
        self.secret = secret
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        self.mounts = {"/config": root_directory}
        for mount in self.container["volumeMounts"]:
            volume = volumes[mount["name"]]
            directory = root_directory / volume.get("persistentVolumeClaim", {}).get(
                "claimName", name + volume["name"]
            )
            directory.mkdir(exist_ok=True)
            if "configMap" in volume:
                for file_name, text in rendered["ConfigMap", ""]["data"].items():
                    (directory / file_name).write_text(text)
            self.mounts[mount["mountPath"]] = directory

    def map_paths(self, text):
        return re.sub(r"(?<!\S)/\w+", lambda match: str(self.mounts.get(match[0], match[0])), text)

    def start(self):
        environment = {
            "PATH": f"{TOOL_DIRECTORY}:/usr/bin:/bin",
            "PYTHONPATH": str(TEST_PLUGIN_DIRECTORY),
            **self.secret,
        }
        for variable in self.container["env"]:
            key = variable.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
            environment[variable["name"]] = (
                self.secret[key] if key else self.map_paths(variable["value"])
            )
        command = map(self.map_paths, self.container["command"] + self.container["args"])
        return subprocess.Popen(
            list(command), env=environment, cwd=self.map_paths(self.container["workingDir"])
        )

    def is_healthy(self):
        return all(
            self._run_probe(probe) for key, probe in self.container.items() if key.endswith("Probe")
        )

    def _run_probe(self, probe):
        if "exec" in probe:
            return (
                subprocess.run(
                    list(map(self.map_paths, probe["exec"]["command"])), capture_output=True
                ).returncode
                == 0
            )
        try:
            return requests.get(
                f"http://127.0.0.1:{self.container['ports'][0]['containerPort']}{probe['httpGet']['path']}"
            ).ok
        except requests.ConnectionError:
            return False
