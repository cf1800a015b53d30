import pytest

from harness import conformance


@pytest.mark.parametrize("flags", [[], ["--restarts"]], ids=["straight", "with restarts"])
def test_streaming(server, flags):
    print(conformance.check("streaming", server, *flags).splitlines()[-1])
    assert "not on the workers" not in server.log.read_text()
    assert all(len(query["workers"]) == 3 for query in server.page.status()["queries"][-3:])


def test_pipelines(server):
    conformance.check("pipelines", server)
    assert "not on the workers" not in server.log.read_text()
