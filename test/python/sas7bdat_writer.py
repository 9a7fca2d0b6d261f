"""Writes small SAS datasets, since no Python package does. The tests first check each one with pyreadstat."""

import itertools
import struct

MAGIC = bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
PAGE = 8192
ENCODINGS = {"utf-8": 20, "cp1251": 61, "cp1252": 62, "cp850": 44}


def run_length(row):
    out = b""
    for byte, run in itertools.groupby(row):
        left = len(list(run))
        while left >= 3:
            count = min(left, 17)
            out += bytes([0xE0 | count - 2]) if byte == 32 else bytes([0xC0 | count - 3, byte])
            left -= count
        if left:
            out += bytes([0x80 | left - 1] + [byte] * left)
    return out


def ross(row):
    steps, at = [], 0
    while at < len(row):
        run = len(row[at : at + 18]) - len(row[at : at + 18].lstrip(row[at : at + 1]))
        earlier = row.rfind(row[at : at + 4], 0, at) if at + 4 <= len(row) else -1
        if run >= 3:
            step, length = bytes([run - 3, row[at]]), run
        elif earlier >= 0:
            step, length = bytes([4 << 4 | (at - earlier - 3) & 15, (at - earlier - 3) >> 4]), 4
        else:
            step, length = row[at : at + 1], 1
        steps.append(step)
        at += length
    groups = [steps[start : start + 16] for start in range(0, len(steps), 16)]
    flags = [sum(0x8000 >> bit for bit, step in enumerate(group) if len(step) > 1) for group in groups]
    return b"".join(struct.pack(">H", bits) + b"".join(group) for bits, group in zip(flags, groups, strict=True))


def write(path, columns, rows, *, label="", word=8, order="<", compress=None, encoding="utf-8", repeat=1):
    """`columns` are (name, label, format, text width or 0). A number may be None, or a letter for a tagged missing."""

    def pack(layout, *values):
        return struct.pack(order + layout.replace("W", "q" if word == 8 else "i"), *values)

    def cell(value, width):
        if width:
            return value.encode(encoding).ljust(width)
        if value is None or isinstance(value, str):
            return pack("Q", 0xFFFF << 48 | (~ord(value or ".") & 0xFF) << 40)
        return pack("d", value)

    text = bytearray(12) + {None: b" " * 8, run_length: b"SASYZCRL", ross: b"SASYZCR2"}[compress] + b" " * 16

    def reference(string):
        data = string.encode(encoding)
        text.extend(data.ljust((len(data) + 3) // 4 * 4))
        return pack("HHH", 0, len(text) - (len(data) + 3) // 4 * 4, len(data))

    def listing(signature, body):
        return pack("WH6x", signature, len(body) + 8) + body + bytes(word + 4)

    def page(kind, subheaders, packed=()):
        pointers, bodies, start = b"", b"", PAGE
        for body, compression, is_row in subheaders:
            start -= len(body)
            pointers += pack("WWBB", start, len(body), compression, is_row).ljust(3 * word, b"\0")
            bodies = body + bodies
        head = bytes(4 * word) + pack("HHH2x", kind, len(subheaders) + len(packed), len(subheaders))
        return (head + pointers + b"".join(packed)).ljust(start, b"\0") + bodies

    widths = [column[3] or 8 for column in columns]
    size = bytearray(808 if word == 8 else 480)
    size[:4], size[5 * word : 7 * word] = b"\xf7" * 4, pack("WW", sum(widths), len(rows) * repeat)
    size[9 * word : 10 * word] = pack("W", len(columns))
    size[-130:-124], size[-118:-112] = reference(label), pack("HHH", 0, 12, 8 if compress else 0)
    count = (b"\xf6" * 4).ljust(word, b"\0") + pack("WW", len(columns), 0)
    names = listing(-1, b"".join(reference(column[0]) + bytes(2) for column in columns))
    places = zip(itertools.accumulate([0, *widths]), widths, columns, strict=False)
    attributes = listing(-4, b"".join(pack("WIHBx", at, width, 4, 2 if c[3] else 1) for at, width, c in places))
    formats = [pack("W", -1026) + bytes(2 * word + 22) + reference(c[2]) + reference(c[1]) + bytes(8) for c in columns]
    dictionary = [bytes(size), count, listing(-3, bytes(text[8:])), names, attributes, *formats]

    data = [b"".join(cell(value, column[3]) for value, column in zip(row, columns, strict=True)) for row in rows]
    per_page = (PAGE - 40) // (sum(widths) + 24)
    pages = []
    for start in range(0, len(data), per_page):
        part = data[start : start + per_page]
        if compress:
            smaller = [min(row, compress(row), key=len) for row in part]
            pages.append(page(0, [(row, 4 if len(row) < sum(widths) else 0, 1) for row in smaller]))
        else:
            pages.append(page(0x100, [], part))

    header = bytearray(MAGIC.ljust(1024, b"\0"))
    header[32] = header[35] = 0x33 if word == 8 else 0x22
    header[37], header[39], header[70] = order == "<", ord("1"), ENCODINGS[encoding]
    tail = pack("IIW8x", 1024, PAGE, 1 + len(pages) * repeat) + b"9.0401M0"
    at = 200 if word == 8 else 196
    header[at : at + len(tail)] = tail
    with open(path, "wb") as file:
        file.write(header + page(0, [(body, 0, 0) for body in dictionary]))
        for _ in range(repeat):
            file.writelines(pages)
