"""One real Neo4j for the run, and a tenant for each test."""

import asyncio
import os
from contextlib import AsyncExitStack, ExitStack
from uuid import uuid4

import neo4j
import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from typer.testing import CliRunner

from convotree import Settings, create_app
from convotree.cli import app as cli
from convotree.localdb import provide_database
from convotree.settings.database import DatabaseSettings
from tests.support.api import hosted
from tests.support.cohere_double import CohereDouble
from tests.support.keys import keys  # noqa: F401
from tests.support.servers import variables_for

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")

# Tests wipe their database and must reach no paid service, whatever the developer has set.
_KEPT = ("CONVOTREE_TEST_", "CONVOTREE_NEO4J_", "CONVOTREE_CACHE_DIR", "CONVOTREE_MAVEN")
for _name in list(os.environ):
    if _name.startswith(("NEO4J_", "CO_API_", "CONVOTREE_", "OTEL_")) and not _name.startswith(
        _KEPT
    ):
        del os.environ[_name]
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
# Each wipe would have Neo4j plan every statement again.
os.environ["CONVOTREE_NEO4J_REPLAN_SECONDS"] = "3600"
# Java's optimizing compiler would take a core, for a database that lives a few minutes.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


@pytest.fixture(scope="session", autouse=True)
def _away_from_dotenv(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    """CONVOTREE_TEST_DATA_DIR names a database to reuse. Tests wipe it."""
    folder = os.environ.get("CONVOTREE_TEST_DATA_DIR") or tmp_path_factory.mktemp("data")
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        database = provide_database(DatabaseSettings(data_dir=folder))
        yield runner.run(stack.enter_async_context(database))
        runner.run(stack.aclose())


@pytest.fixture(scope="session")
def driver(address):
    with neo4j.GraphDatabase.driver(
        address.uri, auth=(address.username, address.password), notifications_min_severity="OFF"
    ) as driver:
        yield driver


@pytest.fixture(scope="session")
def cypher(driver):
    """Runs a statement past the API, to plant or inspect. Returns rows as lists."""

    def run(statement, /, **parameters):
        with driver.session(database="neo4j") as session:
            return session.run(f"CYPHER 5 {statement}", parameters).values()

    return run


@pytest.fixture
def wiped(cypher):
    """For tests of database-wide state: no nodes before, and none after."""
    wipe = "MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 5000 ROWS"
    cypher(wipe)
    yield
    cypher(wipe)


@pytest.fixture
def tenant():
    return f"tenant-{uuid4().hex[:12]}"


@pytest.fixture
def environment(address, tenant):
    """The variables that point a command at the test's database and tenant."""
    return variables_for(address, tenant)


@pytest.fixture
def make_settings(address, tenant):
    """Background work crosses tenants, so it is off unless a test asks for it, after `wiped`."""

    def make(**overrides):
        defaults = {
            "neo4j_uri": address.uri,
            "neo4j_username": address.username,
            "neo4j_password": address.password,
            "default_tenant": tenant,
            "background": False,
        }
        return Settings(**defaults | overrides)

    return make


@pytest.fixture
def serve(make_settings):
    """Starts a server with the given settings, which runs until the test ends."""
    with ExitStack() as stack:
        yield lambda summarizers=None, **overrides: stack.enter_context(
            hosted(create_app(make_settings(**overrides), summarizers))
        )


@pytest.fixture
def api(serve):
    return serve()


@pytest.fixture
def cohere():
    with CohereDouble() as double:
        yield double


@pytest.fixture
def command(environment):
    """Runs `convotree ...` in this process. The result has exit_code, stdout and stderr."""
    return lambda *words, **variables: CliRunner().invoke(
        cli, [str(word) for word in words], env=environment | variables, catch_exceptions=False
    )
