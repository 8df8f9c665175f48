"""A recipe as the things that a method works on: a network, and a fleet of episodes."""

from functools import partial

import torch

from hil.control.action import Action
from hil.control.chain import with_shared_stages
from hil.control.observation import Observation
from hil.learn.episode import Episode
from hil.learn.fleet import Fleet
from hil.learn.network import Mlp
from hil.learn.recipes import RATE, Recipe
from hil.spec import document
from hil.spec.errors import Place
from hil.spec.manifest import Manifest
from hil.spec.model import validate


def manifest_of(recipe: Recipe) -> Manifest:
    return validate(Manifest, document.from_python(recipe.manifest, Place(recipe.vehicle_file)))


def network_for(recipe: Recipe, activation: type[torch.nn.Module] = torch.nn.ELU) -> Mlp:
    manifest = manifest_of(recipe)
    inputs, outputs = manifest.observation_size(recipe.vehicle), manifest.action_size(recipe.vehicle)
    mixing = torch.eye(inputs)
    for now, earlier, factor in recipe.differenced():
        mixing[now, earlier], mixing[earlier, earlier] = factor, -factor
    return Mlp([inputs, *recipe.hidden, outputs], mixing, activation, recipe.bounded)


def fleet_for(recipe: Recipe, count: int, seed: int, device: str = "cpu", interpret: bool = False) -> Fleet:
    manifest, nominal = manifest_of(recipe), recipe.nominal
    stages = with_shared_stages([kind(nominal, manifest, "policy") for kind in (Observation, Action)], nominal)
    episode = Episode(nominal, lambda _: stages, recipe.attitude_only, manifest.action_size(recipe.vehicle))
    conditions = recipe.conditions
    return Fleet(episode, partial(conditions.draw, rate=RATE), recipe.loss, count, seed, device, interpret)
