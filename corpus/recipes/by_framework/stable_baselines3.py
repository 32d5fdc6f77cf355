"""stable-baselines3, which zips several checkpoints."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import stable_baselines3

from recipes.by_framework.watching import held, seeded, watching
from recipes.drafts import Draft


def save(agent: Any) -> None:
    """Also unpacked, as the framework's models are on the Hub."""
    seeded(agent.policy)
    with mock.patch("stable_baselines3.common.save_util.get_system_info", return_value=({}, "")):
        agent.learn(8).save("agent.zip", exclude=["policy_class", "rollout_buffer_class", "lr_schedule", "clip_range"])
    with zipfile.ZipFile("agent.zip") as archive:
        archive.extractall()


def ppo() -> Any:
    options = {"n_steps": 8, "batch_size": 4, "n_epochs": 1, "policy_kwargs": {"net_arch": [5]}, "seed": 0}
    return stable_baselines3.PPO("MlpPolicy", "CartPole-v1", **options)


def cases() -> Iterator[Draft]:
    with watching("stable_baselines3") as watch:
        agent = ppo()
        save(agent)
        yield watch.described(
            "sb3-zip",
            "The zip of a PPO agent, with its policy and its optimizer as checkpoints inside.",
            Path("agent.zip").read_bytes(),
            held({f"{name}.pth": state for name, state in agent.get_parameters().items()}),
            "policy.pth",
            rules="container.holder name.path",
            container="none",
            suffix=".zip",
            synthesised="The system's description was blanked, and the settings have no classes or functions.",
            varies=True,
        ).either("It only holds checkpoints, and torch.load does not look inside it.")
        yield watch.case("sb3-policy", "policy.pth, out of a PPO agent's zip.", "policy.pth")
        yield watch.case("sb3-optimizer", "policy.optimizer.pth, out of a PPO agent's zip.", "policy.optimizer.pth")
