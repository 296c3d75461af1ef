import json
import subprocess
from pathlib import Path


def test_every_audit_of_graphql_http_passes(api):
    script = Path(__file__).with_name("audit.mjs")

    results = json.loads(subprocess.check_output(["node", script, f"{api.url}/graphql"]))

    assert [result for result in results if result["status"] != "ok"] == []
    assert len(results) == 61
