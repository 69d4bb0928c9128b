"""How each shipped config joins its losses, on synthetic features."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline import HistoshiftError
from pipeline.config import CACHED_SYSTEMS, load_config
from pipeline.learn.batches import Batch, Sampler
from pipeline.learn.losses.ce import ce
from pipeline.learn.losses.mcc import mcc
from pipeline.learn.losses.transport import transport
from pipeline.learn.network import Head
from pipeline.learn.objective import Objective
from pipeline.learn.step import cosine
from pipeline.learn.whitening import Whitening


def parts(name, classes=3):
    torch.manual_seed(0)
    config = load_config(name, {"network.discriminator": 8})
    return Head(Whitening(6), None, classes, 5, config.network.bridges), Objective(
        config, 5, classes
    )


@pytest.mark.parametrize("name", ["gvb-gd", "chatty-mcc"])
def test_bridges(name):
    head, objective = parts(name)
    x, labels = torch.randn(8, 6), torch.tensor([0, 1, 2, 0])
    f = head.bottleneck(x)
    t = [bridge(f) for bridge in head.bridges]
    through = torch.stack([head.classifier(f) - one for one in t])
    z = through.mean(0)
    adversarial, e = objective.eval().gvb(through.softmax(2), 4, 1)
    rest = (
        t[0].abs().mean() + e.abs().mean()
        if name == "gvb-gd"
        else 1e-4 * transport(*t) + mcc(z[4:], 0.5)
    )
    outputs = head(x)
    torch.testing.assert_close(outputs.logits, z)
    torch.testing.assert_close(
        objective(outputs, Batch(x, labels, None), 1)["loss"],
        ce(z[:4], labels) + adversarial + rest,
    )


@given(
    name=st.sampled_from([*CACHED_SYSTEMS[1:], "default"]),
    rows=st.integers(1, 5),
    classes=st.integers(2, 6),
    scale=st.sampled_from([0, 1e-20, 1, 1e6]),
    sureness=st.sampled_from([0, 1, 1e4]),
    identical=st.booleans(),
)
def test_degenerate_batches_give_finite_losses_and_gradients(
    name, rows, classes, scale, sureness, identical
):
    head, objective = parts(name, classes)
    head.classifier.weight.data *= sureness
    x = scale * torch.randn(1 if identical else 2 * rows, 6).expand(2 * rows, 6)
    batch = Batch(x, torch.zeros(rows, dtype=torch.long), torch.eye(classes)[:1].expand(rows, -1))
    terms = objective(head(x), batch, 1.0)
    terms["loss"].backward()
    gradients = [one.grad for one in (*head.parameters(), *objective.parameters())]
    assert all(one.isfinite().all() for one in (*terms.values(), *gradients))


def test_tvts_schedule():
    shares = [cosine(step / 5000) for step in (0, 250, 500, 2750, 5000)]
    assert shares == pytest.approx([0, 0.5, 1, 0.5, 0])
    assert load_config("tvt").losses.im == pytest.approx(0.1 / math.log(2), rel=1e-4)


def test_passes_take_every_row_once_and_chances_are_kept():
    generator, sampler = torch.Generator().manual_seed(0), Sampler(33)
    rows = torch.cat([sampler.draw(3, 11, generator).rows.flatten() for _ in range(2)])
    assert rows.bincount().tolist() == [2] * 33
    drawn = Sampler(3, torch.tensor([0.7, 0, 0.3])).draw(100, 100, generator).rows
    assert drawn.flatten().bincount().tolist() == pytest.approx([7000, 0, 3000], rel=0.05)


def test_losses_need_their_parts():
    with pytest.raises(HistoshiftError, match=r"transport needs network\.bridges=2"):
        load_config("chatty-mcc", {"network.bridges": 1})
