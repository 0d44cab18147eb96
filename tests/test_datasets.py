import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy.io import savemat

from hsizoo import HSIZooError, load_dataset
from hsizoo.datasets.catalogue import catalogue


def write_dataset(folder, name, value=1):
    entry = catalogue()[name]
    folder.mkdir(exist_ok=True)
    ids = [int(id_) for id_ in entry.classes]
    cube = np.full((2, len(ids), len(entry.wavelengths or range(204))), value, np.uint16)
    savemat(folder / entry.files[0].name, {"any_name": cube})
    savemat(folder / entry.files[1].name, {"gt": np.array([ids, ids], float)})


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a stand-in for Salinas-A on loopback. Its first address is a 404."""
    write_dataset(tmp_path / "www", "salinas_a")
    httpd = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    )
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    url, entry = f"http://127.0.0.1:{httpd.server_port}", catalogue()["salinas_a"]
    files = [
        replace(
            file,
            sha256=hashlib.sha256((tmp_path / "www" / file.name).read_bytes()).hexdigest(),
            urls=[f"{url}/gone/{file.name}", f"{url}/{file.name}"],
        )
        for file in entry.files
    ]
    monkeypatch.setitem(catalogue(), "salinas_a", replace(entry, files=files))
    monkeypatch.delenv("HSIZOO_MIRROR")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield url
    httpd.shutdown()
    httpd.server_close()


def test_indian_pines_ships_with_the_package(indian_pines):
    assert indian_pines.shape == (145, 145, 200)
    assert (indian_pines.labels > 0).sum() == 10_249
    assert (indian_pines.labels == 9).sum() == 20
    assert indian_pines.class_names[9] == "Oats"
    assert indian_pines.wavelengths[[0, 103, 199]].tolist() == [400.02, 1412.39, 2489.11]


def test_the_real_pavia_university(pavia):
    assert pavia.shape == (610, 340, 103)
    assert (pavia.labels > 0).sum() == 42_776


@pytest.mark.parametrize(
    ("name", "bands", "classes"),
    [
        ("pavia_university", 103, 9),
        ("botswana", 145, 14),
        ("salinas", 204, 16),
        ("salinas_a", 204, 6),
    ],
)
def test_files_in_the_users_folder_are_used_as_they_are(
    name, bands, classes, tmp_path, monkeypatch
):
    write_dataset(tmp_path, name)
    monkeypatch.setenv("HSIZOO_DATA", str(tmp_path))
    scene = load_dataset(name)
    assert (scene.shape, scene.dataset) == ((2, classes, bands), name)
    assert list(scene.class_names.values()) == list(catalogue()[name].classes.values())
    assert not (tmp_path / "cache").exists()


def test_a_download_falls_back_to_the_second_address_and_is_cached(server, tmp_path):
    assert load_dataset("salinas_a").classes.ids == (1, 10, 11, 12, 13, 14)
    for path in (tmp_path / "www").iterdir():
        path.unlink()
    assert load_dataset("salinas_a").shape == (2, 6, 204)


def test_a_damaged_cache_is_fetched_again_from_a_mirror(server, tmp_path, monkeypatch):
    write_dataset(tmp_path / "cache", "salinas_a", value=2)
    (tmp_path / "www" / "copy").mkdir()
    for path in list((tmp_path / "www").glob("*.mat")):
        path.rename(path.parent / "copy" / path.name)
    monkeypatch.setenv("HSIZOO_MIRROR", f"{server}/copy/")
    assert load_dataset("salinas_a").read().max() == 1


@pytest.mark.parametrize("cause", ["wrong checksum", "HTTP 404"])
def test_a_failed_download_says_what_to_put_where(server, tmp_path, monkeypatch, cause):
    served = tmp_path / "www" / "SalinasA_corrected.mat"
    served.unlink() if cause == "HTTP 404" else served.write_text("<html>No robots</html>")
    monkeypatch.setenv("HSIZOO_DATA", str(tmp_path / "mine"))
    with pytest.raises(HSIZooError) as caught:
        load_dataset("salinas_a")
    for part in (cause, f"{server}/SalinasA_corrected.mat", str(tmp_path / "mine")):
        assert part in str(caught.value)
    assert list((tmp_path / "cache").iterdir()) == []


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(HSIZooError, match="Did you mean 'indian_pines'"):
        load_dataset("indianpines")
