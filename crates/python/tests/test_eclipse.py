"""Eclipse shadows, against the command line."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raywarp import FileError, InputError, eclipse


def test_a_profile_is_the_commands(command: Callable[[str], None], tmp_path: Path) -> None:
    flags = "--ozone 400 --aerosol volcanic --opaque-height 5 --star-radius 6e5 --limb-darkening 0.4,0.6"
    command(f"eclipse profile -o p.csv --distance 384400 --scattering off --device cpu {flags}")
    table = np.loadtxt(tmp_path / "p.csv", delimiter=",", skiprows=1)
    body = eclipse.Body(
        ozone=400, aerosol="volcanic", opaque_height=5, star_radius=6e5, limb_darkening=(0.4, 0.6)
    )
    shadow = eclipse.profile(384_400, body=body, scattering=False, device="cpu")
    assert_allclose(shadow.offsets, table[:, 0])
    assert_allclose(shadow.fraction, table[:, 1:].T, rtol=1e-5)
    assert shadow.error is None and shadow.distances.tolist() == [384_400]


def test_a_grid_of_photons_is_the_commands(command: Callable[[str], None], tmp_path: Path) -> None:
    flags = "--size 6x5 --wavelengths 500,600 --extent 1e5x8000 --body mars --photons 2e4 --seed 3"
    command(f"eclipse grid -o g.npy --device cpu {flags}")
    shadow = eclipse.grid(
        (6, 5), np.array([500, 600]), extent=(1e5, 8000), body="mars", photons=2e4, seed=3, device="cpu"
    )
    assert_array_equal(shadow.fraction, np.load(tmp_path / "g.npy"))
    assert_array_equal(shadow.error, np.load(tmp_path / "g.error.npy"))
    assert shadow.fraction.shape == (len(shadow.wavelengths), len(shadow.offsets), len(shadow.distances))


def test_a_body_from_a_file(tmp_path: Path) -> None:
    path = tmp_path / "rock.toml"
    with pytest.raises(FileError):
        eclipse.Body(path)
    path.write_text('name = "rock"\nradius_km = 1000\n[star]\ndistance_km = 1.5e8\n')
    shadow = eclipse.profile(1e4, 550, body=str(path), device="cpu")
    assert_allclose(np.interp([900, 1000, 1100], shadow.offsets, shadow.fraction[0]), [0, 0.5, 1], atol=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: eclipse.Body("vulcan"), "no built-in body"),
        (lambda: eclipse.Body(aerosol="thick"), "aerosol must be"),
        (lambda: eclipse.Body(ozone=-1), "ozone column"),
        (lambda: eclipse.profile(100), "is inside"),
        (lambda: eclipse.profile(4e5, []), "there are 0 wavelengths"),
        (lambda: eclipse.profile(4e5, [550, np.nan]), "wavelength"),
        (lambda: eclipse.profile(4e5, seed=1), "only with photons"),
        (lambda: eclipse.grid((10**5, 10**5)), "cells"),
    ],
)
def test_bad_input(call: Callable[[], object], message: str) -> None:
    with pytest.raises(InputError, match=message):
        call()
