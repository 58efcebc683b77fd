"""Reads the reports in this directory, and holds them to their cards: SARIF_SCHEMA."""

import json
import sys
from pathlib import Path

import jsonschema
from google.protobuf.json_format import ParseDict
from in_toto_attestation.predicates.test_result.v0.test_result_pb2 import TestResult
from in_toto_attestation.v1 import statement_pb2
from in_toto_attestation.v1.statement import Statement
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt
from sarif.loader import load_sarif_file
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey


def load(path):
    return json.loads(Path(path).read_text())


def junit(name, card):
    (suite,) = JUnitXml.fromfile(f"{name}.junit")
    seal, *cases = suite
    known = name == "known"
    due = {
        "pass": [],
        "na": [Skipped],
        "fail": [Skipped if known else Failure],
        "untestable": [Skipped if known else Error],
    }
    assert seal.is_passed
    for case, check in zip(cases, card["checks"], strict=True):
        assert [type(result) for result in case.result] == due[check["verdict"]], case.name
        assert case.is_passed == (check["verdict"] == "pass")
        assert case.name.startswith(check["id"].partition("`")[0])
    assert suite.skipped == sum(case.is_skipped for case in cases)


def sarif(name, card):
    log = load(f"{name}.sarif")
    jsonschema.validate(log, load(sys.argv[1]))
    checks = card["checks"]
    levels = [finding["severity"] for check in checks for finding in check["findings"]]
    gaps = [check for check in checks if check["verdict"] == "untestable"]
    records = load_sarif_file(f"{name}.sarif").get_records()
    assert sorted(record["Severity"] for record in records) == sorted(levels + ["error"] * len(gaps))
    assert sum(record["Code"] == "untestable" for record in records) == len(gaps)
    (run,) = log["runs"]
    notes = run["invocations"][0]["toolExecutionNotifications"]
    assert len(notes) == sum(check["verdict"] == "na" for check in checks)
    for result in run["results"]:
        assert result.get("baselineState") == ("unchanged" if name == "known" else None)
        assert result.get("kind", "fail") == "fail"
        assert "[link]" not in result["message"]["text"] and " {0} " not in result["message"]["text"]


def markdown(name, card):
    tokens = MarkdownIt("commonmark").enable("table").parse(Path(f"{name}.markdown").read_text())
    tokens += [child for token in tokens for child in token.children or []]
    assert not {token.type for token in tokens} & {"link_open", "image", "html_inline", "table_open"}
    for token in tokens:
        if token.type not in ("code_inline", "fence", "inline"):
            assert "invalid)" not in token.content and "script" not in token.content, token
    words = [token.content for token in tokens if token.type == "text"]
    assert words.count("pass") == sum(check["verdict"] == "pass" for check in card["checks"])


def in_toto(name, card):
    signer = card["seal"]["signer"]
    envelope = Envelope.from_dict(load(f"{name}.in-toto"))
    envelope.verify([SSlibKey(signer, "ed25519", "ed25519", {"public": signer})], 1)
    payload = json.loads(envelope.payload)
    Statement.copy_from_pb(ParseDict(payload, statement_pb2.Statement())).validate()
    result = ParseDict(payload["predicate"], TestResult())
    passes = sum(check["verdict"] == "pass" for check in card["checks"])
    assert result.result == "FAILED" and len(result.passed_tests) + len(result.warned_tests) == passes


cards = {"card": load("card.json"), "hostile": load("hostile.json"), "known": load("card.json")}
for name, card in cards.items():
    assert {check["verdict"] for check in card["checks"]} == {"pass", "fail", "na", "untestable"}
    for read in (junit, sarif, markdown, in_toto):
        read(name, card)
print(*cards)
