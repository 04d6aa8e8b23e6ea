"""Comparison of models that were trained on the same documents from different sources."""

import json


def strip_provenance(model):
    """Returns a model's bytes without its checksum and the names of its source and columns."""
    header_end = 8 + int.from_bytes(model[:8], "little")
    header = json.loads(model[8:header_end])
    settings = header["__metadata__"]["settings"] = json.loads(header["__metadata__"]["settings"])
    settings.pop("source", None)
    for key in ("text_columns", "label_name", "joins_title"):
        settings.get("input", {}).pop(key, None)
    if settings.get("input") == {"kind": "text"}:
        del settings["input"]
    header_bytes = json.dumps(header, sort_keys=True).encode()
    return len(header_bytes).to_bytes(8, "little") + header_bytes + model[header_end:-8]
