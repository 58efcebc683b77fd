# /// script
# requires-python = ">=3.11"
# dependencies = ["cryptography==51.0.1", "rfc8785==0.1.4"]
# ///
"""Verify a card and its receipt by docs/dev/formats.md: uv run --script verify.py CARD RECEIPT

Prints the receipt's verdict, or exits 1 naming the step that failed. The manifest's objections and the
card's verdicts are taken as stated, not derived again. Whether to trust the signers is the reader's choice.
"""

import json
import sys
from fractions import Fraction
from hashlib import sha256
from math import ceil, comb
from pathlib import Path
from typing import Any

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms


def need(step: str, *holds: bool) -> None:
    if not all(holds):
        sys.exit(f"VERIFY_FAIL:{step}")


def digest(value: dict[str, Any], *without: str) -> str:
    return sha256(rfc8785.dumps({key: value[key] for key in value if key not in without})).hexdigest()


def intact(record: Any, kind: str, *without: str) -> bool:
    hashed = digest(record, "record_hash", "signature", *without)
    return (record["type"], record["record_hash"]) == (f"benchkit.{kind}/1", hashed)


def chained(records: list[Any], head: str) -> bool:
    hashes = ["0" * 64] + [r["record_hash"] for r in records]
    return [(r["seq"], r["prev_hash"]) for r in records] + [(len(hashes), head)] == list(enumerate(hashes, 1))


def signed(record: Any, kind: str, signer: str, *without: str) -> bool:
    key, message = bytes.fromhex(signer), f"hallmark/1:{record['record_hash']}".encode()
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(bytes.fromhex(record["signature"]), message)
    except InvalidSignature:
        return False
    y = int.from_bytes(key, "little") % 2**255  # OpenSSL accepts small-order keys, whose y is a root of this.
    small = y * (y**2 - 1) * (121665 * y**4 - 243332 * y**2 + 121666) % (2**255 - 19) == 0
    return not small and record["signer"] == signer and intact(record, kind, *without)


def draw(scorecard_hash: str, nonce: str, items: list[Any], k: int) -> list[Any]:
    key, items = sha256(bytes.fromhex(scorecard_hash + nonce)).digest(), list(items)
    stream = Cipher(algorithms.ChaCha20(key, bytes(16)), None).encryptor()
    for i in range(k):
        m, word = len(items) - i, 2**32
        while word >= 2**32 - 2**32 % m:
            word = int.from_bytes(stream.update(bytes(4)), "little")
        items[i], items[i + word % m] = items[i + word % m], items[i]
    return items[:k]


def verify(card: Any, receipt: Any) -> str:
    seal, checks, manifest, outcomes = card["seal"], card["checks"], receipt["manifest"], receipt["outcomes"]
    hooked = [c for c in checks if c["hook"] is not None]
    n, k, hookless = len(hooked), receipt["sample_size_k"], len(checks) - len(hooked)
    need("seal", signed(seal, "seal", manifest["vendor_key"]), intact(card["open"], "open"),
         chained([card["open"], *checks], seal["head_hash"]), seal["check_count"] == len(checks),
         seal["hook_bearing_count"] == n, seal["hookless_count"] == hookless,
         seal["face_hash"] == digest(card, "checks", "seal"),
         seal["record_hash"] == receipt["scorecard_hash"] == manifest["scorecard_hash"])
    for c in checks:
        rules = sorted({f["rule"] for f in c["findings"] if f["severity"] == "error"})
        derived = digest({"verdict": c["verdict"], "rules": rules})
        observed = c["declared"]["observed_output_hash"] if "declared" in c else derived
        need("seal", intact(c, "check"), c["observed_output_hash"] == observed,
             c["evidence_hash"] == digest({"evidence": c["evidence"], "findings": c["findings"]}))

    nonce, ids = manifest["verifier_nonce"], manifest["sampled_check_ids"]
    need("draw", min(30, n) <= k <= n, receipt["population_n"] == manifest["population_n"] == n)
    sample = draw(seal["record_hash"], nonce, hooked, k)
    need("draw", len(bytes.fromhex(nonce)) == 32, [c["id"] for c in sample] == ids)
    if "nonce_commitment" in manifest:
        need("draw", manifest["nonce_commitment"]["nonce_hash"] == sha256(bytes.fromhex(nonce)).hexdigest())
    need("outcome-chain", chained(outcomes, receipt["rerun_head_hash"]),
         all(intact(o, "outcome") for o in outcomes))
    need("outcomes", [o["check_id"] for o in outcomes] == ids)

    for c, o in zip(sample, outcomes, strict=True):
        rerun, flaky = o.get("observed_output_hash"), c["hook"]["determinism_class"] == "non-deterministic"
        result = "match" if rerun == c["observed_output_hash"] else "mismatch"
        need("verdict", o["result"] == ("unverifiable" if rerun is None or flaky else result))
    bad, unsure = (sorted({o["check_id"] for o in manifest["objections"] + outcomes if o["result"] == result})
                   for result in ("mismatch", "unverifiable"))
    verdict = "DIVERGENT" if bad else "UNVERIFIABLE" if unsure or not outcomes else "VERIFIED_SAMPLE"
    need("verdict", receipt["verdict"] == verdict, receipt["mismatched_check_ids"] == bad,
         receipt["unverifiable_check_ids"] == unsure)

    need("arithmetic", receipt["hookless_count"] == hookless, receipt["powered_fraction_f"] == "0.10",
         receipt["cases"] == card["open"]["options"]["cases"])
    for name, p in (("detection_probability", 1 - Fraction(9, 10) ** k),
                    ("exact_detection_probability", 1 - Fraction(comb(n - ceil(n / 10), k), comb(n, k))),
                    ("single_check_detection_probability", Fraction(k, n or 1))):
        need("arithmetic", receipt[name] == f"{int(p)}.{int(p % 1 * 10**6):06}")

    need("signatures", signed(receipt, "receipt", receipt["signer"], "countersignature"),
         signed(manifest, "manifest", receipt["signer"]))
    if "countersignature" in receipt:
        need("signatures", signed(receipt["countersignature"], "countersign", seal["signer"]),
             receipt["countersignature"]["receipt_hash"] == receipt["record_hash"])
    return verdict


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: verify.py CARD RECEIPT")
    try:
        print(verify(*(json.loads(Path(path).read_bytes()) for path in sys.argv[1:])))
    except (OSError, LookupError, TypeError, ValueError, AttributeError) as error:
        sys.exit(f"VERIFY_FAIL:format: {error!r}")
