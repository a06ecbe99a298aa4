"""cluster.yaml and serve.yaml, as far as one machine can check them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from irisray.cluster.local import STAY_LOCAL, private_environment
from irisray.service.settings import ServiceSettings
from irisray.settings import updated

ROOT = Path(__file__).parents[1]
CLUSTER, SERVE = (yaml.safe_load((ROOT / f"{name}.yaml").read_text()) for name in ("cluster", "serve"))
# Ray is only imported, in a child, and starts nothing.
CHECK = """
import json, sys
from ray.autoscaler._private.aws.config import _configure_from_network_interfaces
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.serve.schema import ServeDeploySchema
cluster, serve = json.load(sys.stdin)
validate_config(cluster := prepare_config(cluster))
ServeDeploySchema.model_validate(serve)
for kind in _configure_from_network_interfaces(cluster)["available_node_types"].values():
    assert kind["node_config"]["SecurityGroupIds"]
"""


def test_ray_accepts_both_files():
    with private_environment() as variables:
        content = json.dumps([CLUSTER, SERVE])
        subprocess.run([sys.executable, "-c", CHECK], input=content, text=True, env=os.environ | variables, check=True)
    arguments = dict(SERVE["applications"][0]["args"])
    assert arguments.pop("gallery").startswith("postgresql://")
    settings, worker = updated(ServiceSettings(), arguments), CLUSTER["available_node_types"]["gpu"]
    assert settings.processes * settings.gpus <= worker["min_workers"] * worker["resources"]["GPU"]
    assert settings.processes * settings.cpus <= worker["min_workers"] * worker["resources"]["CPU"]


def test_no_node_is_public_and_each_has_the_variables_that_were_tested():
    for kind in CLUSTER["available_node_types"].values():
        assert [one["AssociatePublicIpAddress"] for one in kind["node_config"]["NetworkInterfaces"]] == [False]
    for command in CLUSTER["setup_commands"]:
        subprocess.run(["bash", "-n", "-c", command], check=True)
    exported = {word.partition("=")[0]: word.partition("=")[2] for word in CLUSTER["setup_commands"][-1].split()}
    shared = exported.keys() & STAY_LOCAL.keys()
    assert {"RAY_AUTH_MODE", "RAY_USAGE_STATS_ENABLED", "RAY_SERVE_USE_GRPC_BY_DEFAULT"} <= shared
    assert {name: exported[name] for name in shared} == {name: STAY_LOCAL[name] for name in shared}


@pytest.mark.long
def test_the_nodes_fit_the_description_of_ec2s_api():
    from botocore import loaders, model, validate

    service = model.ServiceModel(loaders.Loader().load_service_model("ec2", "service-2"))
    for kind in CLUSTER["available_node_types"].values():
        request = kind["node_config"] | {"MinCount": 1, "MaxCount": 1}
        validate.validate_parameters(request, service.operation_model("RunInstances").input_shape)


@pytest.mark.long
def test_two_nodes_train_tune_score_and_serve_through_failures(tmp_path):
    subprocess.run([sys.executable, ROOT / "tests/two_nodes.py", tmp_path / "proof"], check=True, timeout=2400)
