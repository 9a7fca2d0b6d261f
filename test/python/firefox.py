"""Drives the installed Firefox through Marionette, which is built into it. Playwright needs a build of its own."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from harness import missing

PREFERENCES = {
    "marionette.port": 0,
    # A page from a file needs no network, and Firefox would call its maker's servers.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.download.folderList": 2,
}
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
ENTER, ARROW_DOWN = "\ue007", "\ue015"


def until(found, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := found()):
        assert time.monotonic() < deadline, "Firefox did not get there"
        time.sleep(0.02)
    return value


class Firefox:
    def __init__(self, stream, downloads):
        self.stream, self.downloads = stream, downloads
        self.receive()
        self.call("NewSession", timeouts={"implicit": 20_000})

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error["message"]
        return result.get("value") if isinstance(result, dict) else result

    def open(self, path, fragment=""):
        self.call("Navigate", url="about:blank")
        self.call("Navigate", url=f"{path.as_uri()}#{fragment}")

    def find(self, selector):
        return self.call("FindElement", using="css selector", value=selector)

    def click(self, selector):
        self.call("ElementClick", id=self.find(selector)[ELEMENT])

    def type(self, selector, text):
        self.call("ElementSendKeys", id=self.find(selector)[ELEMENT], text=text)

    def drag(self, start, end):
        to = [{"type": "pointerMove", "origin": self.find(selector), "x": 0, "y": 0} for selector in (start, end)]
        moves = [to[0], {"type": "pointerDown", "button": 0}, to[1], {"type": "pointerUp", "button": 0}]
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": moves}])

    def evaluate(self, function, *arguments):
        return self.call("ExecuteScript", script=f"return ({function})(...arguments)", args=arguments)

    def texts(self, selector):
        return self.evaluate("(all) => [...document.querySelectorAll(all)].map((node) => node.textContent)", selector)


@contextmanager
def firefox(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox") or missing("Firefox")
    preferences = PREFERENCES | {"browser.download.dir": str(profile / "downloads")}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (profile / "user.js").write_text("".join(lines))
    (profile / "downloads").mkdir()
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            announced = profile / "MarionetteActivePort"
            port = int(until(lambda: announced.exists() and announced.read_text().strip()))
            with socket.create_connection(("127.0.0.1", port), timeout=120) as line, line.makefile("rwb") as stream:
                yield Firefox(stream, profile / "downloads")
        finally:
            process.terminate()
