"""Archives, folders, bad records and files of another kind, by command and over HTTP."""

import gzip
import io
import json
import zipfile

import pytest

from convotree.cli import terminal
from convotree.errors import UnavailableError
from convotree.formats import importing
from tests.support import histories
from tests.support.histories import chat, chatgpt_chat, chatgpt_node, jsonl

EXPORT = {
    "conversations-000.json": json.dumps([histories.tides()]).encode(),
    "conversations-001.json": json.dumps([histories.chatgpt_with_tools()]).encode(),
    "user.json": b'{"id": "user-1"}',
    "shared_conversations.json": b'[{"id": "1", "title": "Tides"}]',
    "chat.html": b"<html>",
    "file-1-upload.jsonl": jsonl(chat("An upload, and no conversation of this account")),
}
MANIFEST = b'{"data_files": [{"filename": "conversations-000.zip"}]}'


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def marked_as_encrypted(archive):
    """zipfile cannot write such an archive, so this sets the flag in its directory."""
    flags = archive.index(b"PK\x01\x02") + 8
    return archive[:flags] + b"\x01" + archive[flags + 1 :]


def counts(sessions, messages, existing=0, rejected=0):
    return {"sessions": sessions, "messages": messages, "existing": existing, "rejected": rejected}


def test_an_export_is_the_same_as_a_zip_a_folder_or_its_numbered_files(command, saved):
    first = command("import", saved(zipped(EXPORT), "export.zip"), "--json")
    assert (first.exit_code, json.loads(first.stdout)) == (0, counts(2, 12))
    assert "indexes new messages" in first.stderr

    files = [saved(content, f"folder/{name}") for name, content in EXPORT.items()]
    repacked = {f"export/{name}": content for name, content in EXPORT.items()}
    portal = {"report.html": b"", "Activity/Conversations_1-0001.zip": zipped(EXPORT)}
    for paths in (
        [files[0].parent],
        files[:2],
        [saved(zipped(repacked | {"__MACOSX/export/._conversations-000.json": b"\0"}))],
        [saved(zipped(portal))],
        [saved(zipped({"manifest-1.json": MANIFEST, "conversations-000.zip": zipped(EXPORT)}))],
        [saved(gzip.compress(file.read_bytes())) for file in files[:2]],
    ):
        again = command("import", *paths, "--json")
        assert (again.exit_code, json.loads(again.stdout)) == (0, counts(0, 0, 12))


def test_any_other_folder_has_all_of_its_json_files_read(command, saved):
    saved([histories.tides()], "mixed/conversations.json")
    saved(b"Notes", "mixed/README.txt")
    saved(gzip.compress(b"{}")[:-9], "mixed/cut.json.gz")
    folder = saved(gzip.compress(jsonl(chat("Hi"))), "mixed/more/train.jsonl.gz").parents[1]
    result = command("import", folder, "--json")
    assert json.loads(result.stdout) == counts(2, 7, rejected=1)
    assert f"{folder}/cut.json.gz: The archive is damaged" in result.stderr


def test_bad_records_are_named_without_their_text_and_the_rest_load(command, saved):
    loop = {"a": chatgpt_node("b", "user", "SECRET"), "b": chatgpt_node("a", "user", "SECRET")}
    lines = [
        b'{"messages": [{"role": "user", "content": "SECRET\n',
        jsonl(chat("Fine")),
        jsonl({"messages": [{"role": "SECRET", "content": "SECRET"}]}),
        jsonl({"note": "SECRET"}),
        jsonl(chat("SECRET \ud83d")),
        jsonl(chatgpt_chat(loop, "a")),
        jsonl(chat("SECRET" * 200)),
        jsonl({"messages": [{"role": "user", "content": "SECRET", "timestamp": "01/02/2024"}]}),
        jsonl({"title": "", "mapping": {"\x1b[2J": {"message": {"content": "SECRET"}}}}),
        jsonl(chat("Fine too")),
    ]
    path = saved(b"".join(lines))
    result = command("import", path, "--json", CONVOTREE_MAX_MESSAGE_BYTES="1000")
    assert (result.exit_code, json.loads(result.stdout)) == (1, counts(2, 2, rejected=8))
    causes = {
        1: "Not valid JSON",
        3: "messages.0.role: Not a known role",
        4: "no list of messages",
        5: "lone surrogate",
        6: "their own ancestors",
        7: "CONVOTREE_MAX_MESSAGE_BYTES",
        8: "messages.0.timestamp",
        9: r"mapping.\x1b[2J.message.author",
    }
    for (line, cause), said in zip(causes.items(), result.stderr.splitlines()[:-1], strict=True):
        assert said.startswith(f"{path}, line {line}: ")
        assert cause in said
    assert "SECRET" not in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,age\n" + b"a,1\n" * 1000, "No conversation was found"),
        (jsonl(*[{"question": "Why?"}] * 5), "No conversation was found"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "No conversation was found"),
        (b"", "it is empty"),
        (MANIFEST, "lists Claude's downloads"),
        (zipped({"photo.png": b""}), "no .json or .jsonl file"),
        (zipped(EXPORT, zipfile.ZIP_BZIP2), "Unpack it first"),
        (marked_as_encrypted(zipped(EXPORT)), "encrypted"),
        (zipped(EXPORT)[:200], "damaged"),
        (gzip.compress(jsonl(chat("Hi")))[:-12], "damaged"),
    ],
    ids=[
        "table",
        "other JSON",
        "picture",
        "empty",
        "manifest",
        "other zip",
        "bzip2",
        "encrypted",
        "cut zip",
        "cut gzip",
    ],
)
def test_a_file_of_another_kind_gets_one_line(api, command, saved, content, cause):
    result = command("import", saved(content))
    [line] = result.output.splitlines()
    assert (result.exit_code, cause in line) == (1, True)
    response = api.http.post("/import", content=content)
    assert response.status_code == 400
    assert cause in response.json()["errors"][0]["message"]


def test_a_log_gets_lines_of_progress(command, saved, monkeypatch):
    monkeypatch.setattr(terminal, "_LOG_SECONDS", 0)
    result = command("import", saved(chat("Hi", "Hello"), "chat.json"))
    assert result.stderr.startswith("chat.json: 100%, 2 messages\n")


def test_a_missing_file_does_not_stop_the_others(command, saved):
    result = command("import", "absent.json", saved(chat("Hi")), "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (1, counts(1, 1, rejected=1))
    assert result.stderr.startswith("absent.json: No such file")


def test_a_named_format_is_the_only_one_accepted(command, saved):
    result = command("import", saved(jsonl(histories.tides(), chat("Hi"))), "--format", "ChatGPT")
    assert "line 2: It is not a conversation in the chatgpt format." in result.stderr
    assert "1 new session" in result.stdout


def test_what_unpacks_past_the_limit_is_refused_whole(serve):
    api = serve(max_transfer_bytes=20_000)
    large = jsonl(*[chat("Hi")] * 1000)
    halves = {"a.jsonl": large[:15_000], "b.jsonl": large[:15_000]}
    for body in (large, iter([large]), gzip.compress(large), zipped(halves)):
        response = api.http.post("/import", content=body)
        assert response.status_code == 413
        assert "CONVOTREE_MAX_TRANSFER_BYTES" in response.text
    assert api.run("{ sessions { totalCount } }") == {"totalCount": 0}


def test_an_upload_is_not_held_to_the_request_limit_and_shows_progress(serve):
    api = serve(max_request_bytes=1000)
    body = jsonl(*(chat(f"{n} {'word ' * 100}") for n in range(1100))) + b"oops\n"
    response = api.http.post("/import", content=body, headers={"Accept": "application/x-ndjson"})
    *running, last = map(json.loads, response.iter_lines())
    assert [line["sessions"] for line in running] == [500, 1000, 1100]
    assert 0 < running[0]["progress"] < running[-1]["progress"] == 1
    assert (last["done"], last["messages"], last["rejected"]) == (True, 1100, 1)
    assert last["errors"][0]["place"] == "line 1101"


def test_an_import_that_was_broken_off_goes_on_when_run_again(api, command, saved, monkeypatch):
    path = saved(jsonl(*(chat(f"Question {n}", "Answer") for n in range(30))))
    store_sessions = importing.store_sessions

    async def failing_later(store, batch):
        if batch[0].messages[0].message.content == "Question 20":
            raise UnavailableError("Neo4j cannot be reached. Try again.")
        return await store_sessions(store, batch)

    with monkeypatch.context() as patch:
        patch.setattr(importing, "_BATCH_RECORDS", 10)
        patch.setattr(importing, "store_sessions", failing_later)
        assert command("import", path).exit_code == 1
    assert json.loads(command("import", path, "--json").stdout) == counts(10, 20, existing=40)
    assert api.damage() == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"params": {"format": "csv"}, "content": b"{}"}, "format must be one of"),
        ({"params": {"user": ""}, "content": b"{}"}, "must not be empty"),
        ({"files": {"file": b"{}"}}, "not a form"),
    ],
)
def test_a_bad_request_names_its_fault(api, options, cause):
    response = api.http.post("/import", **options)
    assert (response.status_code, cause in response.text) == (400, True)
