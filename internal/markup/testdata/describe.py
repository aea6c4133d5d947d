"""Reads a JSON list of XML documents, and prints what expat makes of each: null if it is malformed."""
import json
import sys
import xml.etree.ElementTree as ET


def describe(e):
    texts = [e.text or ""] + [child.tail or "" for child in e]
    if len(e) and not "".join(texts).strip():
        texts = [""] * len(texts)
    return [e.tag, sorted(e.attrib.items()), texts, [describe(child) for child in e]]


def read(text):
    try:
        return json.dumps(describe(ET.fromstring(text.encode())))
    except ET.ParseError:
        return None


print(json.dumps([read(text) for text in json.load(sys.stdin)]))
