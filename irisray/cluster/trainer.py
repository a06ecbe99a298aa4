"""Ray Train around the training loop. Import this only while Ray runs: see `local_ray`."""

import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import ray
import ray.train
import torch
from ray.train import Checkpoint, CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.train.torch.config import _set_torch_distributed_env_vars, _setup_torch_process_group, _TorchBackend
from ray.util.queue import Queue

from irisray.errors import ModelError, TrainingError
from irisray.locations import Location, s3
from irisray.training import loop
from irisray.training.loop import Metrics, Run, State
from irisray.training.runs import CHECKPOINTS, LOGS, STATE_FILE, Watch, read_state

RESTARTS = 3


@dataclass
class OneNodeConfig(TorchConfig):
    """Workers meet in a private file. The stock set-up opens a port on every interface, with no token."""

    folder: str = ""

    @property
    def backend_cls(self) -> type[_TorchBackend]:
        return OneNodeBackend


class OneNodeBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        meeting = Path(backend_config.folder, uuid.uuid4().hex).as_uri()
        worker_group.execute(_set_torch_distributed_env_vars)
        size = len(worker_group)
        arguments = {"backend": backend_config.backend, "world_size": size, "init_method": meeting}
        join = worker_group.execute_single_async
        ray.get([join(rank, _setup_torch_process_group, world_rank=rank, **arguments) for rank in range(size)])


def fit(run: Run, out: Location, watch: Watch) -> State:
    """Workers get a GPU each where there are enough. If one dies, all start again from the last checkpoint."""
    nodes = sum(node["Alive"] for node in ray.nodes())
    use_gpu = ray.cluster_resources().get("GPU", 0) >= run.workers
    backend, progress = "nccl" if use_gpu else "gloo", Queue(actor_options={"num_cpus": 0})

    def relay() -> None:
        for metrics in iter(progress.get, None):
            watch(metrics)

    listener = threading.Thread(target=relay, daemon=True)
    listener.start()
    with tempfile.TemporaryDirectory() as private:
        trainer = TorchTrainer(
            _work,
            train_loop_config={"run": ray.put(run), "progress": progress, "logs": out / LOGS},
            torch_config=TorchConfig(backend) if nodes > 1 else OneNodeConfig(backend, folder=private),
            scaling_config=ScalingConfig(num_workers=run.workers, use_gpu=use_gpu),
            run_config=RunConfig(
                name="ray",
                checkpoint_config=CheckpointConfig(num_to_keep=2),
                failure_config=FailureConfig(max_failures=RESTARTS),
                **storage(out / CHECKPOINTS),
            ),
        )
        try:
            result = trainer.fit()
        except ray.train.TrainingFailedError as error:
            raise TrainingError(f"training failed: {str(error).strip().splitlines()[-1]}") from error
        finally:
            progress.put(None)
            listener.join()
    if refusal := result.return_value:
        raise TrainingError(refusal)
    return state_in(result.checkpoint)


def storage(folder: Location) -> dict[str, Any]:
    """As Ray's RunConfig takes it."""
    if isinstance(folder, Path):
        return {"storage_path": str(folder)}
    return {"storage_path": folder.key, "storage_filesystem": s3()}


def state_in(checkpoint: Any) -> State:
    with checkpoint.as_directory() as folder:
        return read_state(Path(folder, STATE_FILE))


@contextmanager
def folder_of(state: State) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        torch.save(state, Path(folder, STATE_FILE))
        yield folder


def _work(config: dict[str, Any]) -> str | None:
    """Returns why the run can't go on, if it can't. Raising it would only have Ray try again."""
    cv2.setNumThreads(1)

    def report(metrics: Metrics, state: State) -> None:
        if ray.train.get_context().get_world_rank():
            ray.train.report(metrics)
            return
        with folder_of(state) as folder:
            ray.train.report(metrics, Checkpoint.from_directory(folder))
        config["progress"].put(metrics)

    last = ray.train.get_checkpoint()
    try:
        loop.train(ray.get(config["run"]), last and state_in(last), report, get_device(), config["logs"])
    except (TrainingError, ModelError) as error:
        return str(error)
    return None
