import pytest
from support.cluster import Host, Slurm, write_hosts
from support.jobs import Family


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """One with nothing but loopback, since torch and Open MPI listen on every interface."""
    folder = tmp_path_factory.mktemp("host")
    holder = Family(folder)
    yield Host(holder, "alone", write_hosts(folder / "hosts", [("localhost alone", "127.0.0.1")]))
    holder.end()


@pytest.fixture(scope="session")
def slurm():
    cluster = Slurm()
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
