"""An error function gives the same bits on threads, on processes and on a cluster."""

import gc
import logging
import multiprocessing
import os
import pickle
import signal
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import pullback as pb
from pullback import learn
from pullback.learn.workers import _sum_over_shard

rng = np.random.default_rng(0)
X, Y, WEIGHTS = rng.normal(size=(1900, 20)), rng.integers(0, 3, 1900), rng.uniform(size=1900)
MODEL = learn.Dense.from_sizes(20, 4, rng) >> learn.Linear.from_sizes(4, 3, rng)


def error_on(executor, inputs=X, labels=Y, batch_size=400):
    options = {"weights": WEIGHTS, "batch_size": batch_size, "engine": "closures"}  # engines differ by rounding
    return learn.ErrorFunction(MODEL, learn.cross_entropy, inputs, labels, executor=executor, **options)


def fitted(error, method="lbfgs", **options):
    result = learn.minimize(error, MODEL, method, steps=4, **options)
    return np.append(pb.flatten(result.point)[0], result.history)


class CountingPool(ProcessPoolExecutor):
    largest_task = 0

    def submit(self, *args, **kwargs):
        self.largest_task = max(self.largest_task, len(pickle.dumps((args, kwargs))))
        return super().submit(*args, **kwargs)


@pytest.fixture(scope="module")
def pool():
    with CountingPool(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        with Client(cluster, set_as_default=False) as client:
            yield client


def test_threads():
    with ThreadPoolExecutor(3) as threads:
        np.testing.assert_array_equal(fitted(error_on(threads, batch_size=50)), fitted(error_on(None, batch_size=50)))
        np.testing.assert_allclose(fitted(error_on(threads), "adam"), fitted(error_on(None), "adam"), rtol=1e-9)


def test_a_step_sends_no_data_to_a_process_pool(pool):
    error = error_on(pool)
    np.testing.assert_array_equal(fitted(error, "newton"), fitted(error_on(None), "newton"))
    assert pb.gradient(error, MODEL) == pb.gradient(error_on(None), MODEL)
    assert 0 < pool.largest_task < X[:400].nbytes / 10


def test_a_pool_maps_the_users_file_and_removes_its_own(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    np.save(tmp_path / "x.npy", X)
    error = error_on(pool, np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert error(MODEL) == error_on(None)(MODEL)
    assert sorted(file.name for file in tmp_path.glob("*/*")) == ["labels", "weights"]
    del error
    gc.collect()
    assert [file.name for file in tmp_path.iterdir()] == ["x.npy"]


def test_dask_arrays_need_no_cluster():
    assert error_on(None, da.from_array(X, (300, 7)), da.from_array(Y, 500))(MODEL) == error_on(None)(MODEL)


@pytest.mark.parametrize(
    "inputs, cause",
    [
        (X + 1j, "have dtype complex128"),
        (np.zeros(X.shape, "datetime64[s]"), "have dtype datetime64"),
        (np.ma.masked_equal(X, X[700, 3]), "hold NaN in row 700, column 3"),
        (X[:0], "have no rows"),
    ],
)
def test_a_dask_array_is_refused_where_a_plain_one_is(inputs, cause):
    for table in (inputs, da.from_array(inputs, 300)):
        with pytest.raises(learn.LearnError, match=cause):
            error_on(None, table)


def test_a_dask_array_of_unknown_length_is_left_as_it_is():
    padded = da.from_array(np.vstack([X, X + 100]), (300, 20))
    inputs = padded[padded[:, 0] < 50]
    assert error_on(None, inputs)(MODEL) == error_on(None)(MODEL)
    assert np.isnan(inputs.shape[0])


def test_a_cluster_runs_every_task_even_if_an_equal_one_has_a_result(client):
    """Dask takes a submitted function for pure unless told otherwise."""
    workers = error_on(client).workers
    job = lambda batch, first_row: (np.random.default_rng().random(),)
    held = [client.submit(_sum_over_shard, job, part, None) for part in workers.shards]
    assert workers.sum(job) != (sum(future.result()[0] for future in held),)


def test_a_cluster_loads_dask_arrays_once(client, tmp_path):
    def logged(block):
        with open(tmp_path / "loads", "a") as log:
            log.write("x")
        return block

    error = error_on(client, da.from_array(X, (300, 20)).map_blocks(logged, meta=X[:0]), da.from_array(Y, 500))
    loads = (tmp_path / "loads").read_text()
    np.testing.assert_array_equal(fitted(error), fitted(error_on(None)))
    np.testing.assert_allclose(fitted(error, "adam"), fitted(error_on(None), "adam"), rtol=1e-9)
    assert (tmp_path / "loads").read_text() == loads


def test_a_cluster_names_the_bad_row(client):
    labels = np.where(np.arange(1900) == 1234, 7, Y)
    with pytest.raises(learn.LearnError, match=r"^.*test_workers.py:\d+: .*\nThe labels hold 7 in row 1234.\nNumber"):
        error_on(client, da.from_array(X, 300), da.from_array(labels, 300))


@pytest.mark.parametrize("table", [np.asarray, da.from_array], ids=["numpy", "dask"])
def test_killing_a_worker_mid_run_changes_nothing(client, table):
    client.wait_for_workers(2, timeout=60)
    error, killed = error_on(client, table(X)), []

    def kill_a_worker_that_holds_data(step):
        if step.number == 2:
            holder = client.who_has(error.workers.shards)[error.workers.shards[0].key][0]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)

    np.testing.assert_array_equal(fitted(error, callback=kill_a_worker_that_holds_data), fitted(error_on(None)))
    assert killed and killed[0] not in client.run(os.getpid).values()
