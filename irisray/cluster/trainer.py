"""Ray Train around the training loop. Import this only while Ray runs: see `local_ray`."""

import tempfile
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import ray
import ray.train
import torch
from ray.train import Checkpoint, CheckpointConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.train.torch.config import _set_torch_distributed_env_vars, _setup_torch_process_group, _TorchBackend
from ray.util.queue import Queue

from irisray.errors import TrainingError
from irisray.training import loop
from irisray.training.loop import Metrics, Run, State
from irisray.training.runs import STATE_FILE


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


def fit(run: Run, checkpoints: Path, private: Path, watch: Callable[[Metrics], None]) -> Path:
    """Workers get a GPU each where there are enough."""
    use_gpu = torch.cuda.device_count() >= run.workers
    progress = Queue(actor_options={"num_cpus": 0})

    def relay() -> None:
        for metrics in iter(progress.get, None):
            watch(metrics)

    listener = threading.Thread(target=relay, daemon=True)
    listener.start()
    trainer = TorchTrainer(
        _work,
        train_loop_config={"run": ray.put(run), "progress": progress},
        torch_config=OneNodeConfig(backend="nccl" if use_gpu else "gloo", folder=str(private)),
        scaling_config=ScalingConfig(num_workers=run.workers, use_gpu=use_gpu),
        run_config=RunConfig(
            name="ray", storage_path=str(checkpoints), checkpoint_config=CheckpointConfig(num_to_keep=2)
        ),
    )
    try:
        result = trainer.fit()
    except ray.train.TrainingFailedError as error:
        raise TrainingError(f"training failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        progress.put(None)
        listener.join()
    return Path(result.checkpoint.path) / STATE_FILE


def _work(config: dict[str, Any]) -> None:
    cv2.setNumThreads(1)

    def report(metrics: Metrics, state: State) -> None:
        if ray.train.get_context().get_world_rank():
            ray.train.report(metrics)
            return
        with tempfile.TemporaryDirectory() as folder:
            torch.save(state, Path(folder, STATE_FILE))
            ray.train.report(metrics, Checkpoint.from_directory(folder))
        config["progress"].put(metrics)

    last = ray.train.get_checkpoint()
    loop.train(ray.get(config["run"]), Path(last.path, STATE_FILE) if last else None, report, get_device())
